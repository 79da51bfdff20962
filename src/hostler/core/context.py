"""What a harness may do to a session. The runtime implements it and supplies the durability."""

from typing import Protocol

from hostler.core.conversation import Conversation, Reply, ToolDefinition
from hostler.core.records import Failure, FailureKind, Record
from hostler.core.specs import Session
from hostler.core.state import ThreadState


class TurnFailed(Exception):
    """Ends the turn with a stated reason. The session stays usable."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)


class SessionContext(Protocol):
    """One thread of one session. An interrupt cancels whichever call is being awaited."""

    @property
    def session(self) -> Session: ...

    @property
    def state(self) -> ThreadState: ...

    @property
    def tools(self) -> list[ToolDefinition]:
        """The same list object for as long as the agent's tools stay the same."""

    async def read(self) -> list[Record]:
        """The thread's records since the last call; at first, all that a model's context needs."""

    def append(self, *records: Record) -> None:
        """Add to the log. What is appended without awaiting in between is committed together."""

    def take_messages(self) -> None:
        """Move the messages that wait in the inbox to the log."""

    async def call_model(self, conversation: Conversation) -> Reply:
        """Ask the agent's model, with retries, and record its reply. Raises TurnFailed."""

    async def run_calls(self) -> bool:
        """Settle the open tool calls. False means that some still wait for the client."""
