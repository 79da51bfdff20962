"""Gives a session the memory and history stores that its agent asks for."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from hostler.core.agent_stores import StoreChoice, ids_of
from hostler.core.errors import Invalid
from hostler.core.specs import AgentSpec, Resource, SessionAgent
from hostler.runtime import history_stores, memories
from hostler.store.history_stores import stores as all_histories
from hostler.store.memories import stores as all_memories
from hostler.store.sql import Tx

MAX_STORES = 8  # of each kind
MAX_INSTRUCTIONS = 16_384


class Kind(NamedTuple):
    field: str  # of the spec
    get: Callable[[Tx, str], Resource]
    make: Callable[[Tx], Resource]


MEMORY = Kind("memory_stores", all_memories.get, memories.create_store)
HISTORY = Kind("history_stores", all_histories.get, history_stores.create)


def check(spec: AgentSpec) -> None:
    for choices in filter(None, (spec.memory_stores, spec.history_stores)):
        named = ids_of(choices)
        if len(choices) > MAX_STORES or len(set(named)) < len(named):
            problem = f"An agent has at most {MAX_STORES} stores of a kind, and each only once."
        elif not all(len(one) <= 100 and one.isprintable() for one in named):
            problem = "A store's id has at most 100 printable characters."
        elif any(len(choice.instructions or "") > MAX_INSTRUCTIONS for choice in choices):
            problem = f"A store's instructions have at most {MAX_INSTRUCTIONS:,} characters."
        else:
            continue
        raise Invalid(problem, param="tools")


def provided(tx: Tx, agent: SessionAgent, before: AgentSpec | None = None) -> SessionAgent:
    """With a store for each choice. Raises NotFound, unless the store was there `before`."""
    spec = agent.spec
    for kind in (MEMORY, HISTORY):
        if choices := getattr(spec, kind.field):
            check(spec)
            earlier = getattr(before, kind.field, [])
            spec = replace(spec, **{kind.field: _provided(tx, kind, choices, earlier)})
    roster = agent.roster if before else [provided(tx, member) for member in agent.roster]
    return replace(agent, spec=spec, roster=roster)


def _provided(
    tx: Tx, kind: Kind, choices: list[StoreChoice], earlier: list[StoreChoice]
) -> list[StoreChoice]:
    """A session whose tools are given again keeps the stores that were made for it."""
    own, named = ids_of([one for one in earlier if one.made]), ids_of(choices)
    spare = (store_id for store_id in own if store_id not in named)
    for store_id in set(named).difference(ids_of(earlier)):
        kind.get(tx, store_id)
    return [
        replace(one, made=one.store_id in own)
        if one.store_id
        else replace(one, store_id=next(spare, None) or kind.make(tx).id, made=True)
        for one in choices
    ]
