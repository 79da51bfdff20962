"""What a kit is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from hostler.core.records import Input, MessageReceived, Reminder, UserMessage
from hostler.core.specs import Policy
from hostler.runtime.thread import Thread
from hostler.tools.base import Tool

if TYPE_CHECKING:
    from hostler.runtime.context import Context
    from hostler.runtime.services import Runtime


class Offer(NamedTuple):
    """A tool that is not `declared` can be called, but the model is not told of it."""

    tool: Tool
    policy: Policy = "allow"
    declared: bool = True


def tasks_in(messages: Sequence[Input]) -> list[UserMessage | MessageReceived]:
    """What a thread is asked to do: by the user, or by the thread that started it."""
    return [
        one
        for one in messages
        if isinstance(one, UserMessage) or (isinstance(one, MessageReceived) and one.from_parent)
    ]


class Kit:
    """One thread's. It can be dropped between turns, so what must last goes in the log.

    `offers` and `briefing` open the prompt, so change them seldom, and only by assigning anew.
    An interrupt cancels any method but `end_turn`.
    """

    offers: Sequence[Offer] = ()
    briefing = ""  # for the system prompt

    def __init__(self, runtime: "Runtime", thread: Thread, context: "Context") -> None:
        self.runtime = runtime
        self.thread = thread
        self.context = context
        self.tenant = thread.journal.tenant

    async def start_turn(self) -> None:
        """Also when a turn resumes after a restart, before its open calls run."""

    async def before_step(self, messages: Sequence[Input]) -> None:
        """Before each model call, with the messages that have joined the log since the last."""

    async def before_waiting(self) -> None:
        """When calls have run, and the next must wait for a person or a client."""

    async def end_turn(self) -> None:
        """Before the turn's checkpoint, however the turn ends."""

    def tell(self, text: str) -> None:
        """Words for the model. Only in `before_step`, since no call may be open."""
        self.thread.append(Reminder(kind="context", text=text))
