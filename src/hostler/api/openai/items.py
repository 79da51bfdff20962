"""Records as items. Lists and streams share these shapes."""

from typing import Literal

from hostler.api.openai import ids
from hostler.api.openai.content import render_content
from hostler.api.pages import Json
from hostler.core.content import text_of
from hostler.core.records import (
    AgentMessage,
    Record,
    StatusChanged,
    Thinking,
    ToolCall,
    ToolResult,
    TurnEnded,
    UserMessage,
)

Phase = Literal["commentary", "final_answer"]
Prose = AgentMessage | Thinking
Source = UserMessage | AgentMessage | Thinking | ToolCall | ToolResult


def is_item(record: Record) -> bool:
    match record:
        case ToolCall():
            return is_function_call(record)
        case ToolResult():
            return record.by == "client" and record.turn is not None
        case Thinking():
            return bool(record.text)
    return isinstance(record, Source)


def is_function_call(call: ToolCall) -> bool:
    """A client runs whatever it is shown, so a call that the core refused stays hidden."""
    return call.runner == "client" and call.permission == "allow"


def phase_shown_by(later: Record) -> Phase | None:
    """A message is the answer only if its turn completes with no more calls or input."""
    match later:
        case TurnEnded(reason="completed"):
            return "final_answer"
        case TurnEnded() | ToolCall() | ToolResult() | UserMessage():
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
    return {
        "type": "function_call",
        "turn_id": ids.turn_id(call),
        "call_id": ids.call_id(call.id),
        "name": call.name,
        "arguments": call.input,
    }


def function_call(call: ToolCall, result: ToolResult | None) -> Json:
    status = _outcome(result) if result else "in_progress"
    return _item(call, "function_call", status) | required_action(call)


def function_output(result: ToolResult) -> Json:
    parts, text = render_content(result.content), text_of(result.content)
    output = text if [part["type"] for part in parts] == ["input_text"] else parts or None
    return _item(
        result,
        "function_call_output",
        _outcome(result),
        call_id=ids.call_id(result.call_id),
        output=None if result.is_error else output,
        error=text if result.is_error else None,
    )


def _outcome(result: ToolResult) -> str:
    """The server answers a client's call only to cut it short."""
    if result.by == "server":
        return "incomplete"
    return "failed" if result.is_error else "completed"


def _item(record: Record, kind: str, status: str, **fields: object) -> Json:
    turn_id = ids.turn_id(record)
    return {"type": kind, "id": ids.item_id(record), "turn_id": turn_id, "status": status, **fields}
