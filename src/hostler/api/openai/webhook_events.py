"""This API's webhook events, which its SDKs read with `webhooks.unwrap`."""

from msgspec.structs import replace

from hostler.api.openai import environment_config, ids
from hostler.api.openai.objects import render_session
from hostler.api.openai.snapshot import Snapshot
from hostler.api.pages import Json
from hostler.core.specs import Session
from hostler.core.webhooks import Event
from hostler.store import collections, heads
from hostler.store.outbox import Format
from hostler.store.sql import Tx

_ACTION = "agent.session.action_required"
_ASYNC = "agent.session.async_action_requested"

# Each event type, and the topics that it tells of.
EVENT_TYPES: dict[str, tuple[str, ...]] = {
    "agent.environment.ready": ("sandbox.ready",),
    "agent.environment.failed": ("sandbox.failed",),
    "agent.environment.suspended": ("sandbox.suspended",),
    "agent.environment.expired": ("sandbox.expired",),
    "agent.session.created": ("session.created",),
    _ACTION: ("session.waiting", "session.needs_worker"),
    _ASYNC: ("call.async_requested",),
    "agent.session.in_progress": ("session.running",),
    "agent.session.idle": ("session.idle",),
    "agent.session.failed": ("session.failed",),
}


def _describe(tx: Tx, event: Event) -> Event | None:
    if not event.type.startswith("agent.session."):
        return event
    session = collections.sessions.get(tx, event.parent or event.subject)
    if event.type == _ASYNC:
        return replace(event, details=_request(*event.subject.split(":")))
    if event.type != _ACTION:
        return replace(event, details=_environment(session, event))
    shown = render_session(Snapshot.read(tx, session, heads.get(tx, session.id)))
    actions = shown["required_actions"]
    return replace(event, details=_action(actions[0]["type"])) if actions else None


def _environment(session: Session, event: Event) -> Json:
    shown = environment_config.render(session)
    details = {"environment_type": shown["type"], "environment_id": shown.get("id")}
    if event.type == "agent.session.created" and session.self_hosted:
        details["connect"] = {"remote_url": shown["remote_url"]}
    return details


def _action(kind: str) -> Json:
    return {"required_action": {"type": kind}}


def _request(turn: str, call: str) -> Json:
    address = {"turn_id": f"turn_{turn}", "call_id": ids.call_id(call)}
    return {"requested_action": {"type": "function_call", **address}}


def _sample(event: Event) -> Json:
    if event.type.startswith("agent.environment."):
        return {"id": "env_sample"}
    if not event.type.startswith("agent.session."):
        return {"id": event.subject}
    special = {_ACTION: _action("function_call"), _ASYNC: _request("sample", "sample")}
    usual = {"environment_type": "none", "environment_id": None}
    return {"id": "sesn_sample"} | special.get(event.type, usual)


def _render(tenant: str, event: Event) -> Json:
    data = _sample(event) if event.sample else {"id": event.parent or event.subject} | event.details
    return {
        "object": "event",
        "id": event.id,
        "type": event.type,
        "created_at": int(event.at.timestamp()),
        "data": data,
    }


FORMAT = Format(EVENT_TYPES, _render, _describe)
