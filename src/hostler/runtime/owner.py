"""Owning sessions: claim one, run its threads until all are at rest, and keep it warm."""

import asyncio
import contextlib
import weakref
from collections import OrderedDict
from datetime import datetime
from functools import partial
from time import monotonic
from typing import NamedTuple

from hostler.core.records import MAIN, Input
from hostler.core.specs import Session
from hostler.runtime.drain import patience_of
from hostler.runtime.journal import Journal
from hostler.runtime.parts import Parts
from hostler.runtime.work.queue import WorkQueue
from hostler.store import collections, heads
from hostler.store.sql import Tx

# A resting session's context stays in memory for a while, so its next turn reads no history.
MOST_RESTING = 1000
RESTING_SECONDS = 600
SAVE_SECONDS = 4


class Arrival(NamedTuple):
    """Inputs as they were just committed, with the head that they led to."""

    session: Session
    head: heads.Head
    inputs: list[Input]


class _Owned:
    def __init__(self, parts: Parts, tenant: str, session: Session, head: heads.Head) -> None:
        from hostler.runtime.tree import Tree  # with all that runs a turn

        self.journal = Journal(parts.database, parts.feed, tenant, session.id, head)
        self.journal.created_by = session.created_by
        if session.self_hosted:
            self.journal.on_store = partial(parts.lazy.get(WorkQueue).on_records, session)
        if parts.traces:
            self.journal.tally.on_turn_end = partial(parts.traces.add, tenant, session.id)
        self.listening = False
        self.rested_at = 0.0
        self._tree = Tree(session, self.journal, parts)
        weakref.finalize(self, self._tree.dissolve).atexit = False

    async def run(self) -> None:
        try:
            await self._run()
        finally:
            self._tree.seat.leave()

    async def _run(self) -> None:
        if len(self.journal.state.threads) > 1 or self.journal.state.threads[MAIN].mail:
            await self._tree.load()
        async with asyncio.TaskGroup() as group:
            claimed = self.listening = True
            while True:
                self._tree.start(group, claimed)
                claimed = False
                if not self.journal.busy and not self._tree.active:
                    self.listening = False
                    return
                await self.journal.step()

    async def save(self, files: bool) -> None:
        """With `files`, another replica can go on from here and find nothing missing."""
        if files:
            await self._tree.save_files()
        await self.journal.sync()


class Owner:
    """Runs the sessions that the queue hands to this process."""

    def __init__(self, parts: Parts, home: str | None) -> None:
        """In a fleet, it may claim only the sessions that have its `home`."""
        self._home = home
        self._parts = parts
        self._running: dict[str, _Owned] = {}
        self._resting: OrderedDict[str, _Owned] = OrderedDict()

    async def run(
        self, tenant: str, session_id: str, arrival: Arrival | None = None
    ) -> datetime | None:
        """Returns when the session must run again even if no input comes.

        Recovery is no different: a turn that the log leaves open simply goes on.
        After any failure nothing of the session stays in memory, so the next run reloads it.
        """
        resting = self._resting.get(session_id)  # it stays if this turns out to be a late call
        owned = arrival and self._still_owned(tenant, resting, arrival)
        if not (owned := owned or await self._claim(tenant, session_id, resting)):
            return None  # done, archived or deleted in the meantime
        self.forget(session_id)
        self._running[session_id] = owned
        try:
            await owned.run()
        except Exception:
            self._parts.feed.look_again(session_id)  # a commit may have gone through unheard
            raise
        finally:
            del self._running[session_id]
        owned.rested_at = monotonic()
        self._resting[session_id] = owned
        if len(self._resting) > MOST_RESTING:
            self._resting.popitem(last=False)
        return owned.journal.state.deadline

    def _still_owned(self, tenant: str, owned: _Owned | None, arrival: Arrival) -> _Owned | None:
        """A claim lasts until someone makes another, and nobody needs one for a new session."""
        session, head, inputs = arrival
        if owned is None and head.epoch == head.seq == 0:
            owned = _Owned(self._parts, tenant, session, head)
        return owned if owned and owned.journal.carry_on(head, inputs) else None

    async def _claim(self, tenant: str, session_id: str, owned: _Owned | None) -> _Owned | None:
        known_seq = owned.journal.lease.seq if owned else None

        def claim(tx: Tx) -> tuple[heads.Head, dict[int, Input], Session | None] | None:
            if (head := heads.claim(tx, session_id, self._home)) is None:
                return None
            session = None if head.seq == known_seq else collections.sessions.get(tx, session_id)
            return head, heads.queued(tx, session_id), session

        if (claimed := await self._parts.database.write(tenant, claim)) is None:
            return None
        head, queued, session = claimed
        if session:
            owned = _Owned(self._parts, tenant, session, head)
        assert owned
        owned.journal.resume(head, queued)
        return owned

    def notify(self, session_id: str) -> bool:
        """Tell of a new input. False means that no run under way will see it."""
        owned = self._running.get(session_id)
        if owned is None or not owned.listening:
            return False
        owned.journal.poke(new_input=True)
        return True

    async def wind_down(self) -> None:
        """Give running calls a moment to end and be recorded. A restart then loses no result."""
        patience = patience_of(self._parts.settings, in_fleet=self._home is not None)
        drain, deadline = self._parts.drain, monotonic() + patience
        drain.stopping = True
        while monotonic() < deadline and drain.calls:
            await asyncio.sleep(0.02)
        saving = (owned.save(files=self._home is not None) for owned in self._running.values())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(max(deadline - monotonic(), SAVE_SECONDS)):
                await asyncio.gather(*saving)

    def forget(self, session_id: str) -> None:
        self._resting.pop(session_id, None)

    def forget_stale(self) -> None:
        for session_id, owned in list(self._resting.items()):
            if monotonic() - owned.rested_at > RESTING_SECONDS:
                del self._resting[session_id]
