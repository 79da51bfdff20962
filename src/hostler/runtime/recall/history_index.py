"""The keywords of what one history store's sessions said.

It follows their logs when it is searched, so no session does any work for it.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import NamedTuple

from hostler.core import records as r
from hostler.core.content import text_of
from hostler.core.recall import passages
from hostler.runtime.recall.background import Background
from hostler.runtime.recall.index import MOST_TEXT
from hostler.store import history_stores, log
from hostler.store.database import Database
from hostler.store.keywords import Keywords
from hostler.store.sql import Tx

BATCH_SESSIONS = 200
BATCH_TEXT = 2**20
PAGE = 200


class Message(NamedTuple):
    record: r.UserMessage | r.AgentMessage
    text: str


def messages(tx: Tx, session_id: str, after: int, before: int, limit: int) -> list[Message]:
    """What the user and the main agent said, without rewound turns."""
    kinds = (r.UserMessage, r.AgentMessage)
    found = log.read(
        tx, session_id, after=after, before=before, limit=limit, types=kinds, thread=r.MAIN
    )
    return [
        Message(one, one.text if isinstance(one, r.AgentMessage) else text_of(one.content))
        for one in found
        if isinstance(one, kinds)
    ]


class Place(NamedTuple):
    session_id: str
    seq: int
    passage: int


@dataclass
class Member:
    read: int = 0  # the seq up to which its messages are in the index
    checked: int = 0  # and up to which no record has changed the past since
    keys: list[int] = field(default_factory=list)
    size: int = 0


class _Progress(NamedTuple):
    session_id: str
    anew: bool
    texts: dict[int, str]  # by seq
    read: int


class HistoryIndex:
    """Whoever reads `places` across an await holds `lock`."""

    def __init__(self, database: Database, work: Background, tenant: str, store_id: str) -> None:
        self._database, self._work, self._tenant, self._store_id = database, work, tenant, store_id
        self.keywords = Keywords()
        self.lock = asyncio.Lock()
        self.members: dict[str, Member] = {}  # oldest first
        self.places: dict[int, Place] = {}  # by key
        self.overflowed = False
        self.used = time.monotonic()
        self._keys = count()
        self._size = 0

    async def catch_up(self) -> None:
        """Raises NotFound if the store is gone. Not to be cancelled."""
        read = partial(self._database.read, self._tenant)
        async with self.lock:
            ends = await read(partial(history_stores.log_ends, store_id=self._store_id))
            left = self.members.keys() - ends.keys()
            if gone := [key for one in left for key in self._clear(self.members.pop(one))]:
                await self._work.in_thread(self.keywords.change, gone, {})
            known = self.members
            behind = deque(
                one for one, end in ends.items() if one not in known or known[one].read < end
            )
            while behind:
                batch = {one: ends[one] for one in islice(behind, BATCH_SESSIONS)}
                steps = await read(partial(self._read, batch))
                await self._work.in_thread(self.keywords.change, *self._note(steps, ends))
                while behind and behind[0] in known and known[behind[0]].read >= ends[behind[0]]:
                    behind.popleft()

    def _read(self, ends: dict[str, int], tx: Tx) -> list[_Progress]:
        steps, room = [], BATCH_TEXT
        for session_id, end in ends.items():
            member = self.members.get(session_id) or Member()
            edits = partial(log.read, tx, session_id, types=(r.Rewound, r.Erased), hidden=True)
            anew = bool(member.read and edits(after=member.checked, before=end + 1, limit=1))
            at = 0 if anew else member.read
            texts: dict[int, str] = {}
            while room > 0 and at < end:
                page = messages(tx, session_id, at, end + 1, PAGE)
                texts |= {record.seq: text for record, text in page if text.strip()}
                room -= sum(len(text) for _, text in page)
                at = page[-1].record.seq if page else end
            steps.append(_Progress(session_id, anew, texts, at))
            if room <= 0:
                break
        return steps

    def _note(
        self, steps: list[_Progress], ends: dict[str, int]
    ) -> tuple[list[int], dict[int, str]]:
        gone: list[int] = []
        new: dict[int, str] = {}
        oldest = iter(list(self.members.values()))
        while self._size > MOST_TEXT:
            gone += self._clear(next(oldest))
            self.overflowed = True
        for session_id, anew, texts, read in steps:
            member = self.members.setdefault(session_id, Member())
            gone += self._clear(member) if anew else ()
            member.read, member.checked = read, ends[session_id]
            for seq, text in texts.items():
                for number, passage in enumerate(passages(text)):
                    member.keys.append(key := next(self._keys))
                    new[key], self.places[key] = passage, Place(session_id, seq, number)
                member.size += len(text)
                self._size += len(text)
        return gone, new

    def _clear(self, member: Member) -> list[int]:
        keys, self._size = member.keys, self._size - member.size
        member.keys, member.size = [], 0
        for key in keys:
            del self.places[key]
        return keys
