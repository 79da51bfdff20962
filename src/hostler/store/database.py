"""Connections, and the threads that keep disk waits off the event loop."""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from time import monotonic, perf_counter
from typing import Any, TypeVar

from sqlalchemy.exc import DBAPIError

from hostler.core import metrics
from hostler.core.errors import Misconfigured, Unavailable
from hostler.store.connection import Connection, Job
from hostler.store.engines import address_of, create_engine_for
from hostler.store.schema import migrate
from hostler.store.sql import Listeners, Tx

T = TypeVar("T")
Jobs = queue.SimpleQueue[Job | None]
logger = logging.getLogger(__name__)

READERS = 2
WRITERS = 4  # on PostgreSQL
RETRY_SECONDS = 0.5
LARGEST_GROUP = 256
BUSY_MS = 5000  # as the driver sets it

# While it is set, work that finds PostgreSQL away waits for its return instead of failing.
PATIENT = ContextVar("patient", default=False)


class Database:
    """Runs functions in transactions. Writes that wait together share one synced commit.

    A function that raises leaves nothing behind and does not harm its group. Storage that
    fails raises Unavailable.
    """

    def __init__(
        self,
        url: str,
        on_failure: Callable[[], object] = lambda: None,
        name: Callable[[], str] = lambda: "hostler",
    ) -> None:
        """`name` gives what PostgreSQL calls this process's connections."""
        self.listeners = Listeners()
        self._on_failure = on_failure
        self._quiet_until, self._closing = 0.0, False
        self._engine = create_engine_for(url, name)
        self.is_shared = self._engine.name != "sqlite"
        self.name = str(self._engine.url.query.get("application_name", ""))
        try:
            migrate(self._engine)
        except DBAPIError as error:
            raise Misconfigured(f"Cannot open the database: {error.orig}") from None
        self._loop = asyncio.get_running_loop()
        self._writes: Jobs = queue.SimpleQueue()
        self._reads: Jobs = queue.SimpleQueue()
        sqlite = self._engine.name == "sqlite"
        begin_write = "BEGIN IMMEDIATE" if sqlite else "BEGIN"
        begin_read = "BEGIN" if sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        # PostgreSQL groups commits itself, and groups of ours would deadlock between replicas.
        self._writers = 1 if sqlite else WRITERS
        lanes = [(self._writes, begin_write, LARGEST_GROUP if sqlite else 1)] * self._writers
        lanes += [(self._reads, begin_read, 1)] * READERS
        self._threads = [
            threading.Thread(target=self._serve, args=lane, name="hostler-db", daemon=True)
            for lane in lanes
        ]
        for thread in self._threads:
            thread.start()

    @property
    def address(self) -> str:
        """For PostgreSQL's own driver. It holds the password."""
        return address_of(self._engine)

    @property
    def waiting(self) -> int:
        return self._writes.qsize() + self._reads.qsize()

    def write(self, tenant: str, work: Callable[[Tx], T]) -> asyncio.Future[T]:
        """The work and its `after_commit` callbacks happen even if the future is cancelled."""
        return self._submit(self._writes, tenant, work)

    def read(self, tenant: str, work: Callable[[Tx], T]) -> asyncio.Future[T]:
        return self._submit(self._reads, tenant, work)

    async def compact(self, tables: Sequence[str]) -> None:
        """Leave nothing of deleted or changed rows in its files. Writes wait until it is done.

        SQLite is rewritten whole. PostgreSQL rewrites `tables`, and keeps its WAL.
        """
        steps: Callable[[Any], object] = _compact_sqlite
        if self._engine.name != "sqlite":
            steps = partial(_compact_postgresql, tables)
        job = Job("", steps, self._loop.create_future(), bare=True)
        self._writes.put(job)
        await job.future

    def flush(self) -> None:
        """Soon, and if no reader is in the way, empty SQLite's log of what was just deleted."""
        if self._engine.name == "sqlite":
            (unheard := self._loop.create_future()).cancel()
            self._writes.put(Job("", partial(_empty_wal, patience_ms=50), unheard, bare=True))

    async def close(self) -> None:
        for jobs in [self._writes] * self._writers + [self._reads] * READERS:
            jobs.put(None)
        for thread in self._threads:
            await asyncio.to_thread(thread.join)

    def _submit(self, jobs: Jobs, tenant: str, work: Callable[[Tx], T]) -> asyncio.Future[T]:
        jobs.put(job := Job(tenant, work, self._loop.create_future(), patient=PATIENT.get()))
        return job.future

    def _serve(self, jobs: Jobs, begin: str, most: int) -> None:
        connection, writes = Connection(self._engine, self.listeners), jobs is self._writes
        for group in _groups(jobs, most):
            started, seconds = perf_counter(), None
            try:
                connection.transact(begin, group)
                if writes and not group[0].bare:
                    seconds = perf_counter() - started
            except Exception as error:
                away = self.is_shared and connection.is_lost
                connection.close()
                self._on_failure()
                self._loop.call_soon_threadsafe(metrics.database_failures.add)
                if monotonic() > self._quiet_until:
                    self._quiet_until = monotonic() + 5
                    logger.error("The database failed: %s", error)
                # Nobody knows whether a write that was cut off at its commit was kept.
                if away and (job := group[0]).patient and not (job.committing and writes):
                    self._loop.call_soon_threadsafe(self._try_later, jobs, job)
                    continue
                for job in group:
                    job.error = Unavailable(
                        f"The server cannot use its database ({error}). Nothing that it "
                        "acknowledged is lost. Free some disk space or restore the database, "
                        "then try again."
                    )
            self._loop.call_soon_threadsafe(_report, group, seconds)
        connection.close()

    def _try_later(self, jobs: Jobs, job: Job) -> None:
        job.patient = not (job.future.done() or self._closing)
        self._loop.call_later(RETRY_SECONDS, jobs.put, job)

    def stop_waiting(self) -> None:
        """The server is stopping, so patient work fails like any other."""
        self._closing = True


def _groups(jobs: Jobs, most: int) -> Iterator[list[Job]]:
    group: list[Job] = []
    while (job := jobs.get()) is not None:
        if job.bare and group:
            yield group
            group = []
        group.append(job)
        if job.bare or len(group) == most or jobs.empty():
            yield group
            group = []
    if group:
        yield group


def _report(group: list[Job], commit_seconds: float | None) -> None:
    if commit_seconds is not None:
        metrics.commit_seconds.observe(commit_seconds)
    for job in group:
        if job.error is not None:
            if not job.future.done():
                job.future.set_exception(job.error)
            continue
        if job.tx:
            for callback in job.tx.callbacks:
                try:
                    callback()
                except Exception:
                    logger.exception("A callback failed after its commit")
            job.tx.callbacks.clear()  # many refer to it, and a cycle outlives its use
        if not job.future.done():
            job.future.set_result(job.result)


def _compact_sqlite(cursor: Any) -> None:
    cursor.execute("PRAGMA temp_store = FILE")  # the copy is as large as the database
    cursor.execute("VACUUM")
    cursor.execute("PRAGMA temp_store = MEMORY")
    if not _empty_wal(cursor, BUSY_MS):
        raise TimeoutError("a reader keeps its write-ahead log from being emptied")


def _empty_wal(cursor: Any, patience_ms: int) -> bool:
    cursor.execute(f"PRAGMA busy_timeout = {patience_ms}")
    busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    cursor.execute(f"PRAGMA busy_timeout = {BUSY_MS}").fetchall()
    return not busy


def _compact_postgresql(tables: Sequence[str], cursor: Any) -> None:
    cursor.execute(f"VACUUM FULL {', '.join(tables)}")
