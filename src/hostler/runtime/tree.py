"""An owned session's threads: which of them run, and the mail between them."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from hostler.core import records as r
from hostler.core import threads
from hostler.core.ids import now
from hostler.core.mounts import Mount
from hostler.core.record_rules import is_input
from hostler.core.records import MAIN, Record
from hostler.core.specs import Session
from hostler.runtime.admission.control import Admission
from hostler.runtime.admission.seat import Seat
from hostler.runtime.journal import Journal
from hostler.runtime.parts import Parts
from hostler.runtime.thread import Thread
from hostler.runtime.turns import Turns
from hostler.store import log
from hostler.store.sql import Tx


class Tree:
    """Mail is in the log from when it is sent, and joins `journal.inputs` only in memory."""

    def __init__(self, session: Session, journal: Journal, parts: Parts) -> None:
        self.seat = Seat(parts.lazy.get(Admission), journal.tenant)
        self._session = session
        self._journal = journal
        self._parts = parts
        self._turns: dict[str, Turns] = {}
        self._changed: asyncio.Event | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._add(MAIN, session)

    @property
    def active(self) -> int:
        return sum(turns.active for turns in self._turns.values())

    @property
    def main(self) -> Thread:
        return self._turns[MAIN].thread

    async def load(self) -> None:
        """What a new claim lacks: the other threads' agents, and mail that was not received."""
        states = self._journal.state.threads
        wanted = [name for name in states if name not in self._turns]
        if mail := [sent_id for state in states.values() for sent_id in state.mail]:
            self._journal.inputs[:] = filter(is_input, self._journal.inputs)
        if wanted or mail:
            for record in await self._journal.read(partial(self._find, [*wanted, *mail])):
                self._post(record)

    def start(self, group: asyncio.TaskGroup, claimed: bool) -> None:
        """Run each thread that has work. After a claim, any that may have some."""
        if self._journal.inputs:
            self.drop_strays()
        for name, turns in list(self._turns.items()):
            if name not in self._journal.state.threads:
                if not turns.active:
                    del self._turns[name]
                continue
            turns.receive()
            state = turns.thread.state
            unsure = claimed and (name == MAIN or state.turn or state.jobs)
            if not turns.active and (unsure or turns.has_work):
                turns.active = True
                group.create_task(turns.run())
        if len(self._turns) > 1 or self._alarm:
            self._set_alarm()

    def _set_alarm(self) -> None:
        """The queue keeps a deadline only for a session in which no thread runs."""
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None
        resting = (turns.thread.state for turns in self._turns.values() if not turns.active)
        due = [
            one.expires_at for state in resting for one in state.calls.values() if one.expires_at
        ]
        if due and self.active:
            delay = max((min(due) - now()).total_seconds(), 0.01)
            self._alarm = asyncio.get_running_loop().call_later(delay, self._journal.poke)

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait for something that changes when a thread's turn ends."""
        while not condition():
            self._changed = self._changed or asyncio.Event()
            await self._changed.wait()

    async def until_closed(self, thread_id: str) -> None:
        """For a thread that has been told to close: until nothing of it runs any more."""

        def gone() -> bool:
            turns = self._turns.get(thread_id)
            return thread_id not in self._journal.state.threads and not (turns and turns.active)

        await self.until(gone)

    async def save_files(self) -> None:
        """The main thread may be at rest while others write."""
        if turns := next((one for one in self._turns.values() if one.active), None):
            await turns.checkpoints.save_now()

    def announce(self) -> None:
        if changed := self._changed:
            self._changed = None
            changed.set()

    def open_turns_above(self, thread_id: str) -> None:
        """So that a session between two turns of its main thread has no thread at work."""
        for name in reversed([*threads.above(self._journal.state.threads, thread_id)]):
            if self._turns[name].thread.state.turn is None:
                self._turns[name].open_turn(woken=True)

    def set_resources(self, resources: list[Mount]) -> None:
        for turns in self._turns.values():
            turns.thread.session.resources = resources

    def share_tools(self) -> None:
        for name, turns in self._turns.items():
            if name != MAIN:
                session = turns.thread.session
                session.agent = threads.with_current_tools(session.agent, self._session.agent)

    def change_secrets(self, vault_ids: list[str] | UnsetType) -> None:
        mask = self._parts.credentials.fresh_mask(self._session.id)
        for turns in self._turns.values():
            turns.thread.mask = mask
            if vault_ids is not UNSET:
                turns.thread.session.vault_ids = vault_ids
        self._parts.computers.reconsider(self._session)

    def dissolve(self) -> None:
        """Its threads refer to it, so their contexts would stay until a full collection."""
        self._turns.clear()

    def _add(self, thread_id: str, session: Session) -> Thread:
        thread = Thread(thread_id, session, self._journal, self._post)
        self._turns[thread_id] = Turns(thread, self, self._parts)
        return thread

    def _post(self, record: Record) -> None:
        states = self._journal.state.threads
        if isinstance(record, r.ThreadOpened):
            agent = threads.with_current_tools(record.agent, self._session.agent)
            thread = self._add(record.id, replace(self._session, agent=agent))
            thread.root = self._session
            thread.born_at = record.seq or self._journal.lease.seq
        elif isinstance(record, r.ThreadResumed):
            agent = threads.with_current_tools(record.agent, self._session.agent)
            session = replace(self._session, agent=agent)
            self._add(record.closed.thread, session).root = self._session
        elif isinstance(record, r.MessageSent) and record.to in states:
            self._journal.inputs.append(threads.arrival(states, record))
            self._journal.poke()

    def drop_strays(self) -> None:
        """What came for a thread that has closed since is logged, and does nothing."""
        journal = self._journal
        for one in [one for one in journal.inputs if one.thread not in journal.state.threads]:
            journal.inputs.remove(one)
            if is_input(one):
                journal.append(replace(one, quiet=True))

    def _find(self, record_ids: list[str], tx: Tx) -> list[Record]:
        found = (log.find(tx, self._session.id, record_id) for record_id in record_ids)
        return sorted(filter(None, found), key=lambda record: record.seq)
