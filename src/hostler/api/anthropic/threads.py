"""/v1/sessions/{id}/threads"""

import re
from itertools import chain
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from hostler.api.anthropic import events, ids
from hostler.api.anthropic.agent_config import render_alone
from hostler.api.anthropic.sessions import WireStatus, render_progress, session_of
from hostler.api.call import Call
from hostler.api.pages import Json, ListQuery
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid, NotFound
from hostler.core.records import MAIN, ThreadClosed, ThreadOpened
from hostler.core.specs import Session, SessionAgent
from hostler.core.state import Stopwatch, ThreadState
from hostler.runtime import children
from hostler.runtime.children import Child
from hostler.store import log
from hostler.store.heads import Head

router = Router()
_CURSOR = re.compile(r"thread_([0-9]{1,15})")


class ThreadQuery(ListQuery, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000
    statuses: list[WireStatus] = []


@router.get("/v1/sessions/{id}/threads", Permission.READ)
def list_all(call: Call, query: ThreadQuery) -> Json:
    session, head = session_of(call)
    after = int(cursor[0]) if (cursor := query.cursor(_CURSOR)) else -1
    data: list[Json] = []
    agents = _Agents()
    with_closed = not query.statuses or "terminated" in query.statuses
    find = children.every if with_closed else children.still_open
    for child in chain([None], find(call.tx, session.id, head, after)):
        if (seq := child.opened.seq if child else 0) > after and not (child and child.opened.quiet):
            thread = _render(session, head, child, agents)
            if not query.statuses or thread["status"] in query.statuses:
                if len(data) == query.limit:
                    return {"data": data, "next_page": f"thread_{seq - 1}"}
                data.append(thread)
    return {"data": data, "next_page": None}


@router.get("/v1/sessions/{id}/threads/{thread}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(*session_of(call), _child(call))


@router.post("/v1/sessions/{id}/threads/{thread}/archive", Permission.WRITE)
def archive(call: Call) -> Json:
    session, head = session_of(call, lock=True)
    if (child := _child(call)) is None:
        raise Invalid("The primary thread cannot be archived by itself. Archive the session.")
    if not child.closed:
        if head.state.threads[child.opened.id].standing.status in ("running", "retrying"):
            raise Invalid("The thread is running. Interrupt it or wait until it is idle.")
        closed = ThreadClosed(thread=child.opened.id, by_user=True)
        call.runtime.sessions.send(call.tx, session.id, [closed])
        child = Child(child.opened, closed)
    return _render(session, head, child)


@router.get("/v1/sessions/{id}/threads/{thread}/events", Permission.READ)
def list_events(call: Call, query: events.EventQuery) -> Json:
    if (child := _child(call)) is None:
        return events.list_thread(call, query, MAIN)
    end = child.closed.seq + 1 if child.closed and child.closed.seq else log.END
    return events.list_thread(call, query, child.opened.id, (child.opened.seq, end))


@router.get("/v1/sessions/{id}/threads/{thread}/stream", Permission.READ)
async def stream(call: Call, query: events.StreamQuery) -> None:
    child = await call.read(lambda: _child(call))
    await events.stream_thread(call, query, child.opened.id if child else MAIN)


def _child(call: Call) -> Child | None:
    """None for the primary thread."""
    session, _ = session_of(call)
    if (thread := ids.thread_of(session.id, wire_id := call.path["thread"])) == MAIN:
        return None
    if (child := children.find(call.tx, session.id, thread)) is None or child.opened.quiet:
        raise NotFound(f"The session has no thread with the id {wire_id[:100]!r}.")
    return child


class _Agents:
    """A page of a thousand threads has few agents, and each is encoded once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], tuple[SessionAgent, msgspec.Raw]] = {}

    def of(self, opened: ThreadOpened) -> msgspec.Raw:
        known = self._known.get(key := (opened.agent.id, opened.role))
        if known is None or known[0] != opened.agent:
            known = self._known[key] = (
                opened.agent,
                msgspec.Raw(msgspec.json.encode(_agent(opened))),
            )
        return known[1]


def _render(
    session: Session, head: Head, child: Child | None, agents: _Agents | None = None
) -> Json:
    thread = child.opened.id if child else MAIN
    state = head.state.threads.get(thread)
    status = state.standing.status if state and len(head.state.threads) > 1 else head.status
    if child:
        closed_at = child.closed.at if child.closed else session.archived_at
        session = replace(session, created_at=child.opened.at, archived_at=closed_at)
        if state is None and (closed := child.closed):
            state = ThreadState(usage=closed.usage, active=Stopwatch(closed.active_seconds))
    assert state
    return {
        "type": "session_thread",
        "id": ids.thread_id(session.id, thread),
        "session_id": session.id,
        "parent_thread_id": child and ids.thread_id(session.id, child.opened.thread),
        "workflow_run_id": None,
        "agent": (agents or _Agents()).of(child.opened) if child else render_alone(session.agent),
        **render_progress(session, head, status, state.usage, state.active),
    }


def _agent(opened: ThreadOpened) -> Json:
    if opened.role == "advisor":
        return {"type": "advisor", "model": opened.agent.spec.model.id}
    agent = render_alone(opened.agent)
    if opened.agent.version is None:
        del agent["id"], agent["version"]
        agent["type"] = "inline"
    return agent
