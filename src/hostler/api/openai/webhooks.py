"""/openai/v1/webhook_endpoints and /openai/v1/webhook_event_types"""

from datetime import timedelta
from functools import partial
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Raw, UnsetType
from msgspec.structs import replace

from hostler.api.call import Call
from hostler.api.decoding import Body, refuse
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.openai.webhook_events import EVENT_TYPES, FORMAT
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.core.ids import new_id
from hostler.core.webhooks import Webhook
from hostler.runtime.webhooks import endpoints
from hostler.store import webhooks as stored
from hostler.store.paging import sift

ENDPOINTS = "/openai/v1/webhook_endpoints"
ENDPOINT = ENDPOINTS + "/{id}"

Name = Annotated[str, Meta(min_length=1, max_length=256)]
EventTypes = Annotated[list[str], Meta(max_length=100)]

router = Router()


class NewEndpoint(Body):
    name: Name
    url: str
    event_types: EventTypes


class EndpointChanges(Body):
    name: Name | UnsetType = UNSET
    url: str | UnsetType = UNSET
    event_types: EventTypes | UnsetType = UNSET

    def apply(self, old: Webhook) -> Webhook:
        """This API cannot enable an endpoint, so any update does, unless an admin disabled it."""
        new = replace(old, url=self.url or old.url, description=self.name or old.description)
        if self.event_types is not UNSET:
            new.subscriptions = _subscriptions(self.event_types)
        if old.disabled and old.disabled.reason != "manual":
            new.disabled = None
        return new


class Rotation(Body):
    keep_old_secret_active_for_24_hours: bool = False


class Sample(Body):
    event_type: str


@router.get("/openai/v1/webhook_event_types", Permission.READ)
async def event_types(call: Call) -> Json:
    return {"object": "list", "data": list(EVENT_TYPES)}


@router.post(ENDPOINTS, Permission.ADMIN)
async def create(call: Call, body: NewEndpoint) -> Raw:
    webhook = Webhook(
        id=new_id("whk_"),
        url=body.url,
        format="openai",
        subscriptions=_subscriptions(body.event_types),
        description=body.name,
    )

    def add() -> Json:
        secret = endpoints.create(call.runtime, call.tx, webhook)
        return _render(webhook) | {"signing_secret": secret}

    await endpoints.check_address(call.runtime, call.caller.tenant, body.url)
    return await call.write(add)


@router.get(ENDPOINTS, Permission.ADMIN)
def list_all(call: Call, query: CursorQuery) -> Json:
    fetch = partial(stored.webhooks.page, call.tx)
    found, more = sift(fetch, query.window(), lambda one: one.format == "openai")
    return page(query, map(_render, found), more)


@router.get(ENDPOINT, Permission.ADMIN)
def retrieve(call: Call) -> Json:
    return _render(_ours(call))


@router.post(ENDPOINT, Permission.ADMIN)
async def update(call: Call, body: EndpointChanges) -> Raw:
    if body.url is not UNSET:
        await endpoints.check_address(call.runtime, call.caller.tenant, body.url)
    return await call.write(lambda: _render(endpoints.update(call.tx, _ours(call).id, body.apply)))


@router.delete(ENDPOINT, Permission.ADMIN)
def delete(call: Call) -> Json:
    stored.delete(call.tx, _ours(call).id)
    return {"object": "webhook_endpoint.deleted", "id": call.path["id"], "deleted": True}


@router.post(ENDPOINT + "/rotate_secret", Permission.ADMIN)
def rotate_secret(call: Call, body: Rotation) -> Json:
    overlap = timedelta(hours=24 if body.keep_old_secret_active_for_24_hours else 0)
    secret = endpoints.rotate(call.runtime, call.tx, _ours(call).id, overlap)
    return retrieve(call) | {"signing_secret": secret}


@router.post(ENDPOINT + "/test", Permission.ADMIN)
async def test(call: Call, body: Sample) -> Json:
    kind = _known(body.event_type, "event_type")
    queued = await call.write(lambda: endpoints.send_test(call.tx, _ours(call).id, kind).id)
    delivery_id = msgspec.json.decode(queued)
    attempt = await endpoints.first_attempt(call.runtime, call.caller.tenant, delivery_id)
    if attempt.status_code is None:
        raise Invalid(f"The sample did not reach the endpoint. {attempt.error}")
    return {
        "object": "webhook_endpoint.test",
        "webhook_endpoint_id": call.path["id"],
        "event_type": kind,
        "status_code": attempt.status_code,
        "success": True,
    }


def _ours(call: Call) -> Webhook:
    if (webhook := stored.webhooks.get(call.tx, call.path["id"])).format != "openai":
        raise stored.webhooks.missing(webhook.id)
    return webhook


def _subscriptions(kinds: list[str]) -> dict[str, list[str]]:
    known = {_known(kind, f"event_types[{n}]") for n, kind in enumerate(kinds)}
    return FORMAT.subscriptions(sorted(known))


def _known(kind: str, param: str) -> str:
    instead = f"It sends only the events of agents: {', '.join(EVENT_TYPES)}."
    refuse(kind not in EVENT_TYPES, param, f"the webhook event {kind[:100]!r}", instead)
    return kind


def _render(webhook: Webhook) -> Json:
    return {
        "object": "webhook_endpoint",
        "id": webhook.id,
        "name": webhook.description or "",
        "url": webhook.url,
        "event_types": webhook.event_types,
        "signing_secret_hint": webhook.secret_ending and f"whsec_...{webhook.secret_ending}",
        "created_at": int(webhook.created_at.timestamp()),
        "updated_at": int(webhook.updated_at.timestamp()),
    }
