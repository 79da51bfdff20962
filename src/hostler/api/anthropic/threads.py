"""/v1/sessions/{id}/threads. A session has one thread, its primary."""

from msgspec import Struct

from hostler.api.anthropic import events, ids
from hostler.api.anthropic.agent_config import render_config
from hostler.api.anthropic.sessions import WireStatus, render_progress, session_of
from hostler.api.call import Call
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.core.records import MAIN

router = Router()


class ThreadQuery(Struct):
    statuses: list[WireStatus] = []


@router.get("/v1/sessions/{id}/threads", Permission.READ)
def list_all(call: Call, query: ThreadQuery) -> Json:
    primary = _render(call, MAIN)
    wanted = not query.statuses or primary["status"] in query.statuses
    return {"data": [primary] if wanted else [], "next_page": None}


@router.get("/v1/sessions/{id}/threads/{thread}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(call, _thread(call))


@router.post("/v1/sessions/{id}/threads/{thread}/archive", Permission.WRITE)
def archive(call: Call) -> None:
    session_of(call)
    _thread(call)
    raise Invalid("The primary thread cannot be archived by itself. Archive the session.")


@router.get("/v1/sessions/{id}/threads/{thread}/events", Permission.READ)
def list_events(call: Call, query: events.EventQuery) -> Json:
    return events.list_thread(call, query, _thread(call))


@router.get("/v1/sessions/{id}/threads/{thread}/stream", Permission.READ)
async def stream(call: Call, query: events.StreamQuery) -> None:
    await events.stream_thread(call, query, _thread(call))


def _thread(call: Call) -> str:
    return ids.thread_of(call.path["id"], call.path["thread"])


def _render(call: Call, thread: str) -> Json:
    session, head = session_of(call)
    state = head.state.threads[thread]
    agent = render_config(session.agent)
    del agent["multiagent"]
    return {
        "type": "session_thread",
        "id": ids.thread_id(session.id, thread),
        "session_id": session.id,
        "parent_thread_id": None,
        "workflow_run_id": None,
        "agent": agent,
        **render_progress(session, head, head.status, state.usage, state.active),
    }
