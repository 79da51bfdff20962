"""Searching and reading the sessions of history stores."""

import contextlib
import time
from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial
from typing import Literal

from msgspec import Struct

from hostler.core import records as r
from hostler.core.errors import Invalid, NotFound
from hostler.core.masking import Mask
from hostler.core.recall import CANDIDATES, MAX_QUERY, passages, terms
from hostler.runtime.recall.background import Background
from hostler.runtime.recall.history_index import HistoryIndex, Message, Place, messages
from hostler.runtime.recall.search import IDLE_SECONDS
from hostler.runtime.services import Runtime
from hostler.store import collections, keywords
from hostler.store.sql import Tx


class Excerpt(Struct, tag="history_excerpt"):
    """Part of a message. `entry` is its place in the log, and `offset` the part's in its text."""

    session_id: str
    entry: int
    role: Literal["user", "agent"]
    at: datetime
    text: str
    offset: int
    length: int  # of the whole message


class Matches(Struct):
    data: list[Excerpt]
    warnings: list[str]


def excerpt(session_id: str, message: Message, mask: Mask, offset: int, most: int) -> Excerpt:
    record, text = message.record, mask.text(message.text)  # before it is cut
    role: Literal["user", "agent"] = "agent" if isinstance(record, r.AgentMessage) else "user"
    part = text[offset : offset + most]
    return Excerpt(session_id, record.seq, role, record.at, part, offset, len(text))


class Histories:
    """Got with `runtime.lazy`. An index is built at its store's first search."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._work = Background()
        self._indexes: dict[tuple[str, str], HistoryIndex] = {}

    async def find(
        self, tenant: str, store_ids: Sequence[str], query: str, limit: int, but: str = ""
    ) -> Matches:
        """The best messages of all sessions `but` one. Raises NotFound for a store."""
        if not query.strip() or len(query) > MAX_QUERY:
            raise Invalid(f"A query has 1 to {MAX_QUERY:,} characters.", param="query")
        indexes = [await self._work.finish(self._index(tenant, one)) for one in store_ids]
        own = sum(len(index.members[but].keys) for index in indexes if but in index.members)
        tables = [index.keywords for index in indexes]
        best = await self._work.in_thread(keywords.search, tables, terms(query), CANDIDATES + own)
        places = (indexes[number].places.get(key) for number, key in best)
        others = [place for place in places if place and place.session_id != but]
        found = await self._runtime.database.read(tenant, partial(self._read, others, limit))
        overflowed = any(index.overflowed for index in indexes)
        return Matches(found, ["The oldest sessions do not fit in the index."] * overflowed)

    def mask_of(self, tx: Tx, session_id: str) -> Mask:
        """The log was masked as it was written, but a vault may have gained a secret since."""
        session = collections.sessions.get(tx, session_id)
        return self._runtime.credentials.mask_in(tx, session) or Mask()

    def _read(self, places: list[Place], limit: int, tx: Tx) -> list[Excerpt]:
        """From the logs, so nothing that has just been rewound or erased can be shown."""
        found: dict[str, Excerpt] = {}  # by record, since forks share theirs
        mask_of = cache(partial(self.mask_of, tx))
        for session_id, seq, number in places:
            for message in messages(tx, session_id, seq - 1, seq + 1, 1):
                if message.record.id in found:
                    continue
                *earlier, this = passages(message.text)[: number + 1]
                with contextlib.suppress(NotFound):
                    span = sum(map(len, earlier)), len(this)
                    one = excerpt(session_id, message, mask_of(session_id), *span)
                    found[message.record.id] = one
            if len(found) == limit:
                break
        return list(found.values())

    async def _index(self, tenant: str, store_id: str, use: bool = True) -> HistoryIndex:
        if (index := self._indexes.get((tenant, store_id))) is None:
            index = HistoryIndex(self._runtime.database, self._work, tenant, store_id)
            self._indexes[tenant, store_id] = index
        if use:
            index.used = time.monotonic()
        try:
            await index.catch_up()
        except NotFound:
            self._indexes.pop((tenant, store_id), None)
            raise
        return index

    async def tidy(self) -> None:
        for key, index in list(self._indexes.items()):
            if time.monotonic() - index.used > IDLE_SECONDS:
                self._indexes.pop(key, None)
                continue
            with contextlib.suppress(NotFound):
                await self._work.finish(self._index(*key, use=False))

    async def close(self) -> None:
        await self._work.close()
