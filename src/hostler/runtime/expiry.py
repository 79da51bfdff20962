"""Archives the sessions that have been inactive for longer than they asked."""

from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from hostler.core.ids import now
from hostler.core.records import EXPIRED, Notice
from hostler.core.setups import sandbox_id
from hostler.core.specs import Session
from hostler.runtime.deadlines import Deadlines
from hostler.store import expiries, outbox
from hostler.store.sql import Tx

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime


class Expiry:
    """Activity costs nothing here: a deadline that comes too early is moved then."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self.deadlines = Deadlines(runtime.database, expiries.next_due, self._come_due)

    def watch(self, tx: Tx, session: Session, active_at: datetime) -> None:
        minutes = session.expires_after_minutes
        due = active_at + timedelta(minutes=minutes) if minutes else None
        expiries.set_due(tx, session.id, due)
        if due:
            tx.after_commit(partial(self.deadlines.expect, due))

    async def close(self) -> None:
        await self.deadlines.close()

    def _come_due(self, session_id: str, tx: Tx) -> None:
        sessions = self._runtime.sessions
        session, head = sessions.get(tx, session_id, lock=True)
        minutes = session.expires_after_minutes
        busy = head.status in ("running", "retrying")
        active_at = now() if busy else head.state.updated_at or session.created_at
        if minutes and not session.archived_at:
            if now() - active_at < timedelta(minutes=minutes):
                self.watch(tx, session, active_at)
                return
            message = f"The session expired after {minutes:,} min without activity."
            sessions.append_at_rest(tx, session_id, head, [Notice(code=EXPIRED, message=message)])
            sessions.archive(tx, session_id)
            if session.environment and not session.self_hosted:
                outbox.announce(tx, "sandbox.expired", sandbox_id(session_id))
        expiries.set_due(tx, session_id, None)
