import pytest

from tests.api.openai.talk import Talk, connect
from tests.openai_environments.support import HOSTED


@pytest.fixture(scope="session")
async def openai(server):
    async with connect(server) as client:
        yield client


@pytest.fixture(scope="session")
def agents(openai):
    return openai.beta.agents


@pytest.fixture
async def start(agents, model):
    """Makes a session without input, and opens its stream."""
    talks = []

    async def create(agents=agents, agent_id=None, **environment):
        agent = {"agent_id": agent_id} if agent_id else {"agent": {"model": "mock"}}
        session = await agents.sessions.create(**agent, environment=HOSTED | environment)
        talks.append(talk := Talk(agents.sessions, model, session.id))
        talk.environment = session.environment
        return await talk.watch()

    yield create
    for talk in talks:
        await talk.close()
