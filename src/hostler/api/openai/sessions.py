"""/openai/v1/agents/sessions"""

from msgspec import UNSET, Raw
from msgspec.json import encode
from msgspec.structs import replace

from hostler.api.call import Call
from hostler.api.openai import spend
from hostler.api.openai.creation import SessionCreate, chosen_agent, create_session
from hostler.api.openai.objects import render_session
from hostler.api.openai.pages import CursorQuery, metadata_filter, page
from hostler.api.openai.snapshot import Snapshot
from hostler.api.openai.startup import require_servers
from hostler.api.openai.streams import stream_first_turn
from hostler.api.openai.updates import SessionUpdate, update_session
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Conflict, Invalid
from hostler.core.specs import ModelChoice, Session
from hostler.runtime import budgets
from hostler.store import heads, idempotency
from hostler.store.heads import Head, SessionFilter
from hostler.store.paging import Window

SESSIONS = "/openai/v1/agents/sessions"
SESSION = SESSIONS + "/{id}"


router = Router()


class SessionQuery(CursorQuery, kw_only=True):
    agent_id: str | None = None


@router.post(SESSIONS, Permission.WRITE, 201)
async def create(call: Call, body: SessionCreate) -> Raw:
    if spend.sets_limit(body.spend_control):
        await spend.require_prices(call, await call.read(lambda: chosen_agent(call.tx, body)))
    created = await call.write(lambda: _create(call, body))
    await require_servers(call, created)
    if body.stream:
        await stream_first_turn(call, created)
    return created


def _create(call: Call, body: SessionCreate) -> Json:
    self_hosted = (body.environment or {}).get("type") == "self_hosted"
    origin = call.origin() if self_hosted else None
    session, head = create_session(call.runtime, call.tx, body, origin)
    if body.stream:  # or else the next stream would replay this turn
        call.runtime.sessions.mark_seen(call.tx, session.id)
    return _render(call, session, head)


@router.get(SESSIONS, Permission.READ)
def list_all(call: Call, query: SessionQuery) -> Json:
    metadata = metadata_filter(call)
    window = Window(limit=query.limit, after=query.after, descending=query.order == "desc")
    only = SessionFilter(agent_id=query.agent_id, metadata=metadata)
    rows, more = heads.page(call.tx, window, only)
    return page(query, (_render(call, *row) for row in rows), more)


@router.get(SESSION, Permission.READ)
async def retrieve(call: Call) -> Json:
    def read() -> tuple[Json, Head]:
        session, head = session_of(call)
        return _render(call, session, head), head

    answer, head = await call.read(read)
    if head.status == "idle" and head.seq and not head.streamed:
        # The SDK's `sessions.stream` looks for `idle`, opens a stream and takes the first turn on
        # it for its own. So a turn that was seen to be over must not be replayed to a first stream.
        await call.runtime.sessions.try_to_mark_seen(call.caller.tenant, answer["id"])
    return answer


@router.post(SESSION, Permission.WRITE)
async def update(call: Call, body: SessionUpdate) -> Raw:
    model = body.agent and body.agent.model
    if (sets_limit := spend.sets_limit(body.spend_control)) or model:
        session, _ = await call.read(lambda: session_of(call))
        if sets_limit or (session.budget_usd and body.spend_control is UNSET):
            spec = session.agent.spec
            spec = replace(spec, model=ModelChoice(model)) if model else spec
            graders = await call.read(lambda: budgets.open_graders(call.tx, session.id))
            await spend.require_prices(call, replace(session.agent, spec=spec), graders)
    return await call.write(lambda: _update(call, body))


def _update(call: Call, body: SessionUpdate) -> Json:
    return _render(call, *update_session(call.runtime, call.tx, open_session(call)[0], body))


@router.delete(SESSION, Permission.WRITE)
def delete(call: Call) -> Raw:
    """A repeat gets the first answer, kept under a key that no header can hold."""
    key = f"deleted\n{call.path['id']}"
    return Raw(idempotency.once(call.tx, call.runtime.box, key, b"", lambda: encode(_delete(call))))


def _delete(call: Call) -> Json:
    session, _ = session_of(call)
    try:
        call.runtime.sessions.delete(call.tx, session.id)
    except Invalid as error:
        if error.code == "session_running":
            raise Conflict("The session is running. Cancel its turn, or wait for it.") from None
        raise
    return {"object": "agent.session.deleted", "id": session.id, "deleted": True}


def session_of(call: Call, lock: bool = False) -> tuple[Session, Head]:
    session, head = call.runtime.sessions.get(call.tx, call.path["id"], lock=lock)
    return session, head


def open_session(call: Call) -> tuple[Session, Head]:
    """Locked, and still able to change."""
    session, head = session_of(call, lock=True)
    if session.archived_at:
        raise Conflict(f"The session {session.id} has expired or was archived. Start a new one.")
    return session, head


def _render(call: Call, session: Session, head: Head) -> Json:
    return render_session(Snapshot.read(call.tx, session, head))
