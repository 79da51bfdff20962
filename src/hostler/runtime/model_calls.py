"""Asks a thread's model, with visible and bounded retries, and records what it says."""

import asyncio
import itertools
import random
from typing import Literal

from hostler.core.content import Text
from hostler.core.context import TurnFailed
from hostler.core.conversation import Call, Conversation, ModelError, Reply, Thought
from hostler.core.ids import new_id
from hostler.core.records import (
    AgentMessage,
    Delta,
    ErrorRaised,
    Failure,
    ModelEnded,
    ModelStarted,
    Notice,
    Record,
    Thinking,
)
from hostler.runtime.cards import Cards
from hostler.runtime.feed import Feed
from hostler.runtime.thread import Thread
from hostler.runtime.toolbox import Toolbox

LONGEST_BACKOFF = 15
LONGEST_WAIT = 120  # a provider that asks for more ends the turn, which can be resumed


class ModelCalls:
    def __init__(self, thread: Thread, cards: Cards, feed: Feed, retries: int) -> None:
        self._thread = thread
        self._cards = cards
        self._feed = feed
        self._retries = retries

    async def ask(self, conversation: Conversation, toolbox: Toolbox) -> Reply:
        for retry in itertools.count():
            try:
                return await self._attempt(conversation, toolbox)
            except ModelError as error:
                await self._back_off(error, retry)
        raise AssertionError

    async def _attempt(self, conversation: Conversation, toolbox: Toolbox) -> Reply:
        thread, choice = self._thread, toolbox.agent.model
        await thread.journal.keep_up()
        thread.append(started := ModelStarted(model=choice.id))
        previews = _Previews(thread, self._feed)
        try:
            endpoint, key = await self._cards.resolve(thread.journal.tenant, choice.id)
            reply = await self._cards.client.complete(endpoint, key, choice, conversation, previews)
        except ModelError as error:
            thread.append(ModelEnded(start_id=started.id, usage=error.usage))
            raise
        thread.append(
            *_records(reply, previews.ids, toolbox),
            ModelEnded(
                start_id=started.id, usage=reply.usage, stop=reply.stop, origin=reply.origin
            ),
        )
        if reply.warning:
            thread.append(Notice(code="prompt_cut", message=reply.warning))
        return reply

    async def _back_off(self, error: ModelError, retry: int) -> None:
        if not error.transient:
            raise TurnFailed(error.kind, error.message)
        if retry >= self._retries:
            raise TurnFailed(error.kind, f"{error.message} (gave up after {retry + 1} attempts)")
        wait = error.retry_after or min(0.5 * 2**retry, LONGEST_BACKOFF) * random.uniform(0.75, 1)
        if wait > LONGEST_WAIT:
            raise TurnFailed(
                error.kind,
                f"{error.message} (the provider asks to wait {wait:.0f} s; "
                "send a message after that to go on)",
            )
        self._thread.append(
            ErrorRaised(failure=Failure(error.kind, error.message), will_retry=True)
        )
        self._thread.set_status("retrying")
        await asyncio.sleep(wait)
        self._thread.set_status("running")


class _Previews:
    """Sends deltas under the ids that their records will have."""

    def __init__(self, thread: Thread, feed: Feed) -> None:
        self.ids: dict[int, str] = {}
        self._thread = thread
        self._feed = feed
        self._unwatched: set[int] = set()

    def __call__(self, index: int, kind: Literal["text", "thinking"], text: str) -> None:
        if index in self._unwatched:
            return
        thread = self._thread
        if first := index not in self.ids:
            if not self._feed.wants_deltas(thread.session.id):
                self._unwatched.add(index)
                return
            self.ids[index] = new_id()
        thread.journal.preview(
            Delta(self.ids[index], kind, text, first, thread.id, thread.state.turn)
        )


def _records(reply: Reply, ids: dict[int, str], toolbox: Toolbox) -> list[Record]:
    records: list[Record] = []
    for index, part in enumerate(reply.parts):
        match part:
            case Thought(text, state):
                records.append(Thinking(id=ids.get(index) or new_id(), text=text, state=state))
            case Text(text) if text.strip() or index in ids:
                records.append(AgentMessage(id=ids.get(index) or new_id(), text=text))
            case Call() if reply.stop != "refusal":
                records.append(toolbox.judge(part))
    return records
