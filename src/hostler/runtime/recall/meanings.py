"""One store's vectors from one model: loading them, making those that are missing, searching."""

import asyncio
import logging
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from hostler.core.conversation import ModelError
from hostler.core.errors import HostlerError
from hostler.core.recall import CANDIDATES, passages
from hostler.runtime.recall.embedders import Embedder
from hostler.runtime.recall.index import PAGE, SLOT, Held, StoreIndex
from hostler.store import backlogs, memories, vector_indexes, vectors
from hostler.store.sql import Tx
from hostler.store.vector_indexes import VectorIndex

if TYPE_CHECKING:
    from hostler.store.nearest import Nearest

logger = logging.getLogger(__name__)

BATCH = 32  # passages in a request


class Meanings:
    """All of its state changes under the index's lock, and no method is to be cancelled."""

    def __init__(self, index: StoreIndex, embedder: Embedder, database_url: str) -> None:
        self.embedder = embedder
        self.failure: str | None = None
        self.noted = False  # whether the database knows of a backlog
        self.task: asyncio.Task[None] | None = None
        self._indexing: asyncio.Task[None] | None = None
        self._index, self._database_url = index, database_url
        self._scope = (index.store_id, embedder.key)
        self._forget()

    def _forget(self) -> None:
        self.missing: dict[int, Held] = {}  # by slot
        self._present: dict[str, tuple[int, int]] = {}  # by version: its slot and its passages
        self._nearest: Nearest | None = None
        self._count = 0  # of the passages that are present
        self._tried: VectorIndex | None = None
        self._indexed: VectorIndex | None = None
        self._width: int | None = None
        self._end = self._dropped = 0

    async def catch_up(self) -> None:
        """Takes in what is stored, and starts to embed the rest."""
        async with self._index.lock:
            await self._follow()
        if self.missing and (self.task is None or self.task.done()):
            self.task = self._index.work.start(self._embed_missing())
        elif self.embedder.native and self._width and len(self.missing) <= BATCH:
            wanted = vector_indexes.wanted(*self._scope, self._width // 2, self._count)
            busy = self._indexing and not self._indexing.done()
            if wanted and not busy and wanted.lists > (self._tried.lists if self._tried else 0):
                self._indexing = self._index.work.start(self._make_index(wanted))

    async def search(self, vector: bytes) -> dict[int, float]:
        index = self._index
        async with index.lock:
            await self._fit(len(vector))
            if self._nearest:
                return await index.work.in_thread(self._nearest.search, vector, CANDIDATES)
        if not self._present:
            await self.catch_up()
            return {}
        using = self._indexed if self._indexed == self._tried else None
        found = await index.database.read(
            index.tenant, lambda tx: vectors.nearest(tx, *self._scope, vector, CANDIDATES, using)
        )
        known = self._present
        return {known[one][0] + n: cosine for (one, n), cosine in found.items() if one in known}

    async def _make_index(self, wanted: VectorIndex) -> None:
        self._tried = wanted
        try:
            if await vector_indexes.update(self._database_url, wanted):
                self._indexed = wanted
            else:
                self._tried = self._indexed
        except Exception as error:
            logger.warning("pgvector made no index, so it reads every vector: %s", error)

    async def _follow(self) -> None:
        index, held = self._index, self._index.held
        if self._dropped != index.dropped:
            self._dropped = index.dropped
            self.missing = {slot: one for slot, one in self.missing.items() if slot in held}
            gone = [one for one, (slot, _) in self._present.items() if slot not in held]
            keys = [slot + n for slot, count in map(self._present.pop, gone) for n in range(count)]
            self._count -= len(keys)
            if keys and self._nearest:
                await index.work.in_thread(self._nearest.remove, keys)
        while self._end < index.end:
            end = min(index.end, self._end + PAGE * SLOT)
            some = {slot: held[slot] for slot in range(self._end, end, SLOT) if slot in held}
            stored = await index.database.read(index.tenant, partial(self._read, some))
            self.missing |= some
            await self._take(stored)
            self._end = end

    def _read(self, some: dict[int, Held], tx: Tx) -> dict[int, list[bytes]]:
        self._width = self._width or vectors.width(tx, *self._scope, self.embedder.native)
        stored = vectors.of_versions(tx, *self._scope, [one.version_id for one in some.values()])
        return {slot: stored[h.version_id] for slot, h in some.items() if h.version_id in stored}

    async def _take(self, made: dict[int, list[bytes]]) -> None:
        new: dict[int, bytes] = {}
        for slot, some in made.items():
            if one := self.missing.pop(slot, None):
                self._present[one.version_id] = slot, len(some)
                new.update(enumerate(some, slot))
        self._count += len(new)
        if new and not self.embedder.native:
            await self._index.work.in_thread(self._add, new)

    def _add(self, new: dict[int, bytes]) -> None:
        from hostler.store.nearest import Nearest

        self._nearest = self._nearest or Nearest(len(next(iter(new.values()))))
        self._nearest.add(new)

    async def _fit(self, width: int) -> None:
        """Vectors of another size mean that the name now stands for another model."""
        if self._width not in (None, width):
            index = self._index
            await index.database.write(index.tenant, lambda tx: vectors.clear(tx, *self._scope))
            self._forget()
            await self._follow()
        self._width = width

    async def _embed_missing(self) -> None:
        """A failure ends it, and the next search starts it again."""
        while self.missing:
            if not self.noted and len(self.missing) > BATCH:
                self.noted = True
                await self._index.database.write(self._index.tenant, self._note_backlog)
            batch, room = {}, 1 if self.failure else BATCH
            for slot, one in islice(self.missing.items(), BATCH):
                if room > 0:
                    batch[slot], room = one, room - one.passages
            try:
                await self._embed(batch)
                self.failure = None
            except Exception as error:
                expected = isinstance(error, ModelError | HostlerError)
                self.failure = getattr(error, "message", type(error).__name__)
                logger.warning("Embedding failed: %s", self.failure, exc_info=not expected)
                for slot in batch.keys() & self.missing.keys():  # so as not to hold up the others
                    self.missing[slot] = self.missing.pop(slot)
                return
        if self.noted:
            self.noted = False
            done = partial(backlogs.remove, store_id=self._scope[0], model=self.embedder.name)
            await self._index.database.write(self._index.tenant, done)
            await self._embed_missing()  # what came meanwhile

    def _note_backlog(self, tx: Tx) -> None:
        memories.stores.get(tx, self._index.store_id, lock=True)
        backlogs.add(tx, self._index.store_id, self.embedder.name)

    async def _embed(self, batch: dict[int, Held]) -> None:
        index = self._index
        texts = await index.database.read(index.tenant, partial(self._texts, batch))
        flat = [text for some in texts.values() for text in some]
        embedded: list[bytes] = []
        for start in range(0, len(flat), BATCH):
            embedded += await self.embedder.embed(flat[start : start + BATCH])
        if len(widths := set(map(len, embedded))) > 1:
            raise ModelError("server", "The embedding model gave vectors of several sizes.")
        rest = iter(embedded)
        made = {slot: list(islice(rest, len(some))) for slot, some in texts.items()}
        async with index.lock:
            if widths:
                await self._fit(*widths)
                await index.database.write(index.tenant, partial(self._save, batch, made))
                await self._take(made)
            for slot in batch:
                self.missing.pop(slot, None)

    def _texts(self, batch: dict[int, Held], tx: Tx) -> dict[int, list[str]]:
        """Of those that are still current: what was deleted is sent nowhere."""
        texts = {}
        for slot, one in batch.items():
            memory = memories.find(tx, self._index.store_id, one.memory_id)
            if memory and memory.version_id == one.version_id:
                texts[slot] = [
                    text.strip() or memory.path for text in passages(memory.content or "")
                ]
        return texts

    def _save(self, batch: dict[int, Held], made: dict[int, list[bytes]], tx: Tx) -> None:
        memories.stores.get(tx, self._index.store_id, lock=True)
        current = {}
        for slot, some in made.items():
            memory = memories.find(tx, self._index.store_id, batch[slot].memory_id, full=False)
            if memory and memory.version_id == batch[slot].version_id:
                current[memory.version_id] = some
        vectors.add(tx, *self._scope, current, self.embedder.native)
