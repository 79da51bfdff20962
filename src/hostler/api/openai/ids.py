"""Wire ids, which derive from the core's."""

import re

from hostler.core.records import AgentMessage, Record, Thinking, ToolCall, ToolResult, UserMessage

_ITEM_PREFIXES = {
    UserMessage: "msg",
    AgentMessage: "msg",
    Thinking: "rs",
    ToolCall: "fc",
    ToolResult: "fco",
}
_WIRE_ID = re.compile(r"[a-z]+_([0-9a-f]+)")


def item_id(record: Record) -> str:
    return f"{_ITEM_PREFIXES[type(record)]}_{record.id}"


def turn_id(record: Record) -> str:
    return f"turn_{record.turn}"


def subagent_id(thread: str) -> str:
    return f"subagent_{thread}"


def call_id(record_id: str) -> str:
    return f"call_{record_id}"


def core_id(wire_id: str) -> str:
    """What is not one of our ids becomes an id that nothing has."""
    match = _WIRE_ID.fullmatch(wire_id)
    return match[1] if match else "-"
