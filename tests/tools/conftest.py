import asyncio
from collections.abc import AsyncIterator

import pytest

from hostler.sandbox.base import Sandboxes
from tests.sandbox.support import Agent, back_end


@pytest.fixture(scope="module")
async def sandboxes(tmp_path_factory: pytest.TempPathFactory) -> AsyncIterator[Sandboxes]:
    async with back_end(tmp_path_factory.mktemp("data")) as sandboxes:
        yield sandboxes


@pytest.fixture
async def agent(sandboxes: Sandboxes) -> AsyncIterator[Agent]:
    yield (agent := Agent(sandboxes))
    await sandboxes.release(agent.session_id)
    await asyncio.gather(*agent.notices.values())
