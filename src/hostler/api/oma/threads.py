"""/v1/oma/sessions/{id}/threads"""

import re
from itertools import islice
from typing import Annotated

from msgspec import Meta

from hostler.api.call import Call
from hostler.api.pages import Json, ListQuery
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import NotFound
from hostler.core.ids import now
from hostler.core.records import MAIN, ThreadOpened
from hostler.core.specs import Session
from hostler.core.state import SessionState, Stopwatch, ThreadState
from hostler.runtime import children
from hostler.runtime.children import Child
from hostler.store import log

router = Router()
_SEQ = re.compile(r"([0-9]{1,15})")


class ThreadQuery(ListQuery, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000


@router.get("/v1/oma/sessions/{id}/threads", Permission.READ)
def list_all(call: Call, query: ThreadQuery) -> Json:
    session, head = call.runtime.sessions.get(call.tx, call.path["id"])
    after = int(cursor[0]) if (cursor := query.cursor(_SEQ)) else -1
    later = children.every(call.tx, session.id, head, after)
    rest = [*([] if cursor else [None]), *islice(later, query.limit + 1)]
    page, following = rest[: query.limit], rest[query.limit : query.limit + 1]
    return {
        "data": [_render(session, head.state, child) for child in page],
        "next_page": next((str(one.opened.seq - 1) for one in following if one), None),
    }


def require_thread(call: Call, thread: str | None) -> None:
    """A closed thread still has its records."""
    if thread is None or thread == MAIN:
        return
    if not isinstance(log.find(call.tx, call.path["id"], thread, hidden=True), ThreadOpened):
        raise NotFound(f"The session has no thread with the id {thread[:100]!r}.")


def open_children(state: SessionState) -> list[Json]:
    return [
        {"id": id, "name": thread.birth.name, **_standing(thread)}
        for id, thread in state.threads.items()
        if thread.birth
    ]


def _standing(thread: ThreadState) -> Json:
    standing = thread.standing
    status = "delegating" if thread.parked else standing.status
    reason = standing.reason if status == "idle" else None
    return {"status": status, "reason": reason, "waiting_on": standing.waiting_on}


def _render(session: Session, state: SessionState, child: Child | None) -> Json:
    id, agent = (child.opened.id, child.opened.agent) if child else (MAIN, session.agent)
    thread, closed = state.threads.get(id), child.closed if child else None
    if thread is None:
        assert closed
        thread = ThreadState(usage=closed.usage, active=Stopwatch(closed.active_seconds))
    return {
        "type": "thread",
        "id": id,
        "parent": child and child.opened.thread,
        "role": child.opened.role if child else "main",
        "name": agent.spec.name,
        "model": agent.spec.model.id,
        "step": next((step.id for step in state.threads[MAIN].plan if step.thread == id), None),
        **_standing(thread),
        **({"status": "closed", "reason": None} if closed else {}),
        "created_at": child.opened.at if child else session.created_at,
        "usage": thread.usage,
        "active_seconds": round(thread.active.read(now()), 3),
    }
