"""Goes on with the embedding that a stopped server left. With none, recall stays unloaded."""

from contextlib import suppress
from typing import TYPE_CHECKING

from hostler.core.access import FIRST_TENANT
from hostler.core.errors import Unavailable
from hostler.store import backlogs

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime


async def resume_embedding(runtime: "Runtime") -> None:
    with suppress(Unavailable):  # then a store's next search does it
        for backlog in await runtime.database.read(FIRST_TENANT, backlogs.of_all_tenants):
            from hostler.runtime.recall.search import Search

            await runtime.lazy.get(Search).resume(*backlog)
