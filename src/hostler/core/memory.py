"""What a thread must not forget when its history is compacted. A stored format."""

from typing import Literal

from msgspec import Struct

from hostler.core.content import Content


class PlanStep(Struct):
    step: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Request(Struct):
    """A user's message. It is `answered` once a turn that saw it has completed."""

    id: str
    content: list[Content]
    answered: bool = False


class Memory(Struct):
    summary: str = ""
    system: list[str] = []
    instructions: dict[str, str] = {}  # a repository's, by path
    requests: list[Request] = []
    plan: list[PlanStep] = []
    changes: list[tuple[str, str]] = []  # a path and a diff, oldest first
