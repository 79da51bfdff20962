"""What a thread must not forget when its history is compacted. A stored format."""

from typing import Literal

from msgspec import Struct

from hostler.core.content import Content


class PlanStep(Struct):
    step: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Request(Struct):
    """A user's message, and how its turn ended. The current turn's have no `outcome`."""

    id: str
    content: list[Content]
    outcome: str | None = None


class Memory(Struct):
    summary: str = ""
    system: list[str] = []
    instructions: dict[str, str] = {}  # a repository's, by path
    requests: list[Request] = []
    plan: list[PlanStep] = []
    changes: list[tuple[str, str]] = []  # a path and a diff, oldest first
    room: int = 0  # tokens that the history had when this was last trimmed


class TurnNotes(Struct):
    """What decides whether the current turn may end."""

    reminders: dict[str, int] = {}
    promised_files: list[str] = []
    used_tools: bool = False
    planned: bool = False
