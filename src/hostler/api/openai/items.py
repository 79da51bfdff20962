"""Records as items. Lists and streams share these shapes."""

from collections.abc import Callable
from typing import Any, Literal, TypeGuard

from hostler.api.openai import approvals, calls, ids, server_calls, team_items
from hostler.api.openai.calls import CallKind
from hostler.api.openai.content import render_content
from hostler.api.pages import Json
from hostler.core.content import text_of
from hostler.core.records import (
    AgentMessage,
    JobEnded,
    MessageReceived,
    Record,
    Reminder,
    Runner,
    StatusChanged,
    Thinking,
    ToolCall,
    ToolResult,
    TurnEnded,
    UserMessage,
)

Phase = Literal["commentary", "final_answer"]
Prose = AgentMessage | Thinking

# A call is the first of these that it matches. One that matches none is not shown.
CALL_KINDS: list[CallKind] = [
    calls.FUNCTION,
    *team_items.CALL_KINDS,
    server_calls.MCP,
    server_calls.SEARCH,
    server_calls.COMMAND,
]


def kind_of(call: ToolCall) -> CallKind | None:
    return next((kind for kind in CALL_KINDS if kind.matches(call)), None)


def is_prose(record: Record) -> TypeGuard[Prose]:
    if isinstance(record, Thinking):
        return bool(record.text) and not record.quiet
    return isinstance(record, AgentMessage) and not record.quiet


def whole_item(record: Record) -> Json | None:
    """The item of a record that is complete at once. A stream adds it, with no `done`."""
    render = WHOLE_ITEMS.get(type(record))
    return render(record) if render and not record.quiet else None


def phase_shown_by(later: Record) -> Phase | None:
    """A message is the answer only if its turn completes with no more calls or input."""
    match later:
        case TurnEnded(reason="completed"):
            return "final_answer"
        case TurnEnded() | ToolCall() | ToolResult() | UserMessage():
            return "commentary"
        case AgentMessage(alone=True):
            return "commentary"
        case MessageReceived() | JobEnded(text=str()):
            return "commentary"
        case Reminder(kind="outcome" | "checks" | "plan" | "terminate"):  # it was sent back to work
            return "commentary"
        case StatusChanged() if later.standing.status == "waiting":
            return "commentary"
    return None


def user_message(record: UserMessage) -> Json:
    content = render_content(record.content)
    return _item(record, "message", "completed", role="user", content=content, phase=None)


def prose(record: Prose, status: str, phase: Phase | None = None) -> Json:
    parts = [text_part(record, record.text)] if record.text else []
    if isinstance(record, Thinking):
        return _item(record, "reasoning", status, summary=parts)
    return _item(record, "message", status, role="assistant", content=parts, phase=phase)


def text_part(record: Prose, text: str) -> Json:
    return {"type": "summary_text" if isinstance(record, Thinking) else "output_text", "text": text}


def required_action(call: ToolCall) -> Json:
    if call.permission == "ask":
        return approvals.request(call)
    return {"type": "function_call", "turn_id": ids.turn_id(call)} | calls.function_fields(call)


def call_item(kind: CallKind, call: ToolCall, result: ToolResult | None) -> Json:
    return {
        "type": kind.type,
        "id": f"{kind.prefix}_{call.id}",
        "turn_id": ids.turn_id(call),
        "status": _outcome(result, call.runner) if result else "in_progress",
    } | kind.fields(call, result)


def function_output(result: ToolResult) -> Json | None:
    if result.by != "client" or result.turn is None:
        return None
    parts, text = render_content(result.content), text_of(result.content)
    output = text if [part["type"] for part in parts] == ["input_text"] else parts or None
    return _item(
        result,
        "function_call_output",
        _outcome(result, "client"),
        call_id=ids.call_id(result.call_id),
        output=None if result.is_error else output,
        error=text if result.is_error else None,
    )


def _outcome(result: ToolResult, runner: Runner) -> str:
    """The server answers a client's call only to cut it short."""
    if result.by != runner or result.error in ("interrupted", "unknown_outcome"):
        return "incomplete"
    return "failed" if result.is_error else "completed"


def _item(record: Record, kind: str, status: str, **fields: object) -> Json:
    turn_id = ids.turn_id(record)
    return {"type": kind, "id": ids.item_id(record), "turn_id": turn_id, "status": status, **fields}


WHOLE_ITEMS: dict[type, Callable[[Any], Json | None]] = {
    UserMessage: user_message,
    MessageReceived: team_items.agent_message,
    ToolResult: function_output,
}
