"""A session's state, as a pure fold of its records.

It stays small however long the log grows, so every commit stores it as the snapshot.
"""

from datetime import datetime

import msgspec
from msgspec import Struct, field

from hostler.core.records import (
    MAIN,
    Approval,
    CallStarted,
    ModelEnded,
    ModelStarted,
    Record,
    Runner,
    Standing,
    StatusChanged,
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
    is_input,
)
from hostler.core.usage import Usage


class OpenCall(Struct):
    """A call without a result. One that `awaits_client` is an open action."""

    runner: Runner
    needs_approval: bool
    denied: bool = False
    denial: str | None = None  # what the person who denied it said
    started: bool = False

    @property
    def awaits_client(self) -> bool:
        return self.needs_approval or (self.runner == "client" and not self.denied)


class Stopwatch(Struct):
    seconds: float = 0
    since: datetime | None = None

    def read(self, at: datetime) -> float:
        return self.seconds + (max((at - self.since).total_seconds(), 0) if self.since else 0)

    def set(self, running: bool, at: datetime) -> None:
        self.seconds, self.since = self.read(at), at if running else None


class ThreadState(Struct):
    standing: Standing = field(default_factory=Standing)
    turn: str | None = None
    request: str | None = None  # the model request in flight
    calls: dict[str, OpenCall] = {}
    steps: int = 0  # in this turn
    turn_usage: Usage = Usage()
    usage: Usage = Usage()
    active: Stopwatch = field(default_factory=Stopwatch)

    @property
    def waiting_on(self) -> list[str]:
        return [call_id for call_id, call in self.calls.items() if call.awaits_client]

    @property
    def next_call(self) -> str | None:
        """The call that the server can settle now. None runs ahead of one awaiting approval."""
        for call_id, call in self.calls.items():
            if call.denied:
                return call_id
            if call.runner == "server":
                return None if call.needs_approval else call_id
        return None

    @property
    def blocked(self) -> bool:
        return bool(self.calls) and self.next_call is None


class SessionState(Struct):
    threads: dict[str, ThreadState] = field(default_factory=lambda: {MAIN: ThreadState()})
    standing: Standing = field(default_factory=Standing)
    usage: Usage = Usage()
    active: Stopwatch = field(default_factory=Stopwatch)
    inputs_taken: int = 0
    updated_at: datetime | None = None

    def apply(self, record: Record) -> None:
        thread = self.threads[record.thread]
        self.updated_at = record.at
        self.inputs_taken += is_input(record)
        match record:
            case ModelStarted():
                thread.request = record.id
            case ModelEnded():
                thread.request = None
                thread.steps += 1
                thread.turn_usage += record.usage
                thread.usage += record.usage
                self.usage += record.usage
            case ToolCall():
                thread.calls[record.id] = OpenCall(
                    record.runner, record.permission == "ask", record.permission == "deny"
                )
            case CallStarted():
                thread.calls[record.call_id].started = True
            case ToolResult():
                thread.calls.pop(record.call_id, None)
            case Approval():
                # An interrupt may have closed the call after the approval was accepted.
                if call := thread.calls.get(record.call_id):
                    call.needs_approval = False
                    call.denied, call.denial = not record.allow, record.message
            case TurnStarted():
                thread.turn, thread.turn_usage, thread.steps = record.turn, Usage(), 0
            case TurnEnded():
                thread.turn = None
            case StatusChanged():
                thread.standing = record.standing
                thread.active.set(record.standing.status == "running", record.at)
                if record.session:
                    self.standing = record.session
                    self.active.set(record.session.status == "running", record.at)

    def standing_with(self, thread_id: str, standing: Standing) -> Standing:
        """The session's standing once that thread has the given one."""
        standings = {name: thread.standing for name, thread in self.threads.items()}
        standings[thread_id] = standing
        for status in ("running", "retrying"):
            if any(each.status == status for each in standings.values()):
                return Standing(status)
        if waiting_on := [call for each in standings.values() for call in each.waiting_on]:
            return Standing("waiting", waiting_on=waiting_on)
        return standings[MAIN]

    def find_call(self, call_id: str) -> tuple[str, OpenCall] | None:
        for thread_id, thread in self.threads.items():
            if call := thread.calls.get(call_id):
                return thread_id, call
        return None

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


decode_state = msgspec.json.Decoder(SessionState).decode
