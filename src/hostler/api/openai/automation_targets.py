"""An automation's `target`. A new session's is kept as the request that makes one."""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from hostler.api.decoding import Body, decode_body
from hostler.api.openai import environment_fields as fields
from hostler.api.openai import environment_view as view
from hostler.api.openai.agent_config import render_config
from hostler.api.openai.content import render_content
from hostler.api.openai.creation import SessionCreate, create_session
from hostler.api.openai.environment_config import Hosted
from hostler.api.openai.fields import parse, variant
from hostler.api.openai.seeding import Message, user_message
from hostler.api.openai.templates import saved_template
from hostler.api.pages import Json
from hostler.core.deployments import Deployment, ExistingSession, NewSession
from hostler.core.errors import Invalid, NotFound
from hostler.core.records import Input, UserMessage
from hostler.runtime.services import Runtime
from hostler.store.sql import Tx

DIALECT = "openai"

_INHERITED: Json = dict.fromkeys(
    (
        *("capability_directories", "container_size", "desktop", "environment_id"),
        *("environment_template_id", "files", "network", "packages", "plugins", "skills"),
    )
)


class New(Body):
    type: str
    environment: Json
    input: Annotated[list[Message], Meta(min_length=1, max_length=50)]
    agent: Json | None = None
    agent_id: str | None = None
    metadata: dict[str, str] | None = None
    vault_ids: list[str] | None = None


class Existing(Body):
    type: str
    session_id: str
    instructions: str


def read(runtime: Runtime, tx: Tx, raw: Raw, old: Deployment) -> NewSession | ExistingSession:
    if old.agent_id:
        problem = "This is a deployment, which pins its agent's version."
        raise Invalid(f"{problem} Change what it runs at /v1/deployments.", param="target")
    match variant(raw, "target"):
        case "new_session":
            given = parse(raw, New, "target")
            with fields.under("target"):
                return _new(runtime, tx, given, repeats=old.once is None)
        case "existing_session":
            existing = parse(raw, Existing, "target")
            with fields.under("target.session_id"):
                runtime.sessions.get(tx, existing.session_id)
            return ExistingSession(existing.session_id, existing.instructions)
    raise Invalid("A target's type is new_session or existing_session.", param="target.type")


def start(runtime: Runtime, tx: Tx, automation: Deployment, request: str) -> str:
    body = decode_body(request.encode(), SessionCreate)
    return create_session(runtime, tx, body, title=automation.name, deployment_id=automation.id)[
        0
    ].id


def is_describable(tx: Tx, one: Deployment) -> bool:
    """One without a target is, if it gives a session only a template, vaults and messages."""
    if one.target:
        return True
    plain = all(isinstance(each, UserMessage) and not each.outcome for each in one.inputs)
    try:
        saved_template(tx, one.environment_id)
    except NotFound:
        return False
    return plain and not one.resources and one.budget_usd is None


def render(one: Deployment) -> Json:
    if isinstance(target := one.target, NewSession):
        return target.shown
    if target:
        session = {"session_id": target.session_id, "instructions": target.instructions}
        return {"type": "existing_session", **session}
    template = {"type": "openai_hosted", "environment_template_id": one.environment_id}
    return {
        "type": "new_session",
        "agent": None,
        "agent_id": one.agent_id,
        "environment": _INHERITED | template,
        "input": _messages(one.inputs),
        "metadata": {},
        "vault_ids": one.vault_ids,
    }


def _new(runtime: Runtime, tx: Tx, given: New, repeats: bool) -> NewSession:
    if (given.agent is None) == (given.agent_id is None):
        raise Invalid("Give exactly one of `agent` and `agent_id`.", param="agent")
    if repeats and given.environment.get("environment_id"):
        problem = "A prewarmed environment serves one session, so a schedule needs a template."
        raise Invalid(problem, param="environment.environment_id")
    asked = {k: v for k, v in msgspec.structs.asdict(given).items() if k != "type"}
    request = msgspec.json.encode(asked)
    with tx.attempt(keep=False):  # a session resolves the defaults and drops the secrets
        session, _ = create_session(runtime, tx, decode_body(request, SessionCreate))
        environment = _environment(runtime, tx, session.id, given.environment)
    agent = render_config(session.agent.spec, saved=False)
    del agent["name"]
    shown = {
        "type": "new_session",
        "agent": None if given.agent_id else agent,
        "agent_id": given.agent_id,
        "environment": environment,
        "input": _messages([user_message(one, "input") for one in given.input]),
        "metadata": given.metadata or {},
        "vault_ids": given.vault_ids or [],
    }
    as_stored = msgspec.json.decode(msgspec.json.encode(shown))
    return NewSession(DIALECT, as_stored, request.decode())


def _environment(runtime: Runtime, tx: Tx, owner: str, given: Json) -> Json:
    """What was given, and a null for what is inherited."""
    if given["type"] == "none":
        return given
    if given["type"] == "self_hosted":
        return given | {"capability_directories": [], "environment_id": None}
    hosted = parse(Raw(msgspec.json.encode(given)), Hosted, "environment")
    change = fields.read(runtime, tx, owner, hosted)
    return _INHERITED | {
        "type": "openai_hosted",
        "capability_directories": change.skill_folders,
        "container_size": hosted.container_size,
        "desktop": hosted.desktop,
        "environment_id": hosted.environment_id,
        "environment_template_id": hosted.environment_template_id,
        "files": change.files and [*map(view.wanted_file, change.files)],
        "network": change.network and view.network(change.network),
        "packages": None if change.packages is None else view.packages(change.packages),
        "plugins": hosted.plugins,
        "skills": change.skills and [*map(view.wanted_skill, change.skills)],
    }


def _messages(inputs: list[Input]) -> list[Json]:
    return [
        {"type": "message", "role": "user", "content": render_content(one.content)}
        for one in inputs
        if isinstance(one, UserMessage)
    ]
