"""The two event streams: a new session's first turn, and a session from now on."""

from collections.abc import Iterable

import msgspec

from hostler.api.call import Call, frame
from hostler.api.openai.event_view import EventView
from hostler.api.openai.history import History
from hostler.api.openai.snapshot import Snapshot
from hostler.api.openai.stream_piece import event
from hostler.api.pages import Json
from hostler.core.specs import Session
from hostler.runtime.feed import Item, Subscription
from hostler.store.heads import Head

_RESTS = {f"agent.session.{name}" for name in ("idle", "budget_reached", "failed", "expired")}


async def stream_first_turn(call: Call, created: msgspec.Raw) -> None:
    """From the log's start, so a request that is sent again gets the same turn."""
    session_id = msgspec.json.decode(created)["id"]
    watch = call.runtime.sessions.watch(call.caller.tenant, session_id, after=0, deltas=True)
    async with watch as (session, head, subscription):
        view = EventView(await call.read(lambda: Snapshot.read(call.tx, session, head)))
        over = False

        def render(batch: list[Item]) -> bytes:
            nonlocal over
            events: list[Json] = []
            for item in batch:
                if not over:
                    events += (fresh := view.events(item))
                    over = any(one["type"] in _RESTS for one in fresh)
            if over:
                subscription.end("finished")
            return _frames(events)

        opening = _frames(
            [event("agent.session.created", session=created), *view.environment.so_far()]
        )
        if over := bool(view.snapshot.error):
            subscription.end("finished")
        await call.stream(subscription, render, status=201, opening=opening)


async def stream_session(
    call: Call, session: Session, head: Head, subscription: Subscription
) -> None:
    def catch_up() -> EventView:
        so_far = History(call.tx, session, head).turn_so_far(subscription.cursor)
        return EventView(Snapshot.read(call.tx, session, head), so_far)

    def render(batch: list[Item]) -> bytes:
        frames = _frames(one for item in batch for one in view.events(item))
        if view.snapshot.error:
            subscription.end("finished")
        return frames

    has_past = head.seq or head.inputs
    view = await call.read(catch_up) if has_past else EventView(Snapshot.of(session, head, []))
    failed = view.snapshot.error
    opening = _frames(view.environment.so_far()) if failed or not head.streamed else b""
    if failed:
        subscription.end("finished")
    await call.stream(subscription, render, opening=opening)


def _frames(events: Iterable[Json]) -> bytes:
    return b"".join([frame(one["type"], one) for one in events])
