"""pgvector's indexes: one for each large store and model, so that no other's rows crowd it.

They are IVFFlat, since every session's commits would wait for HNSW's slow inserts. They are made
and dropped on a connection of their own, and no write waits for that.
"""

import re
from math import isqrt
from typing import Any, NamedTuple

from sqlalchemy import make_url

FEWEST = 5000  # vectors. Fewer are scanned, which is exact.
MOST_DIMENSIONS = 4000  # that pgvector indexes
_NAME = re.compile(r"ivf_([0-9a-f]+)_([0-9a-f]+)_([0-9]+)_([0-9]+)")
_ALL = (
    "SELECT relname, indisvalid FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid"
    " WHERE indrelid = 'memory_vectors'::regclass"
)
_ONE_AT_A_TIME = "SELECT pg_try_advisory_lock(hashtext('hostler.vector_indexes'))"


class VectorIndex(NamedTuple):
    store_id: str
    model: str
    dimensions: int
    lists: int

    @property
    def name(self) -> str:
        store = self.store_id.removeprefix("memstore_")
        name = f"ivf_{store}_{self.model}_{self.dimensions}_{self.lists}"
        assert _NAME.fullmatch(name)  # its parts go into SQL
        return name

    @property
    def rows(self) -> str:
        """In literals, or a prepared statement could not use a partial index."""
        assert self.name
        return (
            f"store_id = '{self.store_id}' AND model = '{self.model}'"
            f" AND vector_dims(embedding) = {self.dimensions}"
        )

    @property
    def type(self) -> str:
        return f"halfvec({self.dimensions})"

    @property
    def probes(self) -> int:
        return 2 * isqrt(self.lists)


def wanted(store_id: str, model: str, dimensions: int, count: int) -> VectorIndex | None:
    """It is another each time that the store has grown fourfold."""
    if count < FEWEST or dimensions > MOST_DIMENSIONS:
        return None
    return VectorIndex(store_id, model, dimensions, 1 << isqrt(count).bit_length())


async def update(url: str, new: VectorIndex | None = None) -> bool:
    """Make `new`, and drop the replaced, empty and half made. False if another is at it."""
    import psycopg

    address = make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)
    async with await psycopg.AsyncConnection.connect(address, autocommit=True) as connection:

        async def rows(sql: str) -> list[Any]:
            return await (await connection.execute(sql.encode())).fetchall()

        if not (await rows(_ONE_AT_A_TIME))[0][0]:
            return False
        for name, valid in await rows(_ALL):
            if not (parts := _NAME.fullmatch(name)):
                continue
            old = VectorIndex(f"memstore_{parts[1]}", parts[2], int(parts[3]), int(parts[4]))
            replaced = new and old != new and old[:2] == new[:2]
            in_use = f"SELECT 1 FROM memory_vectors WHERE {old.rows} LIMIT 1"
            if replaced or not valid or not await rows(in_use):
                await connection.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}".encode())
        if new:
            await connection.execute("SET maintenance_work_mem = '512MB'")
            await connection.execute(
                f"CREATE INDEX CONCURRENTLY IF NOT EXISTS {new.name} ON memory_vectors"
                f" USING ivfflat ((embedding::{new.type}) halfvec_ip_ops)"
                f" WITH (lists = {new.lists}) WHERE {new.rows}".encode()
            )
        return True
