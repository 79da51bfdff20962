"""The `memory` and `history` tools."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from msgspec import Meta, Raw

from hostler.api.decoding import Body
from hostler.api.openai.draft import Draft
from hostler.api.openai.fields import parse
from hostler.api.openai.tools.kind import ToolKind
from hostler.api.pages import Json
from hostler.core.agent_stores import StoreChoice, ids_of
from hostler.core.errors import NotFound
from hostler.core.specs import AgentSpec
from hostler.runtime import agent_stores

StoreId = Annotated[str, Meta(pattern=r"^[^\x00]+\Z")]


class HistoryTool(Body, tag="history"):
    store_id: StoreId | None = None

    def choice(self) -> StoreChoice:
        return StoreChoice(self.store_id)


class MemoryTool(Body, tag="memory"):
    store_id: StoreId | None = None
    instructions: str | None = None
    memory_store_id: StoreId | None = None  # in a fetched agent that is sent back

    def choice(self) -> StoreChoice:
        return StoreChoice(self.store_id or self.memory_store_id, self.instructions)


def _read(
    kind: agent_stores.Kind,
    shape: type[MemoryTool] | type[HistoryTool],
    draft: Draft,
    given: dict[str, Raw],
) -> None:
    known, choices = ids_of(getattr(draft.spec, kind.field)), []
    for param, raw in given.items():
        tool: MemoryTool | HistoryTool = parse(raw, shape, param)
        choices.append(choice := tool.choice())
        try:
            if choice.store_id and choice.store_id not in known:
                kind.get(draft.tx, choice.store_id)
        except NotFound as error:
            error.param = f"{param}.store_id"
            raise
    draft.set(**{kind.field: choices})


def _render_memory(spec: AgentSpec, saved: bool) -> Iterator[Json]:
    for one in spec.memory_stores:
        ids = {"store_id": one.store_id, "memory_store_id": one.store_id}
        yield {"type": "memory", "instructions": one.instructions} | ids


def _render_history(spec: AgentSpec, saved: bool) -> Iterator[Json]:
    return ({"type": "history", "store_id": one.store_id} for one in spec.history_stores)


MEMORY = ToolKind(partial(_read, agent_stores.MEMORY, MemoryTool), _render_memory)
HISTORY = ToolKind(partial(_read, agent_stores.HISTORY, HistoryTool), _render_history)
