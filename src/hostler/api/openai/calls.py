"""Which item a tool call is. The item is added with the call, and done with its result."""

from collections.abc import Callable
from dataclasses import dataclass

from hostler.api.openai import ids
from hostler.api.pages import Json
from hostler.core.records import ToolCall, ToolResult


@dataclass(frozen=True)
class CallKind:
    """`fields` are the item's own, and may set its status."""

    type: str
    prefix: str  # of the item's id
    matches: Callable[[ToolCall], bool]
    fields: Callable[[ToolCall, ToolResult | None], Json]


def is_function_call(call: ToolCall) -> bool:
    """A client runs whatever it is shown, so a call that the core refused stays hidden."""
    return call.runner == "client" and call.permission == "allow"


def function_fields(call: ToolCall, result: ToolResult | None = None) -> Json:
    return {"call_id": ids.call_id(call.id), "name": call.name, "arguments": call.input}


FUNCTION = CallKind("function_call", "fc", is_function_call, function_fields)
