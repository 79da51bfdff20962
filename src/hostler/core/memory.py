"""What a thread must not forget when its history is compacted. A stored format."""

from typing import Literal

from msgspec import Struct, field

from hostler.core.content import Content


class PlanStep(Struct, omit_defaults=True):
    """Only the planning flow's steps have more than the first two fields."""

    step: str
    status: Literal["pending", "in_progress", "completed", "failed"] = field(
        default_factory=lambda: "pending"  # a default that is not omitted
    )
    id: str = ""
    agent: str = ""
    after: tuple[str, ...] = ()
    thread: str | None = None
    result: str | None = None  # the id of the record that holds its thread's report

    @property
    def line(self) -> str:
        order = f", after {', '.join(self.after)}" if self.after else ""
        name = f"{self.id} ({self.agent}{order}): " if self.id else ""
        return f"[{self.status}] {name}{self.step}"


class Request(Struct):
    """A user's message, and how its turn ended. The current turn's have no `outcome`."""

    id: str
    content: list[Content]
    outcome: str | None = None
    graded: bool = False  # it holds a rubric


class Memory(Struct):
    summary: str = ""
    system: list[str] = []
    instructions: dict[str, str] = {}  # a repository's, by path
    requests: list[Request] = []
    plan: list[PlanStep] = []
    changes: list[tuple[str, str]] = []  # a path and a diff, oldest first
    async_calls: dict[str, str] = {}  # those without a result, and what each asked for
    room: int = 0  # tokens that the history had when this was last trimmed


class TurnNotes(Struct):
    """What decides whether the current turn may end."""

    reminders: dict[str, int] = {}
    promised_files: list[str] = []
    used_tools: bool = False
    planned: bool = False
