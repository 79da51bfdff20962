"""Memory stores: text files with a history, which outlive sessions."""

from datetime import datetime
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import Struct

from hostler.core.errors import Conflict
from hostler.core.specs import Resource

MAX_CONTENT = 102_400  # bytes
MAX_SEGMENTS = 20

Operation = Literal["created", "modified", "deleted"]


class MemoryStore(Resource):
    name: str
    description: str = ""
    metadata: dict[str, str] = {}


class Actor(NamedTuple):
    kind: Literal["key", "session"]
    id: str


class Memory(Struct, kw_only=True):
    """`content` is None unless it was asked for. `revision` counts its versions.

    A `relative` one was made with a path that lacked the first slash.
    """

    id: str
    store_id: str
    path: str
    sha256: str
    size: int
    version_id: str
    revision: int
    created_at: datetime
    updated_at: datetime
    relative: bool = False
    content: str | None = None


class Version(Struct, kw_only=True):
    """A deletion has no content, hash or size. One that is redacted has no path either."""

    id: str
    store_id: str
    memory_id: str
    seq: int
    operation: Operation
    actor: Actor
    created_at: datetime
    path: str | None = None
    sha256: str | None = None
    size: int | None = None
    content: str | None = None
    redacted_at: datetime | None = None
    redacted_by: Actor | None = None


class Change(NamedTuple):
    """How a memory is now: None if it is deleted. `seq` is the cursor for later changes."""

    seq: int
    memory_id: str
    memory: Memory | None


class PathTaken(Conflict):
    """Another memory is at the path, at one of its folders, or under it."""

    def __init__(self, path: str, other: Memory) -> None:
        why = "" if other.path == path else " A path cannot be both a file and a folder."
        message = f"The memory {other.id} is at {other.path}.{why}"
        super().__init__(message, param="path", code="memory_path_conflict")
        self.other = other


class Stale(Conflict):
    """The memory is not as the caller expected."""

    def __init__(self, memory: Memory) -> None:
        message = f"The memory {memory.id} has changed: its hash is {memory.sha256}. Read it again."
        super().__init__(message, code="memory_precondition_failed")


def digest(content: str) -> str:
    return sha256(content.encode()).hexdigest()
