"""Input events and a new session's input, as the core's inputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Raw

from hostler.api.decoding import Body, refuse
from hostler.api.openai import approvals, ids, outcome_inputs
from hostler.api.openai.content import Parts, parse_content
from hostler.api.openai.draft import Draft
from hostler.api.openai.fields import parse, variant
from hostler.api.openai.seeding import Message, read_input, user_message
from hostler.api.openai.tools import NO_DESKTOP
from hostler.core.content import Document, Image, Text
from hostler.core.errors import Conflict, Invalid
from hostler.core.records import Input, Interrupt, Record, ToolCall, ToolResult, UserMessage
from hostler.runtime import files
from hostler.runtime.inputs import earlier_answer
from hostler.store import heads, log
from hostler.store.sql import Tx

Reader = Callable[[Draft, Raw, str], Sequence[Input]]  # of an event and its path

_PREFIX = "agent.session.input."


class MessageEvent(Body):
    type: Literal["agent.session.input.message"]
    input: Annotated[list[Message], Meta(min_length=1)]


class CancelEvent(Body):
    type: str


class ResultEvent(Body):
    type: str
    turn_id: str
    call_id: str
    success: bool
    output: Parts | None = None
    error: str | None = None


def first_inputs(draft: Draft, given: str | list[Raw] | None, events: Sequence[Raw]) -> list[Input]:
    batch = parse_events(draft, events, FIRST_EVENTS)
    if given is not None and any(isinstance(one, UserMessage) for one in batch):
        raise Invalid("Put the message in `input` or in `events`, not both.", param="events")
    if isinstance(given, str):
        batch.append(UserMessage(content=[Text(given)]))
    elif given:
        draft.history, messages = read_input(given)
        _require_files(draft.tx, [*draft.history, *messages])
        batch += messages
    return batch


def parse_events(draft: Draft, events: Sequence[Raw], kinds: Mapping[str, Reader]) -> list[Input]:
    batch: list[Input] = []
    for n, raw in enumerate(events):
        kind = variant(raw, param := f"events[{n}]") or ""
        if not (kind.startswith(_PREFIX) and (read := kinds.get(kind.removeprefix(_PREFIX)))):
            known = ", ".join(_PREFIX + name for name in kinds)
            raise Invalid(f"An event here has one of the types {known}.", param=f"{param}.type")
        batch += read(draft, raw, param)
    _require_files(draft.tx, batch)
    return batch


def _require_files(tx: Tx, records: Sequence[Record]) -> None:
    """The core would leave a missing one out, and this API has no event to say so."""
    for message in records:
        for part in message.content if isinstance(message, UserMessage) else ():
            if isinstance(part, Image | Document) and part.file_id:
                files.readable(tx, part.file_id)


def require_same_result(tx: Tx, session_id: str, late: ToolResult) -> None:
    """The core drops any result for a closed call. This API tells a repeat from a change."""
    call = log.find(tx, session_id, late.call_id)
    assert isinstance(call, ToolCall)
    queued = list(heads.queued(tx, session_id).values())
    first = earlier_answer(tx, session_id, call, ToolResult, queued)
    if not isinstance(first, ToolResult) or first.by != "client":
        raise Conflict(f"The call {ids.call_id(call.id)} was cancelled, so it takes no result.")
    if (first.content, first.is_error) != (late.content, late.is_error):
        raise Conflict(f"The call {ids.call_id(call.id)} already has a different result.")


def _messages(draft: Draft, raw: Raw, param: str) -> list[UserMessage]:
    messages = parse(raw, MessageEvent, param).input
    return [user_message(one, f"{param}.input[{n}]") for n, one in enumerate(messages)]


def _cancel(draft: Draft, raw: Raw, param: str) -> list[Interrupt]:
    parse(raw, CancelEvent, param)
    return [Interrupt()]


def _result(draft: Draft, raw: Raw, param: str) -> list[ToolResult]:
    event = parse(raw, ResultEvent, param)
    call = log.find(draft.tx, draft.session_id or "", ids.core_id(event.call_id))
    if not (isinstance(call, ToolCall) and call.runner == "client" and not call.fault):
        # The SDK matches on this wording.
        raise Invalid(f"Unknown pending tool call: {event.call_id[:200]}", param=f"{param}.call_id")
    if event.turn_id != ids.turn_id(call):
        raise Invalid(f"This call belongs to {ids.turn_id(call)}.", param=f"{param}.turn_id")
    if event.success and event.error:
        raise Invalid("A successful result has no error.", param=f"{param}.error")
    content = [] if event.output is None else parse_content(event.output, f"{param}.output")
    if event.error:
        content.insert(0, Text(event.error))
    return [ToolResult(call_id=call.id, content=content, is_error=not event.success, by="client")]


def _desktop_approval(draft: Draft, raw: Raw, param: str) -> list[Input]:
    refuse(True, param, "computer use", NO_DESKTOP)
    return []


# The events that a new session takes, and those that any takes, by their type after the prefix.
FIRST_EVENTS: dict[str, Reader] = {
    "message": _messages,
    "set_outcome": outcome_inputs.read_set,
}
EVENTS: dict[str, Reader] = FIRST_EVENTS | {
    "cancel": _cancel,
    "clear_outcome": outcome_inputs.read_clear,
    "tool_result": _result,
    "mcp_approval_request_result": approvals.read_answer,
    "computer_use_approval_request_result": _desktop_approval,
}
