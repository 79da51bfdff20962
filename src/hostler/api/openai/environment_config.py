"""A session's `environment`, and an agent's `default_environment`."""

from hostler.api.decoding import refuse
from hostler.api.openai.draft import Draft
from hostler.api.openai.snapshot import Snapshot
from hostler.api.pages import Json
from hostler.core.errors import Invalid
from hostler.core.specs import AgentSpec, Environment, Session
from hostler.store.heads import SessionFilter

_NONE = {"type": "none"}


def apply_default(draft: Draft, given: Json | None) -> None:
    """To a saved agent. A null removes it."""
    refuse(given not in (None, _NONE), "default_environment", "sandboxes")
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
    refuse(chosen != _NONE, param, "sandboxes")
    return None


def render(snapshot: Snapshot) -> Json:
    return _NONE


def is_describable(session: Session) -> bool:
    """Whether this API's types can describe the session. `describable` says so in a list."""
    return session.environment is None


def describable() -> SessionFilter:
    return SessionFilter(without_environment=True)
