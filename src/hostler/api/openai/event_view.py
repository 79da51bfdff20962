"""A session's records and deltas as one stream's events."""

from collections.abc import Iterable, Iterator

from hostler.api.openai import ids, items
from hostler.api.openai.objects import SESSION_STATUSES, ended_turn, open_turn, render_session
from hostler.api.openai.output_view import Event, Outputs, item_event
from hostler.api.pages import Json
from hostler.core.ids import new_id
from hostler.core.records import (
    MAIN,
    AgentMessage,
    Delta,
    ModelEnded,
    ModelStarted,
    Record,
    StatusChanged,
    Thinking,
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
    UserMessage,
)
from hostler.core.specs import Session
from hostler.core.usage import Usage
from hostler.runtime.feed import Item

# The first of these in a turn shows that its opening messages are all in.
_WORK = (ModelStarted, AgentMessage, Thinking, ToolCall, TurnEnded)


def event(kind: str, **fields: object) -> Json:
    """Streams differ in the events that they make of a record, so ids cannot derive from it."""
    return {"type": kind, "event_id": new_id("evt_"), **fields}


class EventView:
    """`so_far` holds the records of the turn that was under way when the stream opened."""

    def __init__(self, session: Session, so_far: Iterable[Record] = ()) -> None:
        self._session = session
        self._status = "idle"
        self._usage = Usage()
        self._turn = TurnStarted()
        self._opening = False
        self._outputs = Outputs()
        self._previews = True
        for record in so_far:
            self.events(record)
            # Parts of a reply that began unseen may be missed, and then the next has no index yet.
            self._previews &= not isinstance(record, ModelStarted)

    def events(self, item: Item) -> list[Json]:
        if item.thread != MAIN:
            return []
        if isinstance(item, Delta):
            return self._in_turn(*self._outputs.preview(item)) if self._shows(item) else []
        return list(self._of_record(item))

    def _shows(self, delta: Delta) -> bool:
        return self._previews and bool(delta.text)

    def _of_record(self, record: Record) -> Iterator[Json]:
        if self._opening and isinstance(record, _WORK):
            self._opening = False
            yield self._session_event("in_progress", record)
            yield self._turn_event("in_progress")
        if phase := items.phase_shown_by(record):
            yield from self._in_turn(*self._outputs.settle(phase))
        match record:
            case TurnStarted():
                self._turn, self._opening, self._outputs = record, True, Outputs()
                yield self._turn_event("created", "queued")
            case UserMessage():
                yield from self._in_turn(item_event("added", items.user_message(record)))
            case AgentMessage() | Thinking() if items.is_item(record):
                yield from self._in_turn(*self._outputs.prose(record))
            case ToolCall() if items.is_function_call(record):
                yield from self._in_turn(self._outputs.call(record))
            case ToolResult():
                yield from self._of_result(record)
            case ModelEnded():
                self._previews = True
                yield from self._in_turn(*self._outputs.abandon_drafts())
            case TurnEnded():
                yield from self._of_ending(record)
            case StatusChanged() if record.session:
                self._usage, status = record.usage, SESSION_STATUSES[record.session.status]
                if not self._opening and (status != self._status or status == "requires_action"):
                    yield self._session_event(status, record)

    def _of_result(self, result: ToolResult) -> Iterator[Json]:
        calls = self._outputs.calls
        if result.call_id in calls:
            done = self._outputs.result(result)
            # The log has the status after the last result, and this API has it before.
            if result.by == "client" and not calls and self._status == "requires_action":
                yield self._session_event("in_progress", result)
            yield from self._in_turn(done)
        if items.is_item(result):
            yield from self._in_turn(item_event("added", items.function_output(result)))

    def _of_ending(self, end: TurnEnded) -> Iterator[Json]:
        turn = ended_turn(self._session, self._turn, end)
        yield from self._in_turn((turn["status"], {"turn": turn, "usage": turn["usage"]}))
        if error := turn["error"]:
            details = error | {"type": error["code"], "param": None}
            yield event("error", session_id=self._session.id, error=details)

    def _session_event(self, status: str, cause: Record) -> Json:
        self._status = status
        waiting_on = self._outputs.calls.values() if status == "requires_action" else ()
        session = render_session(self._session, status, self._usage, cause.at, waiting_on)
        return event(f"agent.session.{status}", session=session)

    def _turn_event(self, name: str, status: str = "in_progress") -> Json:
        return self._in_turn((name, {"turn": open_turn(self._session, self._turn, status)}))[0]

    def _in_turn(self, *events: Event) -> list[Json]:
        where = {"session_id": self._session.id, "turn_id": ids.turn_id(self._turn)}
        return [event(f"agent.session.turn.{name}", **where, **fields) for name, fields in events]
