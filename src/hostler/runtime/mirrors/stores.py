"""The store's side of a sync."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from hostler.core.memories import Change, Memory
from hostler.core.mounts import MemoryMount
from hostler.runtime.mirrors.saving import Edit, Saved, save
from hostler.store import heads
from hostler.store import memories as stored
from hostler.store.database import Database
from hostler.store.sql import Tx

BATCH = 200  # memories in one transaction, and in RAM


class Store(Protocol):
    """A store as one session has it mounted. Raises NotFound once either is gone."""

    async def save(self, edits: list[Edit]) -> Saved: ...

    async def changes(self, after: int) -> list[Change]:
        """`BATCH` of them, unless no more follow."""

    async def at(self, paths: Sequence[str]) -> dict[str, Memory | None]: ...

    async def has_session(self) -> bool: ...


@dataclass(frozen=True, slots=True)
class LocalStore:
    database: Database
    tenant: str
    session_id: str
    mount: MemoryMount

    async def save(self, edits: list[Edit]) -> Saved:
        work = partial(save, session_id=self.session_id, mount=self.mount, edits=edits)
        return await self.database.write(self.tenant, work)

    async def changes(self, after: int) -> list[Change]:
        work = partial(stored.changes, store_id=self.mount.store_id, after=after, limit=BATCH)
        return await self.database.read(self.tenant, work)

    async def at(self, paths: Sequence[str]) -> dict[str, Memory | None]:
        def look_up(tx: Tx) -> dict[str, Memory | None]:
            return {path: stored.at(tx, self.mount.store_id, path) for path in paths}

        return await self.database.read(self.tenant, look_up)

    async def has_session(self) -> bool:
        work = partial(heads.exists, session_id=self.session_id)
        return await self.database.read(self.tenant, work)
