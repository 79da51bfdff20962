"""The runtime as its views see it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import dataclass

from hostler.core.access import FIRST_TENANT
from hostler.core.errors import Unavailable
from hostler.core.records import JobEnded
from hostler.harness import load_harness
from hostler.runtime.accounts import Accounts
from hostler.runtime.cards import Cards
from hostler.runtime.context import Parts
from hostler.runtime.drain import Drain
from hostler.runtime.feed import Feed
from hostler.runtime.jobs import Jobs
from hostler.runtime.owner import Owner
from hostler.runtime.queue import LocalQueue, Queue
from hostler.runtime.sessions import Sessions
from hostler.sandbox.base import Sandboxes
from hostler.settings import Settings
from hostler.store import idempotency, lookups
from hostler.store.database import Database
from hostler.store.secrets import SecretBox

TIDY_SECONDS = 300


@dataclass(frozen=True)
class Runtime:
    database: Database
    box: SecretBox
    sandboxes: Sandboxes
    accounts: Accounts
    cards: Cards
    sessions: Sessions
    feed: Feed
    queue: Queue
    jobs: Jobs


@contextlib.asynccontextmanager
async def open_runtime(
    settings: Settings,
    database: Database,
    box: SecretBox,
    sandboxes: Sandboxes,
    operator_key: str,
    environ: Mapping[str, str],
    resume: bool = True,
) -> AsyncIterator[Runtime]:
    """Unfinished turns go on as soon as it is open, or without `resume` at `queue.start()`."""
    feed = Feed(database)
    cards = Cards(database, box, settings, environ)

    def deliver(tenant: str, session_id: str, ended: JobEnded) -> Awaitable[object]:
        return database.write(
            tenant, lambda tx: sessions.send(tx, session_id, [ended], hold_messages=True)
        )

    jobs = Jobs(deliver)
    retries = settings.model_retries
    owner = Owner(Parts(database, feed, cards, sandboxes, jobs, Drain(), load_harness, retries))
    queue = LocalQueue(database, owner)
    sessions = Sessions(database, feed, queue, owner, sandboxes)
    accounts = Accounts(database, operator_key)

    await database.write(FIRST_TENANT, lambda tx: lookups.ensure_tenant(tx, "Default"))
    chores = [asyncio.create_task(each) for each in (feed.keep_alive(), _tidy(database, owner))]
    try:
        await sessions.finish_deletions()
        if resume:
            await queue.start()
        yield Runtime(database, box, sandboxes, accounts, cards, sessions, feed, queue, jobs)
    finally:
        for chore in chores:
            chore.cancel()
        await queue.close()
        await jobs.close()
        await sessions.close()
        await cards.client.close()


async def _tidy(database: Database, owner: Owner) -> None:
    while True:
        await asyncio.sleep(TIDY_SECONDS)
        owner.forget_stale()
        with contextlib.suppress(Unavailable):
            await database.write(FIRST_TENANT, idempotency.expire)
