import pytest

from tests.support.chat import TOOLSET


@pytest.fixture
async def worker(client):
    return await client.beta.agents.create(
        name="worker", description="Does the work.", model="mock", tools=[TOOLSET]
    )


@pytest.fixture
async def team(new_chat, worker):
    """A session whose agent can delegate to `worker`."""
    return await new_chat(multiagent={"type": "coordinator", "agents": [worker.id]})
