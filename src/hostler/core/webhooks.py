"""Webhooks, in no API's dialect.

A topic is a kind of thing and what happened to it, such as `agent.archived`. Each API has its own
event types for the topics, and its own body.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from hostler.core import records as r
from hostler.core.setups import sandbox_id
from hostler.core.specs import Resource

TEST = "webhook.test"

DeliveryStatus = Literal["pending", "delivered", "failed"]


class Event(Struct, frozen=True):
    """`subject` is an id. `parent` is that of a thread's session, or of a credential's vault."""

    id: str
    type: str
    at: datetime
    subject: str
    parent: str | None = None
    details: dict[str, Any] = {}  # what else its format tells, as it stood then
    sample: bool = False  # it tests the endpoint, in one attempt


class Disabled(Struct):
    reason: Literal["manual", "failing", "redirect", "gone", "private_address"]
    message: str
    at: datetime


class Webhook(Resource):
    """An endpoint. `subscriptions` has, by topic, the event types of its `format` that it gets."""

    url: str
    format: str
    subscriptions: dict[str, list[str]]
    description: str | None = None
    disabled: Disabled | None = None
    failures: int = 0  # attempts in a row
    failing_since: datetime | None = None
    secret_ending: str | None = None  # to tell which secret is in use

    @property
    def event_types(self) -> list[str]:
        return sorted({kind for each in self.subscriptions.values() for kind in each})


class Attempt(Struct):
    at: datetime
    duration_ms: int
    status_code: int | None
    error: str | None  # None if it was delivered


class Delivery(Resource):
    """One event for one endpoint."""

    webhook_id: str
    event: Event
    due_at: datetime | None
    status: DeliveryStatus = "pending"
    tries: int = 0  # since it was made or replayed
    attempts: list[Attempt] = []


def topics_of(session_id: str, record: r.Record) -> Iterator[tuple[str, str, str | None]]:
    """What a record announces: each topic, with its subject and parent."""
    if record.quiet:
        return
    if isinstance(record, r.ThreadOpened):
        yield "thread.created", record.id, session_id
    elif isinstance(record, r.ThreadClosed):
        yield "thread.archived", record.thread, session_id
    elif isinstance(record, r.StatusChanged):
        if record.thread != r.MAIN:
            yield f"thread.{record.standing.status}", record.thread, session_id
        if record.session and record.session.needs_worker:
            yield "session.needs_worker", session_id, None
        elif whole := record.session:
            paused = whole.over_budget and not whole.waiting_on
            yield f"session.{'budget_reached' if paused else whole.status}", session_id, None
    elif isinstance(record, r.SandboxChanged):
        if record.status == "suspended":
            yield "sandbox.suspended", sandbox_id(session_id), None
        elif record.status == "failed":
            yield "session.failed", session_id, None
    elif isinstance(record, r.ToolCall) and record.is_async:
        yield "call.async_requested", f"{record.turn}:{record.id}", session_id
    elif isinstance(record, r.EvaluationEnded):
        yield "outcome.evaluated", session_id, None
