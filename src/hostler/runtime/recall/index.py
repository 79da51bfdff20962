"""One store's memories, as its indexes know them."""

import asyncio
import time
from functools import partial
from typing import NamedTuple

from hostler.core.memories import Change
from hostler.core.recall import passages
from hostler.runtime.recall.background import Background
from hostler.store import memories
from hostler.store.database import Database
from hostler.store.keywords import Keywords

PAGE = 250
MOST_TEXT = 256 * 2**20  # bytes of one store
# A passage's key is its version's slot plus its number. Slots only rise.
SLOT = 256


class Held(NamedTuple):
    memory_id: str
    version_id: str
    passages: int
    size: int


class StoreIndex:
    """Whoever reads `held` across an await holds `lock`."""

    def __init__(self, database: Database, work: Background, tenant: str, store_id: str) -> None:
        self.database, self.work, self.tenant, self.store_id = database, work, tenant, store_id
        self.keywords = Keywords()
        self.lock = asyncio.Lock()
        self.held: dict[int, Held] = {}  # by slot, oldest first
        self.end = 0  # the next slot
        self.dropped = 0  # how many versions have left
        self.left_out: set[str] = set()
        self.used = time.monotonic()
        self._slots: dict[str, int] = {}
        self._cursor = 0
        self._size = 0

    async def catch_up(self) -> None:
        """Raises NotFound if the store is gone. Not to be cancelled."""
        async with self.lock:
            while True:
                feed = partial(memories.changes, store_id=self.store_id, after=self._cursor)
                if changes := await self.database.read(self.tenant, partial(feed, limit=PAGE)):
                    await self.work.in_thread(self.keywords.change, *self._note(changes))
                if len(changes) < PAGE:
                    return

    def _note(self, changes: list[Change]) -> tuple[list[int], dict[int, str]]:
        gone: list[int] = []
        new: dict[int, str] = {}
        for self._cursor, memory_id, memory in changes:
            self.left_out.discard(memory_id)
            if (slot := self._slots.get(memory_id)) is not None:
                if memory and memory.version_id == self.held[slot].version_id:
                    continue
                old = self.held.pop(self._slots.pop(memory_id))
                gone += range(slot, slot + old.passages)
                self._size -= old.size
                self.dropped += 1
            if memory and self._size + memory.size > MOST_TEXT:
                self.left_out.add(memory_id)
            elif memory:
                texts = passages(memory.content or "")
                texts[0] = f"{memory.path.removesuffix('.md')}\n{texts[0]}"
                new.update(enumerate(texts, self.end))
                self.held[self.end] = Held(memory_id, memory.version_id, len(texts), memory.size)
                self._slots[memory_id] = self.end
                self._size += memory.size
                self.end += SLOT
        return gone, new
