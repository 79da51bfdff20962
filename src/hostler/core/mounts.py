"""What a session is given to work on. `path` is where its sandbox shows it."""

from collections.abc import Iterable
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


class MemoryMount(BaseMount, tag="memory_store"):
    """`name` and `description` are the store's, as they were when it was attached."""

    store_id: str
    name: str
    description: str = ""
    instructions: str | None = None
    read_only: bool = False

    @property
    def slug(self) -> str:
        return self.path.rpartition("/")[2]


Mount = FileMount | RepositoryMount | MemoryMount


def memory_mounts(mounts: Iterable[Mount]) -> list[MemoryMount]:
    return [mount for mount in mounts if isinstance(mount, MemoryMount)]


class WantedFile(Strict, tag="file"):
    file_id: str
    path: str | None = None


class WantedRepository(Strict, tag="repository"):
    url: str
    token: str | None = None
    branch: str | None = None
    commit: str | None = None
    path: str | None = None


class WantedMemory(Strict, tag="memory_store"):
    store_id: str
    instructions: str | None = None
    read_only: bool = False


Wanted = WantedFile | WantedRepository | WantedMemory  # what a caller asks for, unchecked
