"""The events that a client sends, as the core's inputs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import field

from hostler.api.anthropic import ids
from hostler.api.anthropic.content import MessageBlock, ResultBlock, TextBlock, parse_content
from hostler.api.decoding import Body
from hostler.core.errors import Invalid
from hostler.core.records import (
    Approval,
    Input,
    Interrupt,
    Runner,
    SystemMessage,
    ToolResult,
    UserMessage,
)
from hostler.runtime import outcomes

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime


class UserMessageEvent(Body, tag="user.message"):
    content: list[MessageBlock]


class SystemMessageEvent(Body, tag="system.message"):
    content: list[TextBlock]


class InterruptEvent(Body, tag="user.interrupt"):
    session_thread_id: str | None = None


class _Answer(Body, kw_only=True):
    session_thread_id: str | None = None  # a hint: answers are routed by their call's id


class ConfirmationExtension(Body):
    remember: str | None = None


class ConfirmationEvent(_Answer, tag="user.tool_confirmation"):
    tool_use_id: str
    result: Literal["allow", "deny"]
    deny_message: str | None = None
    oma: ConfirmationExtension | None = field(default=None, name="_oma")


class CustomResultEvent(_Answer, tag="user.custom_tool_result"):
    custom_tool_use_id: str
    content: list[ResultBlock] | None = None
    is_error: bool | None = None


class WorkerResultEvent(_Answer, tag="user.tool_result"):
    tool_use_id: str
    content: list[ResultBlock] | None = None
    is_error: bool | None = None


class TextRubric(Body, tag="text"):
    content: str


class FileRubric(Body, tag="file"):
    file_id: str


class OutcomeEvent(Body, tag="user.define_outcome"):
    description: str
    rubric: TextRubric | FileRubric
    max_iterations: int | None = None


InputEvent = (
    UserMessageEvent
    | SystemMessageEvent
    | InterruptEvent
    | ConfirmationEvent
    | CustomResultEvent
    | WorkerResultEvent
    | OutcomeEvent
)


async def read_rubrics(runtime: "Runtime", tenant: str, events: Sequence[InputEvent]) -> None:
    """Turn file rubrics into text. It comes before `parse_events`, outside the transaction."""
    defined = [event for event in events if isinstance(event, OutcomeEvent)]
    if len(defined) > 1:
        raise Invalid("A request can define only one outcome.", code="outcome_in_progress")
    if defined and isinstance(rubric := defined[0].rubric, FileRubric):
        defined[0].rubric = TextRubric(await outcomes.read_rubric(runtime, tenant, rubric.file_id))


def parse_events(session_id: str, events: Sequence[InputEvent]) -> list[Input]:
    for index, event in enumerate(events):
        follows = index > 0 and isinstance(
            events[index - 1], UserMessageEvent | CustomResultEvent | WorkerResultEvent
        )
        if isinstance(event, SystemMessageEvent) and not (follows and index == len(events) - 1):
            raise Invalid(
                "A system.message must come last, directly after a message or a tool result.",
                param=f"events[{index}]",
            )
    return [_parse(session_id, event, f"events[{n}]") for n, event in enumerate(events)]


def _parse(session_id: str, event: InputEvent, at: str) -> Input:
    match event:
        case UserMessageEvent():
            return UserMessage(content=parse_content(event.content))
        case SystemMessageEvent():
            return SystemMessage(content=parse_content(event.content))
        case InterruptEvent(session_thread_id=None):
            return Interrupt()
        case InterruptEvent():
            thread = ids.thread_of(session_id, event.session_thread_id or "")
            return Interrupt(all_threads=False, thread=thread)
        case ConfirmationEvent():
            allow = event.result == "allow"
            if allow and event.deny_message is not None:
                raise Invalid("A deny_message goes only with the result deny.", param=at)
            return Approval(
                call_id=ids.record_of(event.tool_use_id),
                allow=allow,
                message=event.deny_message,
                remember=event.oma.remember if event.oma else None,
            )
        case CustomResultEvent():
            return _result(event, event.custom_tool_use_id, "client", at)
        case WorkerResultEvent():
            return _result(event, event.tool_use_id, "worker", at)
        case OutcomeEvent():
            assert isinstance(event.rubric, TextRubric)
            return outcomes.define(event.description, event.rubric.content, event.max_iterations)


def _result(
    event: CustomResultEvent | WorkerResultEvent, call: str, by: Runner, at: str
) -> ToolResult:
    blocks = event.content or []
    if any(isinstance(block, TextBlock) and not block.text for block in blocks):
        raise Invalid("A text block cannot be empty. Leave it out.", param=f"{at}.content")
    if event.is_error and not all(isinstance(block, TextBlock) for block in blocks):
        raise Invalid("An error result can hold only text.", param=f"{at}.content")
    return ToolResult(
        call_id=ids.record_of(call),
        content=parse_content(blocks),
        is_error=bool(event.is_error),
        by=by,
    )
