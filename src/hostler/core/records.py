"""The records of a session's log. Every API, the model's context and exports are views of them.

These types are a stored format: add fields with defaults, and never rename or retype one.
A record does not name its session, so a fork can share it.
"""

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, field

from hostler.core.content import Content
from hostler.core.conversation import ModelErrorKind, Stop
from hostler.core.ids import new_id, now
from hostler.core.specs import Policy, SessionAgent
from hostler.core.usage import Usage

MAIN = "main"

Status = Literal["idle", "running", "retrying", "waiting"]
EndReason = Literal["completed", "interrupted", "failed", "refused"]
Runner = Literal["server", "client"]
FailureKind = ModelErrorKind | Literal["output_limit", "step_limit", "internal"]


class Failure(Struct):
    kind: FailureKind
    message: str


class BaseRecord(Struct, kw_only=True):
    """`seq` counts from 1 without gaps. It is 0 on an input that still waits in the inbox."""

    id: str = field(default_factory=new_id)
    seq: int = 0
    at: datetime = field(default_factory=now)
    thread: str = MAIN
    turn: str | None = None


class UserMessage(BaseRecord, tag="user_message"):
    content: list[Content]


class SystemMessage(BaseRecord, tag="system_message"):
    """Adds to the system prompt from here on."""

    content: list[Content]


class Interrupt(BaseRecord, tag="interrupt"):
    all_threads: bool = True


class Approval(BaseRecord, tag="approval"):
    call_id: str
    allow: bool
    message: str | None = None


class ToolResult(BaseRecord, tag="tool_result"):
    call_id: str
    content: list[Content]
    is_error: bool = False
    by: Runner = "server"
    exit_code: int | None = None
    duration_ms: int | None = None


class SessionUpdated(BaseRecord, tag="session_updated"):
    """Only what changed is set."""

    title: str | UnsetType | None = UNSET
    metadata: dict[str, str] | UnsetType = UNSET
    agent: SessionAgent | UnsetType = UNSET


class TurnStarted(BaseRecord, tag="turn_started"):
    pass


class TurnEnded(BaseRecord, tag="turn_ended"):
    reason: EndReason
    usage: Usage
    failure: Failure | None = None


class Standing(Struct):
    """Where a thread or a whole session stands. `reason` is why its last turn ended."""

    status: Status = "idle"
    reason: EndReason | None = None
    waiting_on: list[str] = []


class StatusChanged(BaseRecord, tag="status"):
    """A thread's new standing. `session` is set when the session's was affected too."""

    standing: Standing
    session: Standing | None
    agent_name: str | None
    usage: Usage  # the session's total
    active_seconds: float


class ModelStarted(BaseRecord, tag="model_started"):
    model: str


class ModelEnded(BaseRecord, tag="model_ended"):
    """Committed together with the parts of its reply, which come just before it.

    `stop` is None when the call failed or was cut short.
    """

    start_id: str
    usage: Usage
    stop: Stop | None = None
    origin: str = ""


class Thinking(BaseRecord, tag="thinking"):
    text: str
    state: dict[str, Any] | None = None


class AgentMessage(BaseRecord, tag="agent_message"):
    text: str


class ToolCall(BaseRecord, tag="tool_call"):
    """The record's id is the call's id. `policy` is None for a tool that the agent lacks."""

    name: str
    input: dict[str, Any]
    runner: Runner
    permission: Literal["allow", "ask", "deny"]
    policy: Policy | None
    provider_id: str = ""
    state: dict[str, Any] | None = None
    fault: str | None = None


class CallStarted(BaseRecord, tag="call_started"):
    """Synced before a call runs: from here on it may have had effects."""

    call_id: str


class Reminder(BaseRecord, tag="reminder"):
    """Something that the harness tells the model."""

    text: str


class ErrorRaised(BaseRecord, tag="error"):
    failure: Failure
    will_retry: bool


class Notice(BaseRecord, tag="notice"):
    """Something for people to know. The model and the official APIs do not see it."""

    code: str
    message: str


Input = UserMessage | SystemMessage | Interrupt | Approval | ToolResult | SessionUpdated
Record = (
    Input
    | TurnStarted
    | TurnEnded
    | StatusChanged
    | ModelStarted
    | ModelEnded
    | Thinking
    | AgentMessage
    | ToolCall
    | CallStarted
    | Reminder
    | ErrorRaised
    | Notice
)


class Delta(Struct, tag="delta"):
    """More text of the record that will have `record_id`, if its reply completes. Never stored."""

    record_id: str
    kind: Literal["text", "thinking"]
    text: str
    first: bool
    thread: str
    turn: str | None
    after: int = 0  # the seq of the record that it follows


def is_input(record: Record) -> bool:
    """Whether the record came from a caller, through the inbox."""
    return record.by == "client" if isinstance(record, ToolResult) else isinstance(record, Input)


def type_name(record_type: type[BaseRecord]) -> str:
    return str(record_type.__struct_config__.tag)
