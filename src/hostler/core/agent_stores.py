"""The memory and history stores that an agent has tools for."""

from hostler.core.content import Strict


class StoreChoice(Strict):
    """Without a `store_id`, each session gets a store of its own, and its copy says `made`."""

    store_id: str | None = None
    instructions: str | None = None
    made: bool = False


def ids_of(choices: list[StoreChoice]) -> list[str]:
    return [choice.store_id for choice in choices if choice.store_id]
