"""What a client can send to a session under /v1/oma/, and the inputs that it becomes."""

from collections.abc import Sequence

import msgspec

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.core.content import Content
from hostler.core.errors import Invalid
from hostler.core.records import (
    MAIN,
    Approval,
    Input,
    Interrupt,
    ToolResult,
    UserMessage,
)
from hostler.runtime import outcomes
from hostler.runtime.cards import no_such_model


class MessageIn(Body, tag="user_message"):
    content: list[Content]


class OutcomeIn(Body, tag="define_outcome"):
    description: str
    rubric: str
    max_iterations: int | None = None
    model: str | None = None  # the grader's


class InterruptIn(Body, tag="interrupt"):
    thread: str | None = None  # only that one


class ApprovalIn(Body, tag="approval"):
    call_id: str
    allow: bool
    message: str | None = None
    remember: str | None = None


class ResultIn(Body, tag="tool_result"):
    call_id: str
    content: list[Content] = []
    is_error: bool = False


InputIn = MessageIn | OutcomeIn | InterruptIn | ApprovalIn | ResultIn


def graders_of(events: Sequence[InputIn]) -> list[str]:
    return [one.model for one in events if isinstance(one, OutcomeIn) and one.model]


def check_model(call: Call, model_id: str | None) -> None:
    if model_id is not None and call.runtime.cards.connection(call.tx, model_id) is None:
        raise Invalid(no_such_model(model_id), param="model")


def as_input(call: Call, event: InputIn) -> Input:
    fields = msgspec.structs.asdict(event)
    match event:
        case MessageIn():
            return UserMessage(**fields)
        case OutcomeIn():
            check_model(call, event.model)
            return outcomes.define(**fields)
        case InterruptIn():
            return Interrupt(all_threads=event.thread is None, thread=event.thread or MAIN)
        case ApprovalIn():
            return Approval(**fields)
        case ResultIn():
            return ToolResult(**fields, by="client")
