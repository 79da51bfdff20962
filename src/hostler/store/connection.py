"""One thread's connection, and the transactions that it runs."""

import asyncio
import contextlib
from collections.abc import Callable
from time import monotonic
from typing import Any

from msgspec import Struct
from sqlalchemy import Engine

from hostler.core.errors import Invalid
from hostler.store.sql import Listeners, Tx

DEADLOCK, DEADLOCK_TRIES = "40P01", 4
TOO_LARGE = "54"  # the class of "program limit exceeded", such as by a value in an index
RECONNECT_SECONDS = 0.1


class Job(Struct, eq=False):
    tenant: str
    work: Callable[[Any], Any]
    future: asyncio.Future[Any]
    result: Any = None
    error: BaseException | None = None
    tx: Tx | None = None
    bare: bool = False  # it takes the cursor, alone and outside any transaction
    patient: bool = False
    committing: bool = False


class Connection:
    """Connects on first use, and again after a failure."""

    def __init__(self, engine: Engine, listeners: Listeners) -> None:
        self._engine = engine
        self._listeners = listeners
        self._storage_error: type[Exception] = engine.dialect.loaded_dbapi.OperationalError
        self._data_error: type[Exception] = engine.dialect.loaded_dbapi.DataError
        self._raw: Any = None
        self._cursor: Any = None
        self._refusal: tuple[float, Exception] | None = None  # or each waiting job would try

    @property
    def is_lost(self) -> bool:
        """Ask after a failure. PostgreSQL only."""
        return self._raw is None or bool(self._raw.closed)

    def transact(self, begin: str, group: list[Job]) -> None:
        if group[0].bare:
            group[0].work(self._connect())
            return
        for tries_left in reversed(range(DEADLOCK_TRIES)):
            try:
                self._attempt(self._begin(begin), group)
                return
            except self._storage_error as error:
                if getattr(error, "sqlstate", None) != DEADLOCK or not tries_left:
                    if (job := group[0]).committing and job.tx and job.tx.callbacks:
                        self._listeners.unheard = True
                    raise
                self._cursor.execute("ROLLBACK")

    def _connect(self) -> Any:
        if self._raw is None:
            if self._refusal and monotonic() < self._refusal[0]:
                raise self._refusal[1].with_traceback(None)
            try:
                self._raw = self._engine.raw_connection()
            except self._storage_error as error:
                self._refusal = monotonic() + RECONNECT_SECONDS, error
                raise
            self._cursor = self._raw.cursor()
        return self._cursor

    def _begin(self, begin: str) -> Any:
        if self._raw is not None and self._engine.name != "sqlite":
            with contextlib.suppress(self._storage_error):
                return self._cursor.execute(begin)
            self.close()  # it was left from before a restart
        return self._connect().execute(begin)

    def _attempt(self, cursor: Any, group: list[Job]) -> None:
        shared = len(group) > 1
        for job in group:
            if shared:
                cursor.execute("SAVEPOINT job")
            job.error = None  # of an attempt that was cut off
            job.tx = Tx(cursor, self._engine.dialect, job.tenant, self._listeners)
            try:
                job.result = job.work(job.tx)
            except Exception as error:
                job.error = error
                if self._blames_a_value(error):
                    why = str(error).partition("\n")[0]
                    job.error = Invalid(f"A value cannot be stored or looked up: {why}")
                elif isinstance(error, self._storage_error):
                    raise
                if not shared:
                    cursor.execute("ROLLBACK")
                    return
                cursor.execute("ROLLBACK TO job")
            if shared:
                cursor.execute("RELEASE job")
        group[0].committing = True
        cursor.execute("COMMIT")

    def _blames_a_value(self, error: Exception) -> bool:
        """PostgreSQL takes no NUL in text. Its driver counts a value too large as an outage."""
        state = getattr(error, "sqlstate", None) or ""
        return isinstance(error, self._data_error) or state.startswith(TOO_LARGE)

    def close(self) -> None:
        raw, self._raw, self._cursor = self._raw, None, None
        if raw is not None:
            with contextlib.suppress(Exception):
                raw.invalidate()
