"""A session's `environment`, and an agent's `default_environment`."""

from hostler.api.decoding import refuse
from hostler.api.openai.draft import Draft
from hostler.api.openai.snapshot import Snapshot
from hostler.api.pages import Json
from hostler.core.errors import Invalid
from hostler.core.specs import AgentSpec, Environment, Session
from hostler.store.heads import SessionFilter

_NONE: Json = {"type": "none"}
_HOSTED: Json = {"type": "openai_hosted"}


def apply_default(draft: Draft, given: Json | None) -> None:
    """To a saved agent. A null removes it."""
    refuse(given not in (None, _NONE, _HOSTED), "default_environment", "sandboxes")
    draft.hint("default_environment", given)


def render_default(spec: AgentSpec) -> Json | None:
    return spec.echo.get("default_environment")


def for_session(draft: Draft, given: Json | None, param: str) -> Environment | None:
    """`given` is `environment` or `agent.default_environment`, as `param` says."""
    chosen = render_default(draft.spec) if given is None else given
    if chosen is None:
        raise Invalid(
            "The agent has no default environment, so pass `environment`.", param="environment"
        )
    if chosen == _NONE:
        return None
    refuse(chosen != _HOSTED, param, "other sandboxes than a plain one")
    return Environment(id=environment_id(draft.session_id or ""), name="inline", tracked=True)


def environment_id(session_id: str) -> str:
    return "env_" + session_id.removeprefix("sesn_")


def render(snapshot: Snapshot) -> Json:
    if snapshot.session.environment is None:
        return _NONE
    return _HOSTED | {
        "id": environment_id(snapshot.session.id),
        "capability_directories": [],
        "files": [],
        "network": {"access": "enabled", "allowed_domains": []},
        "packages": {"npm": [], "python": [], "system": []},
        "plugins": [],
        "skills": [],
        "container_size": None,
        "desktop": {"enabled": False},
    }


def is_describable(session: Session) -> bool:
    """Whether this API's types can describe the session. `describable` says so in a list."""
    return session.environment is None or session.environment.tracked


def describable() -> SessionFilter:
    return SessionFilter()
