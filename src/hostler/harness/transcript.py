"""The model's view of the log. It is a valid conversation whatever the log holds."""

from collections.abc import Iterable

from hostler.core.content import Content, Text, text_of
from hostler.core.conversation import (
    AssistantEntry,
    Call,
    Conversation,
    Entry,
    Part,
    Result,
    ResultsEntry,
    Stop,
    Thought,
    ToolDefinition,
    UserEntry,
)
from hostler.core.records import (
    AgentMessage,
    ModelEnded,
    Record,
    Reminder,
    SystemMessage,
    Thinking,
    ToolCall,
    ToolResult,
    UserMessage,
)

NO_RESULT = "This call was cut short and has no result. It may have had effects."


class Transcript:
    def __init__(self) -> None:
        # Why the model stopped, if nothing has been said to it since.
        self.stop: Stop | None = None
        self.said_nothing = False
        self.reminders = 0  # since the last message or tool call
        self._entries: list[Entry] = []
        self._instructions: list[str] = []
        self._parts: list[Part] = []
        self._calls: dict[str, Call] = {}
        self._results: dict[str, ToolResult] = {}
        self._used_ids: set[str] = set()
        self._conversation: Conversation | None = None
        self._built_from: tuple[str, int] | None = None

    def extend(self, records: Iterable[Record]) -> None:
        for record in records:
            match record:
                case ToolCall():
                    self._add_part(self._call(record), record.id)
                case ToolResult():
                    if record.call_id in self._calls:
                        self._results.setdefault(record.call_id, record)
                case ModelEnded():
                    self._end_reply(record)
                case AgentMessage():
                    if record.text.strip():
                        self._add_part(Text(record.text))
                case Thinking():
                    self._add_part(Thought(record.text, record.state))
                case UserMessage():
                    self._tell(record.content)
                    self.reminders = 0
                case Reminder():
                    self._tell([Text(record.text)])
                    self.reminders += 1
                case SystemMessage():
                    self._instructions.append(text_of(record.content))

    @property
    def wants_reply(self) -> bool:
        return self.stop is None and bool(self._entries)

    def conversation(self, system: str, tools: list[ToolDefinition]) -> Conversation:
        """The same growing object for as long as the system prompt and the tools stay the same."""
        self._close_calls()
        source, known = (system, len(self._instructions)), self._conversation
        if known is None or known.tools is not tools or source != self._built_from:
            texts = (text for text in (system, *self._instructions) if text.strip())
            known = self._conversation = Conversation("\n\n".join(texts), tools)
            known.entries, self._built_from = self._entries, source
        return known

    def _add_part(self, part: Part, record_id: str = "") -> None:
        if not self._parts:
            self._close_calls()
        self._parts.append(part)
        if isinstance(part, Call):
            self._calls[record_id] = part

    def _call(self, record: ToolCall) -> Call:
        """Some providers send no id, or the same one for every call."""
        call_id = record.provider_id
        if not call_id or call_id in self._used_ids:
            call_id = f"call_{record.id}"
        self._used_ids.add(call_id)
        return Call(call_id, record.name, record.input, record.state)

    def _end_reply(self, record: ModelEnded) -> None:
        parts, self._parts = self._parts, []
        has_calls = any(isinstance(part, Call) for part in parts)
        if record.stop is None and not has_calls:
            return
        self.said_nothing = all(isinstance(part, Thought) for part in parts)
        self.stop = None if has_calls else record.stop
        if has_calls:
            self.reminders = 0
        if not self.said_nothing:
            if not self._entries or isinstance(self._entries[-1], AssistantEntry):
                self._entries.append(UserEntry([Text("Go on.")]))
            self._entries.append(AssistantEntry(parts, record.origin))

    def _tell(self, content: list[Content]) -> None:
        self._close_calls()
        self._entries.append(UserEntry(_not_blank(content, "(empty message)")))
        self.stop = None

    def _close_calls(self) -> None:
        if self._parts:  # a reply that never ended
            self._parts, self._calls = [], {}
        if self._calls:
            self._entries.append(ResultsEntry([self._result(call_id) for call_id in self._calls]))
        self._calls, self._results = {}, {}

    def _result(self, call_id: str) -> Result:
        if record := self._results.get(call_id):
            content = _not_blank(record.content, "(no output)")
            return Result(self._calls[call_id], content, record.is_error)
        return Result(self._calls[call_id], [Text(NO_RESULT)], True)


def _not_blank(content: list[Content], stand_in: str) -> list[Content]:
    kept = [block for block in content if not isinstance(block, Text) or block.text.strip()]
    return kept or [Text(stand_in)]
