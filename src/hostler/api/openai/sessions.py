"""/openai/v1/agents/sessions"""

from typing import Any, Literal
from urllib.parse import parse_qsl

from msgspec import Raw

from hostler.api.call import Call
from hostler.api.decoding import Body, refuse
from hostler.api.openai.agent_config import INLINE, AgentFields, parse_agent
from hostler.api.openai.inputs import first_inputs
from hostler.api.openai.objects import SESSION_STATUSES, render_session
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.openai.streams import stream_first_turn
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Conflict, Invalid, NotFound
from hostler.core.ids import new_id
from hostler.core.records import ToolCall
from hostler.core.specs import Session, SessionAgent
from hostler.runtime.cards import no_such_model
from hostler.store import heads, log
from hostler.store.heads import Head, SessionFilter
from hostler.store.paging import Window

SESSIONS = "/openai/v1/agents/sessions"
SESSION = SESSIONS + "/{id}"

router = Router()


class AccessPrograms(Body):
    cyber: str = "standard"


class PromptCacheOptions(Body):
    ttl: Literal["30m", "12h"] = "30m"


class SpendControl(Body):
    limit: int | None


class StreamOptions(Body):
    include_obfuscation: bool = False


class SessionCreate(Body):
    agent: AgentFields | None = None
    environment: Json | None = None
    input: str | list[Raw] | None = None
    events: list[Raw] | None = None
    metadata: dict[str, str] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    prompt_cache_options: PromptCacheOptions | None = None
    agent_id: str | None = None
    access_programs: AccessPrograms | None = None
    expires_after: Any = None
    review: Literal["none", "auto_review"] = "none"
    spend_control: SpendControl | None = None
    vault_ids: list[str] | None = None


class SessionQuery(CursorQuery, kw_only=True):
    agent_id: str | None = None


@router.post(SESSIONS, Permission.WRITE, 201)
async def create(call: Call, body: SessionCreate) -> Raw:
    created = await call.write(lambda: _create(call, body))
    if body.stream:
        await stream_first_turn(call, created)
    return created


def _create(call: Call, body: SessionCreate) -> Json:
    _refuse_unserved(body)
    if body.agent is None:
        raise Invalid(f"A session needs an agent. {INLINE}", param="agent")
    spec = parse_agent(body.agent)
    _require_no_sandbox(body.environment, body.agent.default_environment)
    inputs = first_inputs(body.input, body.events or ())
    if call.runtime.cards.connection(call.tx, spec.model.id) is None:
        raise NotFound(no_such_model(spec.model.id), param="agent.model", code="model_not_found")
    if body.prompt_cache_options:
        spec.echo["prompt_cache_options"] = {"ttl": body.prompt_cache_options.ttl}
    agent = SessionAgent(new_id("agent_"), None, spec)
    session, head = call.runtime.sessions.create(
        call.tx, agent, None, metadata=body.metadata, first_inputs=inputs
    )
    if body.stream:  # or else the next stream would replay this turn
        call.runtime.sessions.mark_seen(call.tx, session.id)
    return _render(call, session, head)


def _refuse_unserved(body: SessionCreate) -> None:
    refuse(body.agent_id, "agent_id", "saved agents", INLINE)
    refuse(body.expires_after, "expires_after", "session expiry")
    refuse(body.vault_ids, "vault_ids", "vaults")
    refuse(body.review != "none", "review", "automatic review", "Use review 'none'.")
    limit = body.spend_control and body.spend_control.limit
    refuse(limit is not None, "spend_control", "spending limits")
    refuse(
        body.access_programs and body.access_programs.cyber != "standard",
        "access_programs.cyber",
        "access programs, which exist only at OpenAI,",
        "Omit `access_programs`.",
    )
    if body.stream_options and not body.stream:
        raise Invalid("`stream_options` needs `stream: true`.", param="stream_options")


def _require_no_sandbox(environment: Json | None, default: Json | None) -> None:
    none = 'Pass `environment: {"type": "none"}`.'
    if (environment is None) == (default is None):
        problem = "A session needs one of `environment` and `agent.default_environment`."
        raise Invalid(f"{problem} {none}", param="environment")
    refuse(
        (environment or default) != {"type": "none"},
        "environment" if default is None else "agent.default_environment",
        "sandboxes",
        f"{none} For a sandbox, use the Managed Agents API under /v1.",
    )


@router.get(SESSIONS, Permission.READ)
def list_all(call: Call, query: SessionQuery) -> Json:
    keys = (key for key, _ in parse_qsl(call.scope["query_string"].decode("latin-1"), True))
    refuse(any(key.startswith("metadata[") for key in keys), "metadata", "a filter by metadata")
    window = Window(limit=query.limit, after=query.after, descending=query.order == "desc")
    only = SessionFilter(agent_id=query.agent_id, without_environment=True)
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


@router.delete(SESSION, Permission.WRITE)
def delete(call: Call) -> Json:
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
    require_describable(session)
    return session, head


def require_describable(session: Session) -> None:
    if session.environment is not None:
        raise NotFound(
            f"The session {session.id} has a sandbox, so this API cannot describe it. "
            "It is under /v1/oma/sessions."
        )


def _render(call: Call, session: Session, head: Head) -> Json:
    state = head.state
    waiting_on = state.standing.waiting_on if head.status == "waiting" else ()
    calls = (log.find(call.tx, session.id, call_id) for call_id in waiting_on)
    return render_session(
        session,
        SESSION_STATUSES[head.status],
        state.usage,
        state.updated_at or session.created_at,
        [one for one in calls if isinstance(one, ToolCall)],
    )
