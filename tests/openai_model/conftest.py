import pytest

from tests.api.openai.talk import NONE, Talk, connect


@pytest.fixture(scope="session")
async def agents(server):
    async with connect(server) as client:
        yield client.beta.agents


@pytest.fixture
async def begin(agents, model):
    """Starts a session whose first turn plays these answers. Its `script` has the requests."""
    talks = []

    async def create(*answers, through=None, session=None, **agent):
        sessions, script = through or agents.sessions, model.play(*answers)
        fields = {"environment": NONE, "input": script.prompt} | (session or {})
        made = await sessions.create(agent={"model": "mock"} | agent, **fields)
        talks.append(talk := Talk(sessions, model, made.id))
        talk.script = script
        return await talk.watch()

    yield create
    for talk in talks:
        await talk.close()
