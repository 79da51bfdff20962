"""Dreams: jobs that rewrite a memory store from what past sessions show."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from hostler.core.specs import Resource
from hostler.core.usage import Usage

DreamStatus = Literal["pending", "running", "completed", "failed", "canceled"]
DreamErrorKind = Literal[
    "timeout",
    "internal_error",
    "input_memory_store_too_large",
    "input_memory_store_unavailable",
    "input_session_unavailable",
]


class DreamError(Struct):
    type: DreamErrorKind
    message: str


class Dream(Resource, kw_only=True):
    """It has `stopped` once it has ended and its session, if it got one, is archived."""

    store_id: str
    session_ids: list[str]
    model: str
    instructions: str | None = None
    in_place: bool = False
    status: DreamStatus = "pending"
    output_id: str | None = None
    session_id: str | None = None
    usage: Usage = Usage()
    error: DreamError | None = None
    ended_at: datetime | None = None
    stopped: bool = False
