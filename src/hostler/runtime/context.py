"""The SessionContext that harnesses are handed."""

from collections.abc import Callable
from dataclasses import dataclass

from hostler.core.conversation import Conversation, Reply, ToolDefinition
from hostler.core.records import Record
from hostler.core.specs import Session
from hostler.core.state import ThreadState
from hostler.harness.base import Harness
from hostler.runtime.cards import Cards
from hostler.runtime.feed import Feed
from hostler.runtime.model_calls import ModelCalls
from hostler.runtime.thread import MESSAGES, Thread
from hostler.runtime.tool_calls import ToolCalls
from hostler.runtime.toolbox import Toolbox
from hostler.sandbox.base import Sandboxes
from hostler.store.database import Database


@dataclass(frozen=True)
class Parts:
    """What running a session takes."""

    database: Database
    feed: Feed
    cards: Cards
    sandboxes: Sandboxes
    load_harness: Callable[[str | None], Callable[[], Harness]]
    model_retries: int


class Context:
    def __init__(self, thread: Thread, parts: Parts) -> None:
        self._thread = thread
        self._model_calls = ModelCalls(thread, parts.cards, parts.feed, parts.model_retries)
        self._tool_calls = ToolCalls(thread, parts.sandboxes)
        self._last_toolbox: Toolbox | None = None

    @property
    def session(self) -> Session:
        return self._thread.session

    @property
    def state(self) -> ThreadState:
        return self._thread.state

    @property
    def tools(self) -> list[ToolDefinition]:
        return self._toolbox.definitions

    @property
    def _toolbox(self) -> Toolbox:
        agent = self.session.agent.spec
        if self._last_toolbox is None or self._last_toolbox.agent is not agent:
            self._last_toolbox = Toolbox(agent, self.session.environment is not None)
        return self._last_toolbox

    async def read(self) -> list[Record]:
        return await self._thread.read()

    def append(self, *records: Record) -> None:
        self._thread.append(*records)

    def take_messages(self) -> None:
        if self._thread.journal.inputs:
            self._thread.take(self._thread.queued(MESSAGES))

    async def call_model(self, conversation: Conversation) -> Reply:
        return await self._model_calls.ask(conversation, self._toolbox)

    async def run_calls(self) -> bool:
        return await self._tool_calls.run(self._toolbox)
