"""The calls that a session's worker owes."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from hostler.core.content import Text
from hostler.core.ids import now
from hostler.core.records import ErrorRaised, Failure, ToolCall, ToolResult
from hostler.core.specs import Session
from hostler.core.state import SessionState
from hostler.core.work import Delivery, awaits_worker
from hostler.runtime import inputs
from hostler.runtime.tool_calls import MOST_AT_ONCE
from hostler.store import log
from hostler.store.heads import Head
from hostler.store.sql import Tx
from hostler.tools import BUILTIN

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime

UNKNOWN_OUTCOME = (
    "The worker stopped while it had this call, so its outcome is unknown. It may have had "
    "effects, and was not run again. Check before you repeat it."
)


def due(tx: Tx, session_id: str, head: Head) -> list[ToolCall]:
    """The calls that nothing keeps a worker or a client from running."""
    state = inputs.foreseen(tx, session_id, head)
    return [
        _record(tx, session_id, call_id)
        for thread in state.threads.values()
        for call_id, call in thread.calls.items()
        if call.awaits_client and not call.needs_approval
    ]


def next_up(tx: Tx, session_id: str, state: SessionState) -> list[ToolCall]:
    """Each thread's first open call if it is a worker's, or the first few if they only read."""
    found: list[ToolCall] = []
    for thread in state.threads.values():
        for place, (call_id, call) in enumerate(thread.calls.items()):
            if not awaits_worker(call) or place == MOST_AT_ONCE:
                break
            reads = _only_reads(record := _record(tx, session_id, call_id))
            if reads or not place:
                found.append(record)
            if not reads:
                break
    return found


def lost(calls: Sequence[ToolCall], delivery: Delivery, *, reads_too: bool) -> list[ToolResult]:
    """Results for those that its worker may have started, and that must not run twice."""
    return [
        ToolResult(
            call_id=call.id,
            content=[Text(UNKNOWN_OUTCOME)],
            is_error=True,
            by="worker",
            error="unknown_outcome",
        )
        for call in calls
        if call.runner == "worker"
        and delivery.acknowledged_at
        and (delivery.handed is None or call.id in delivery.handed or reads_too)
        and (reads_too or not _only_reads(call))
    ]


def report_wait(runtime: "Runtime", tx: Tx, session: Session, head: Head) -> datetime | None:
    """Say in the log that no worker has come. Returns when to try again, if it is too soon."""
    calls = [call for call in due(tx, session.id, head) if call.runner == "worker"]
    if not (calls and session.environment):
        return None
    if head.status != "waiting":
        return now() + timedelta(seconds=1)
    message = (
        f"No worker has taken this session in {runtime.settings.worker_wait_seconds:g} s. It goes "
        f"on when one does: start `hostler worker` with a key of {session.environment.id}."
    )
    error = ErrorRaised(failure=Failure("environment", message), will_retry=True)
    error.turn = head.state.threads[error.thread].turn
    runtime.sessions.append_at_rest(tx, session.id, head, [error])
    return None


def _only_reads(call: ToolCall) -> bool:
    return call.name in BUILTIN and BUILTIN[call.name].read_only


def _record(tx: Tx, session_id: str, call_id: str) -> ToolCall:
    call = log.find(tx, session_id, call_id)
    assert isinstance(call, ToolCall)
    return call
