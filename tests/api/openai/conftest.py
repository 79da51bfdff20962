import pytest

from tests.api.openai.talk import Talk, connect


@pytest.fixture(scope="session")
async def sessions(server):
    async with connect(server) as client:
        yield client.beta.agents.sessions


@pytest.fixture
async def new_talk(sessions, model):
    talks = []

    async def create(**agent):
        talks.append(talk := await Talk.create(sessions, model, **agent))
        return talk

    yield create
    for talk in talks:
        await talk.close()


@pytest.fixture
async def talk(new_talk):
    return await new_talk()
