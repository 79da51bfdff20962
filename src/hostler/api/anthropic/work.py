"""/v1/environments/{id}/work"""

import base64
from datetime import datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from hostler.api.anthropic.fields import MetadataPatch, patched
from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid, PreconditionFailed
from hostler.core.work import LeaseSeconds, WorkItem
from hostler.runtime.work import keys
from hostler.runtime.work.queue import WorkQueue
from hostler.runtime.work.rules import self_hosted
from hostler.store import work

router = Router()

WORK = "/v1/environments/{id}/work"
ITEM = WORK + "/{work_id}"
MAX_WORKER_ID = 256


class PollQuery(Struct):
    block_ms: Annotated[int, Meta(ge=1, le=999)] | None = None
    reclaim_older_than_ms: Annotated[int, Meta(ge=0, le=10**10)] = 5000


class HeartbeatQuery(Struct):
    desired_ttl_seconds: LeaseSeconds | None = None
    expected_last_heartbeat: str | None = None


class Stop(Body):
    force: bool = False


class Update(Body):
    metadata: MetadataPatch


@router.get(WORK, Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    environment = self_hosted(call.tx, call.path["id"])
    items, more = work.page(call.tx, work.items, environment.id, query.window())
    return page(query, [_render(item) for item in items], more)


@router.get(WORK + "/poll", Permission.WRITE)
async def poll(call: Call, query: PollQuery) -> None:
    """No work is the JSON `null`: the SDKs take an empty answer for an item."""
    if len((worker_id := call.header(b"anthropic-worker-id")) or "") > MAX_WORKER_ID:
        raise Invalid(f"An Anthropic-Worker-ID has at most {MAX_WORKER_ID} characters.")
    seconds = (query.block_ms or 0) / 1000
    reclaim = timedelta(milliseconds=query.reclaim_older_than_ms)
    answer = None
    if found := await queue_of(call).poll(
        call.caller, call.path["id"], worker_id, seconds, reclaim
    ):
        secret = base64.urlsafe_b64encode(msgspec.json.encode({"sessions_token": found[1]}))
        answer = _render(found[0]) | {"secret": secret.decode()}
    await call.answer(200, msgspec.json.encode(answer), headers=((b"cache-control", b"no-store"),))


@router.get(WORK + "/stats", Permission.READ)
def stats(call: Call) -> Json:
    found = queue_of(call).stats(call.tx, call.path["id"])
    return {
        "type": "work_queue_stats",
        "depth": found.waiting,
        "pending": found.offered,
        "oldest_queued_at": found.oldest,
        "workers_polling": found.workers,
    }


@router.get(ITEM, Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(item_of(call, lock=False))


@router.post(ITEM, Permission.WRITE)
def update(call: Call, body: Update) -> Json:
    metadata = patched((item := item_of(call)).metadata, body.metadata)
    return _render(queue_of(call).set_metadata(call.tx, item, metadata))


@router.post(ITEM + "/ack", Permission.WRITE)
def ack(call: Call) -> Json:
    return _render(queue_of(call).acknowledge(call.tx, item_of(call)))


@router.post(ITEM + "/heartbeat", Permission.WRITE)
def heartbeat(call: Call, query: HeartbeatQuery) -> Json:
    item, queue = item_of(call), queue_of(call)
    last, ending = _time(item.delivery.heartbeat_at), item.delivery.state in ("stopping", "stopped")
    expected = query.expected_last_heartbeat in (None, last or "NO_HEARTBEAT")
    if keys.is_superseded(item, call.caller) or not (expected or ending):
        raise PreconditionFailed(
            "This is not the work item's last heartbeat, so another worker may hold its lease.",
            code="heartbeat_precondition_failed",
            details={"current_state": _lease(queue, item, extended=False)},
        )
    queue.heartbeat(call.tx, item, query.desired_ttl_seconds)
    lease = _lease(queue, item, extended=not ending)
    return lease | {"type": "work_heartbeat", "last_heartbeat": lease["last_heartbeat"] or ""}


@router.post(ITEM + "/stop", Permission.WRITE)
def stop(call: Call, body: Stop) -> Json:
    if not keys.is_superseded(item := item_of(call), call.caller):
        item = queue_of(call).stop(call.tx, item, force=body.force)
    return _render(item)


def queue_of(call: Call) -> WorkQueue:
    return call.runtime.lazy.get(WorkQueue)


def item_of(call: Call, lock: bool = True) -> WorkItem:
    return queue_of(call).get(call.tx, call.path["id"], call.path["work_id"], lock=lock)


def _time(at: datetime | None) -> str | None:
    return at.isoformat().replace("+00:00", "Z") if at else None


def _lease(queue: WorkQueue, item: WorkItem, *, extended: bool) -> Json:
    return {
        "state": item.delivery.state,
        "last_heartbeat": _time(item.delivery.heartbeat_at),
        "lease_extended": extended,
        "ttl_seconds": queue.lease_seconds(item),
    }


def _render(item: WorkItem) -> Json:
    delivery = item.delivery
    return {
        "type": "work",
        "id": item.id,
        "environment_id": item.environment_id,
        "data": {"type": "session", "id": item.id},
        "state": delivery.state,
        "metadata": item.metadata,
        "secret": None,
        "created_at": item.created_at,
        "acknowledged_at": delivery.acknowledged_at,
        "started_at": delivery.started_at,
        "latest_heartbeat_at": _time(delivery.heartbeat_at),
        "stop_requested_at": delivery.stop_requested_at,
        "stopped_at": delivery.stopped_at,
    }
