"""What a session is given to work on. `path` is where its sandbox shows it."""

from datetime import datetime

from msgspec import Struct, field

from hostler.core.content import Strict
from hostler.core.ids import now


class BaseMount(Struct, kw_only=True):
    id: str
    path: str
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)


class FileMount(BaseMount, tag="file"):
    file_id: str


class RepositoryMount(BaseMount, tag="repository"):
    """Its token is kept apart, sealed."""

    url: str
    branch: str | None = None
    commit: str | None = None


Mount = FileMount | RepositoryMount


class WantedFile(Strict, tag="file"):
    file_id: str
    path: str | None = None


class WantedRepository(Strict, tag="repository"):
    url: str
    token: str | None = None
    branch: str | None = None
    commit: str | None = None
    path: str | None = None


Wanted = WantedFile | WantedRepository  # what a caller asks for, before it is checked
