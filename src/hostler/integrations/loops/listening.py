"""Fetching events, for a server that has no public address."""

import asyncio
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import cast

from hostler.core.errors import NotFound, Unavailable
from hostler.integrations import intake, stored
from hostler.integrations.base import Listens, Polls
from hostler.integrations.events import Event
from hostler.integrations.failures import Busy
from hostler.integrations.live import Live, Lives
from hostler.integrations.loops.retrying import explain
from hostler.integrations.specs import Connection
from hostler.runtime.services import Runtime
from hostler.store.sql import Tx

SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 120
STEADY_SECONDS = 30  # a socket that lasts as long has worked


async def keep_fetching(runtime: Runtime, tenant: str, connection_id: str) -> None:
    """By polling or over a socket, until cancelled. What goes wrong is the connection's problem."""
    pause = SHORTEST_PAUSE
    while True:
        started, problem, wait = monotonic(), None, 0.0
        try:
            live = await runtime.lazy.get(Lives).get(connection_id, tenant)
            if live.connection.intake == "polling":
                await _poll(runtime, live)
                pause, wait = SHORTEST_PAUSE, live.connection.poll_seconds
            else:
                await _listen(runtime, live)
        except NotFound:
            return
        except Exception as error:
            problem = explain(error)
            wait = (error.seconds or 0) if isinstance(error, Busy) else 0
        if monotonic() - started > STEADY_SECONDS:
            pause = SHORTEST_PAUSE
        if problem:
            await _report(runtime, tenant, connection_id, problem)
        await asyncio.sleep(wait or pause)
        pause = min(pause * 2, LONGEST_PAUSE)


async def _listen(runtime: Runtime, live: Live) -> None:
    async def recover() -> None:
        await asyncio.sleep(STEADY_SECONDS)
        await _report(runtime, live.tenant, live.connection.id, None)

    recovering = asyncio.create_task(recover())
    try:
        take = partial(intake.take, runtime, live)
        # Events that come while no socket is open may be lost.
        await live.call(partial(cast(Listens, live.connector).listen, take), urgent=True)
    finally:
        recovering.cancel()


async def _poll(runtime: Runtime, live: Live) -> None:
    connection_id = live.connection.id

    def look(tx: Tx) -> tuple[Connection, list[str]]:
        names: set[str] = set()
        for loop in stored.loops.every(tx):
            if loop.rule.enabled and loop.connection_id == connection_id:
                names.update(loop.rule.resources)
            if (named := loop.rule.repository) and named.connection_id == connection_id:
                names.add(named.name)
        return stored.connections.get(tx, connection_id), sorted(names)

    def store(events: list[Event], cursor: str | None, tx: Tx) -> None:
        connection = stored.connections.get(tx, connection_id, lock=True)
        intake.store(live, events, tx)
        connection.cursor, connection.problem = cursor, None
        stored.connections.save(tx, connection)

    old, resources = await runtime.database.read(live.tenant, look)
    if resources:
        poll = cast(Polls, live.connector).poll
        events, cursor = await live.call(partial(poll, old.cursor, resources))
        if events or cursor != old.cursor or old.problem:
            await runtime.database.write(live.tenant, partial(store, events, cursor))
    elif old.cursor:  # or a loop that is switched on again would take up all that it missed
        await runtime.database.write(live.tenant, partial(store, [], None))


async def _report(runtime: Runtime, tenant: str, connection_id: str, problem: str | None) -> None:
    def write(tx: Tx) -> None:
        connection = stored.connections.get(tx, connection_id, lock=True)
        if connection.problem != problem:
            connection.problem = problem
            stored.connections.save(tx, connection)

    with suppress(NotFound, Unavailable):
        await runtime.database.write(tenant, write)
