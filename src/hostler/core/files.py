"""Stored files, in no API's dialect. A file's bytes never change."""

from datetime import datetime
from typing import Literal

from hostler.core.specs import Resource

# A session has copies of the files that it mounts and of those attached to its messages, so
# deleting an upload harms no session. Copies share the upload's blob.
Role = Literal["upload", "output", "mounted", "attached"]


class File(Resource, kw_only=True):
    """An output's `name` is its path in the outputs folder. `source_id` is a copy's original."""

    name: str
    media_type: str
    size: int
    digest: str
    role: Role = "upload"
    session_id: str | None = None
    source_id: str | None = None
    expires_at: datetime | None = None
    purpose: str | None = None  # a label. An upload that has one can be downloaded again
