"""Calls that wait for approval. Only a policy that was set through the other API asks for one.

The one request that this API has is for MCP calls, so other tools borrow it.
"""

from typing import Literal

from msgspec import Raw
from msgspec.structs import replace

from hostler.api.decoding import Body
from hostler.api.openai import ids
from hostler.api.openai.draft import Draft
from hostler.api.openai.fields import parse
from hostler.api.openai.server_calls import mcp_request
from hostler.api.pages import Json
from hostler.core.records import Approval, ToolCall

OWN_LABEL = "hostler"


class Decision(Body):
    type: Literal["mcp_tool_call"]
    decision: Literal["approve", "deny", "cancel"]


class ApprovalEvent(Body):
    type: str
    request_id: str
    response: Decision


def read_answer(draft: Draft, raw: Raw, param: str) -> list[Approval]:
    event = parse(raw, ApprovalEvent, param)
    allow = event.response.decision == "approve"
    return [Approval(call_id=ids.core_id(event.request_id), allow=allow)]


def request(call: ToolCall) -> Json:
    asked: Json = {"server_label": OWN_LABEL, "name": call.name, "arguments": call.input}
    asked = mcp_request(call) if call.mcp_server else asked
    return {
        "type": "mcp_approval_request",
        "request_id": f"mcpr_{call.id}",
        "turn_id": ids.turn_id(call),
        "request": {"type": "mcp_tool_call", "message": f"Allow {asked['name']}?", **asked},
    }


def approved(call: ToolCall) -> ToolCall:
    """A client's call is shown as a function call only from here on, since it would be run."""
    return replace(call, permission="allow")
