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
from hostler.core.records import MAIN, Record, TurnStarted
from hostler.store import log

router = Router()


@router.get(SESSION + "/items", Permission.READ)
def list_items(call: Call, query: CursorQuery) -> Json:
    return items_page(_history(call), query)


@router.get(SESSION + "/turns", Permission.READ)
def list_turns(call: Call, query: CursorQuery) -> Json:
    return turns_page(_history(call), query)


@router.get(SESSION + "/turns/{turn}", Permission.READ)
def retrieve_turn(call: Call) -> Json:
    """It finds a subagent's turn too."""
    (session, head), turn_id = session_of(call), call.path["turn"]
    found = log.find(call.tx, session.id, ids.core_id(turn_id))
    history = History(call.tx, session, head, found.thread if found and not found.quiet else MAIN)
    return history.turn(start_of(history, turn_id))


@router.get(SESSION + "/turns/{turn}/items", Permission.READ)
def list_turn_items(call: Call, query: CursorQuery) -> Json:
    return turn_items_page(_history(call), query, call.path["turn"])


def _history(call: Call) -> History:
    return History(call.tx, *session_of(call))


def turns_span(history: History, query: CursorQuery) -> Span:
    span = Span(descending=query.order == "desc")
    return _past(span, history.start_of(query.after)) if query.after else span


def turns_page(history: History, query: CursorQuery) -> Json:
    return page(query, map(history.turn, history.starts(turns_span(history, query))))


def turn_items_page(history: History, query: CursorQuery, turn_id: str) -> Json:
    start = start_of(history, turn_id)
    end = history.end_of(start)
    after = 0 if history.is_first(start) else start.seq  # given history has the first turn's id
    return items_page(history, query, after, end.seq if end else log.END)


def items_page(history: History, query: CursorQuery, after: int = 0, before: int = log.END) -> Json:
    span = Span(after, before, query.order == "desc")
    if query.after:
        span = _past(span, history.find(ids.core_id(query.after)))
    return page(query, history.items(span))


def _past(span: Span, cursor: Record | None) -> Span:
    if cursor is None:
        raise Invalid("`after` takes an id from this list.", param="after")
    return span.past(cursor.seq)


def start_of(history: History, turn_id: str) -> TurnStarted:
    if start := history.start_of(turn_id):
        return start
    raise NotFound(f"There is no turn here with the id {turn_id[:100]!r}.")
