"""Items and turns, read from the log no further than they need."""

from collections.abc import Collection, Iterator
from functools import partial

from msgspec import Struct

from hostler.api.openai import ids, items
from hostler.api.openai.objects import ended_turn, open_turn
from hostler.api.pages import Json
from hostler.core.records import (
    MAIN,
    AgentMessage,
    BaseRecord,
    Record,
    Thinking,
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
)
from hostler.core.specs import Session
from hostler.store import log
from hostler.store.heads import Head
from hostler.store.sql import Tx

_FIRST_READ, _LARGEST_READ = 4, 256


class Span(Struct, frozen=True):
    """A stretch of the log, without its two bounds, and which way to walk it."""

    after: int = 0
    before: int = log.END
    descending: bool = False

    def past(self, seq: int) -> "Span":
        if self.descending:
            return Span(self.after, min(seq, self.before), True)
        return Span(max(seq, self.after), self.before)


class History:
    """One thread of a session."""

    def __init__(self, tx: Tx, session: Session, head: Head, thread: str = MAIN) -> None:
        self.find = partial(log.find, tx, session.id)
        self._read = partial(log.read, tx, session.id, thread=thread)
        self._session = session
        self._head = head

    def items(self, span: Span) -> Iterator[Json]:
        for record in self._walk(span):
            if isinstance(record, ToolCall):
                if kind := items.kind_of(record):
                    yield items.call_item(kind, record, self._result_of(record))
            elif items.is_prose(record):
                yield self._prose(record)
            elif item := items.whole_item(record):
                yield item

    def turns(self, span: Span) -> Iterator[Json]:
        starts = self._walk(span, [TurnStarted])
        return (self.turn(start) for start in starts if isinstance(start, TurnStarted))

    def turn(self, start: TurnStarted) -> Json:
        if end := self.end_of(start):
            return ended_turn(self._session, start, end)
        waits = self._head.status == "waiting"
        return open_turn(self._session, start, "waiting" if waits else "in_progress")

    def start_of(self, turn_id: str) -> TurnStarted | None:
        found = self._read(types=[TurnStarted], turn=ids.core_id(turn_id), descending=True, limit=1)
        return next((one for one in found if isinstance(one, TurnStarted)), None)

    def end_of(self, start: TurnStarted) -> TurnEnded | None:
        found = self._read(types=[TurnEnded], turn=start.turn, after=start.seq, limit=1)
        return next((one for one in found if isinstance(one, TurnEnded)), None)

    def turn_so_far(self, seq: int) -> Iterator[Record]:
        """The records up to `seq` of the turn that was open there, if one was."""
        last = self._read(types=[TurnStarted, TurnEnded], before=seq + 1, descending=True, limit=1)
        if last and isinstance(last[0], TurnStarted):
            yield from self._walk(Span(last[0].seq - 1, seq + 1))

    def _prose(self, record: AgentMessage | Thinking) -> Json:
        if isinstance(record, Thinking):
            return items.prose(record, "completed")
        phase = next(filter(None, map(items.phase_shown_by, self._walk(Span(record.seq)))), None)
        return items.prose(record, "completed" if phase else "in_progress", phase)

    def _result_of(self, call: ToolCall) -> ToolResult | None:
        results = (one for one in self._walk(Span(call.seq)) if isinstance(one, ToolResult))
        return next((one for one in results if one.call_id == call.id), None)

    def _walk(
        self, span: Span, types: Collection[type[BaseRecord]] | None = None
    ) -> Iterator[Record]:
        """Reads start small, since most callers stop after a few records."""
        size = _FIRST_READ
        while records := self._read(
            after=span.after,
            before=span.before,
            descending=span.descending,
            types=types,
            limit=size,
        ):
            yield from records
            span, size = span.past(records[-1].seq), min(size * 2, _LARGEST_READ)
