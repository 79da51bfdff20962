"""A new session's `input`: the conversation so far, and the messages that its first turn takes."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw

from hostler.api.decoding import Body
from hostler.api.openai.content import InputText, Parts, parse_content
from hostler.api.openai.fields import parse, variant
from hostler.api.pages import Json
from hostler.core.content import Text, is_whole
from hostler.core.errors import Invalid
from hostler.core.limits import too_deep
from hostler.core.records import (
    AgentMessage,
    Input,
    ModelEnded,
    Record,
    SystemMessage,
    ToolCall,
    ToolResult,
    UserMessage,
)
from hostler.core.usage import Usage
from hostler.harness.transcript import NO_RESULT
from hostler.runtime.tool_calls import failed

MOST_ITEMS = 10_000
_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")


class Message(Body):
    role: Literal["user"]
    content: Parts
    type: Literal["message"] = "message"


class DeveloperMessage(Body):
    role: Literal["developer"]
    content: str | list[InputText]
    type: Literal["message"] = "message"


class OutputText(Body, tag="output_text"):
    text: str


class AssistantMessage(Body):
    role: Literal["assistant"]
    content: str | list[InputText | OutputText]
    phase: Literal["commentary", "final_answer"] | None = None
    type: Literal["message"] = "message"


class PastCall(Body):
    type: Literal["function_call"]
    call_id: Annotated[str, Meta(min_length=1)]
    name: str
    arguments: str


class PastOutput(Body):
    type: Literal["function_call_output"]
    call_id: str
    output: str


def user_message(message: Message, param: str) -> UserMessage:
    return UserMessage(content=parse_content(message.content, f"{param}.content"))


def read_input(given: Sequence[Raw]) -> tuple[list[Record], list[Input]]:
    """The history, which ends with the model's last reply or its results, and what follows."""
    if len(given) > MOST_ITEMS:
        raise Invalid(f"`input` has at most {MOST_ITEMS:,} items.", param="input")
    story = _Story()
    for n, raw in enumerate(given):
        story.add(raw, f"input[{n}]")
    story.end_reply()
    history = story.records()
    asked = any(isinstance(one, UserMessage) for one in story.messages)
    if history and isinstance(history[-1], ToolResult) and not asked:
        story.messages.append(UserMessage(content=[Text("Go on.")], quiet=True))
    return history, story.messages


class _Story:
    def __init__(self) -> None:
        self.messages: list[Input] = []  # since the last reply
        self._told: list[Record] = []
        self._reply: list[AgentMessage | ToolCall] = []
        self._is_commentary = False
        self._calls: dict[str, ToolCall] = {}  # by the id that they were given
        self._results: dict[str, ToolResult] = {}

    def add(self, raw: Raw, param: str) -> None:
        match variant(raw, param):
            case "assistant":
                said = parse(raw, AssistantMessage, param)
                self._say(AgentMessage(text="".join(_texts(said.content))))
                self._is_commentary = said.phase == "commentary"
            case "function_call":
                self._say(self._call(parse(raw, PastCall, param), param))
            case "function_call_output":
                self.end_reply()
                self._answer(parse(raw, PastOutput, param), param)
            case "developer":
                self.end_reply()
                texts = _texts(parse(raw, DeveloperMessage, param).content)
                self.messages.append(SystemMessage(content=[*map(Text, texts)]))
            case _:
                self.end_reply()
                self.messages.append(message := user_message(parse(raw, Message, param), param))
                if not all(map(is_whole, message.content)):
                    raise Invalid("An image needs its data.", param=f"{param}.content")

    def end_reply(self) -> None:
        if reply := self._reply:
            goes_on = self._is_commentary or any(isinstance(one, ToolCall) for one in reply)
            stop: Literal["tool_use", "end"] = "tool_use" if goes_on else "end"
            self._told += [*reply, ModelEnded(start_id="", usage=Usage(), stop=stop, quiet=True)]
        self._reply, self._is_commentary = [], False

    def records(self) -> list[Record]:
        """Each reply is followed at once by a result for each of its calls."""
        records: list[Record] = []
        due: list[Record] = []
        for record in self._told:
            records.append(record)
            if isinstance(record, ToolCall):
                cut_short = failed(record.id, "interrupted", NO_RESULT)
                due.append(self._results.get(record.id, cut_short))
            elif isinstance(record, ModelEnded):
                records += due
                due = []
        return records

    def _say(self, part: AgentMessage | ToolCall) -> None:
        self._told += self.messages
        self.messages = []
        self._reply.append(part)

    def _call(self, past: PastCall, param: str) -> ToolCall:
        if not _NAME.fullmatch(past.name):
            problem = "A function's name has 1 to 128 letters, digits, underscores and hyphens."
            raise Invalid(problem, param=f"{param}.name")
        if past.call_id in self._calls:
            raise Invalid("An earlier call has this id.", param=f"{param}.call_id")
        try:
            arguments = msgspec.json.decode(past.arguments or "{}", type=Json)
        except (msgspec.DecodeError, RecursionError):
            arguments = None
        if arguments is None or too_deep(arguments):
            raise Invalid("`arguments` is the JSON text of an object.", param=f"{param}.arguments")
        call = self._calls[past.call_id] = ToolCall(
            name=past.name, input=arguments, runner="client", permission="allow", policy="allow"
        )
        return call

    def _answer(self, past: PastOutput, param: str) -> None:
        call = self._calls.get(past.call_id)
        if call is None or call.id in self._results:
            problem = "An output follows the call with its id, and each call has at most one."
            raise Invalid(problem, param=f"{param}.call_id")
        result = ToolResult(call_id=call.id, content=[Text(past.output)], by="client")
        self._results[call.id] = result


def _texts(content: str | Sequence[InputText | OutputText]) -> list[str]:
    return [content] if isinstance(content, str) else [part.text for part in content]
