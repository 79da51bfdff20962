"""/openai/v1/agents/sessions/{id}/turns and /items"""

from hostler.api.call import Call
from hostler.api.openai import ids
from hostler.api.openai.history import History, Span
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.openai.sessions import SESSION, session_of
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid, NotFound
from hostler.core.records import Record, TurnStarted
from hostler.store import log

router = Router()


@router.get(SESSION + "/items", Permission.READ)
def list_items(call: Call, query: CursorQuery) -> Json:
    return _items(_history(call), query, 0, log.END)


@router.get(SESSION + "/turns", Permission.READ)
def list_turns(call: Call, query: CursorQuery) -> Json:
    history, span = _history(call), Span(descending=query.order == "desc")
    if query.after:
        span = _past(span, history.start_of(query.after))
    return page(query, history.turns(span))


@router.get(SESSION + "/turns/{turn}", Permission.READ)
def retrieve_turn(call: Call) -> Json:
    history = _history(call)
    return history.turn(_start(history, call.path["turn"]))


@router.get(SESSION + "/turns/{turn}/items", Permission.READ)
def list_turn_items(call: Call, query: CursorQuery) -> Json:
    history = _history(call)
    start = _start(history, call.path["turn"])
    end = history.end_of(start)
    return _items(history, query, start.seq, end.seq if end else log.END)


def _history(call: Call) -> History:
    return History(call.tx, *session_of(call))


def _items(history: History, query: CursorQuery, after: int, before: int) -> Json:
    span = Span(after, before, query.order == "desc")
    if query.after:
        span = _past(span, history.find(ids.core_id(query.after)))
    return page(query, history.items(span))


def _past(span: Span, cursor: Record | None) -> Span:
    if cursor is None:
        raise Invalid("`after` takes an id from this list.", param="after")
    return span.past(cursor.seq)


def _start(history: History, turn_id: str) -> TurnStarted:
    if start := history.start_of(turn_id):
        return start
    raise NotFound(f"The session has no turn with the id {turn_id[:100]!r}.")
