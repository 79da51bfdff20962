"""The items of work with subagents: the team tools' calls, and the messages that arrive."""

import re
from collections.abc import Callable, Iterable

from hostler.api.openai import ids
from hostler.api.openai.calls import CallKind
from hostler.api.pages import Json
from hostler.core.content import Content, Text
from hostler.core.records import MAIN, MessageReceived, ToolCall, ToolResult

_THREAD = re.compile(r"[0-9a-f]{24}")
_ADDRESSES = ("agent_id", "sender_agent_id", "recipient_agent_id")


class _Root(str):
    """Stands for the id of the session's agent, which no record has, until `addressed`."""


def addressed(item: Json, agent_id: str) -> Json:
    return item | {key: agent_id for key in _ADDRESSES if type(item.get(key)) is _Root}


def agent_content(content: Iterable[Content]) -> list[Json]:
    return [{"type": "output_text", "text": one.text} for one in content if isinstance(one, Text)]


def agent_message(record: MessageReceived) -> Json:
    return {
        "type": "agent_message",
        "id": f"amsg_{record.id}",
        "turn_id": ids.turn_id(record),
        "sender_agent_id": _address(record.sender),
        "recipient_agent_id": _address(record.thread),
        "content": agent_content(record.content),
    }


def _address(thread: str) -> str:
    return _Root() if thread == MAIN else ids.subagent_id(thread)


def _recipients(named: object, result: ToolResult | None) -> list[str]:
    """Until a call has run, and if it fails, they are as the model named them."""
    if result and result.threads:
        return [*map(_address, result.threads)]
    names = [name for name in named if isinstance(name, str)] if isinstance(named, list) else []
    return [_address(name) if _THREAD.fullmatch(name) else name for name in names]


def _content(call: ToolCall) -> list[Json]:
    return agent_content([Text(text)] if isinstance(text := call.input.get("message"), str) else [])


def _create(call: ToolCall, result: ToolResult | None) -> Json:
    asked = {"content": _content(call), "model": None, "reasoning_effort": None}
    return {"agent_id": _address(call.thread), **asked}


def _order(call: ToolCall, result: ToolResult | None) -> Json:
    recipient = next(iter(_recipients([call.input.get("thread")], result)), "")
    return {"sender_agent_id": _address(call.thread), "recipient_agent_id": recipient}


def _send(call: ToolCall, result: ToolResult | None) -> Json:
    return _order(call, result) | {"content": _content(call)}


def _wait(call: ToolCall, result: ToolResult | None) -> Json:
    recipients = _recipients(call.input.get("threads"), result)
    return {"sender_agent_id": _address(call.thread), "recipient_agent_ids": recipients}


def _calls(name: str, having: str | None = None) -> Callable[[ToolCall], bool]:
    """A caller's function may have the same name, but its calls are not quiet."""
    return lambda call: (
        call.name == name
        and bool(call.quiet)
        and (having is None or call.input.get(having) not in (None, "", False, "false"))
    )


CALL_KINDS = [
    CallKind("send_subagent_input_call", "sac", _calls("send_to_agent", "thread"), _send),
    CallKind("create_subagent_call", "sac", _calls("send_to_agent"), _create),
    CallKind("wait_for_subagents_call", "sac", _calls("wait_for_agents"), _wait),
    CallKind("close_subagent_call", "sac", _calls("stop_agent", "close"), _order),
    CallKind("interrupt_subagent_call", "sac", _calls("stop_agent"), _order),
    CallKind("resume_subagent_call", "sac", _calls("resume_agent"), _order),
]
