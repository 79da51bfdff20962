"""A session as of one moment."""

from dataclasses import dataclass, field
from datetime import datetime

from msgspec import UNSET
from msgspec.structs import replace

from hostler.core.records import Record, SessionUpdated, Status, StatusChanged, ToolCall
from hostler.core.specs import Session
from hostler.core.usage import Usage
from hostler.core.work import awaits_worker
from hostler.store import log
from hostler.store.heads import Head
from hostler.store.sql import Tx

SESSION_STATUSES: dict[Status, str] = {
    "idle": "idle",
    "running": "in_progress",
    "retrying": "in_progress",
    "waiting": "requires_action",
}
_CHANGEABLE = ("metadata", "vault_ids", "expires_after_minutes", "agent")


@dataclass
class Snapshot:
    """An answer reads one. A stream reads one when it opens, and then has it follow the log."""

    session: Session
    status: str
    usage: Usage
    active_at: datetime
    waiting_on: list[ToolCall] = field(default_factory=list)
    seq: int = 0  # where the log ended when it was read
    sandbox: str = "connected"
    resets: int = 0
    error: str | None = None
    needs_worker: bool = False

    @classmethod
    def read(cls, tx: Tx, session: Session, head: Head) -> "Snapshot":
        state = head.state
        calls = []
        for call_id in state.standing.waiting_on if head.status == "waiting" else ():
            call, found = log.find(tx, session.id, call_id), state.find_call(call_id)
            if isinstance(call, ToolCall) and found and not awaits_worker(found[1]):
                calls.append(call if found[1].needs_approval else replace(call, permission="allow"))
        snapshot = cls(
            session,
            SESSION_STATUSES[head.status],
            state.usage,
            state.updated_at or session.created_at,
            calls,
        )
        snapshot._read_sandbox(head)
        return snapshot

    def _read_sandbox(self, head: Head) -> None:
        state = head.state
        self.seq, self.sandbox = head.seq, state.sandbox_status(self.session)
        self.resets, self.error = state.sandboxes_lost or 0, state.setup_error or None
        is_new = self.session.self_hosted and self.sandbox == "pending" and not state.sandbox
        self.needs_worker = is_new or bool(state.standing.needs_worker)
        if self.error or self.needs_worker:
            self.status = "failed" if self.error else "requires_action"
        elif self.status == "requires_action" and not self.waiting_on and self.session.self_hosted:
            self.status = "in_progress"  # a worker runs a call

    def follow(self, record: Record) -> None:
        """The status and what it waits on are the stream's to set, as it announces them."""
        self.active_at = record.at
        match record:
            case StatusChanged():
                self.usage = record.usage
                self.needs_worker = bool(record.standing.needs_worker)
            case SessionUpdated():
                given = ((name, getattr(record, name)) for name in _CHANGEABLE)
                self.session = replace(self.session, **{n: v for n, v in given if v is not UNSET})
