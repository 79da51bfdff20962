import pytest

from tests.support.chat import TOOLSET, Chat


@pytest.fixture
async def chat_with(client, model):
    """Makes sessions with these resources, whose stream is already open."""
    chats = []

    async def create(*resources, client=client, tools=(TOOLSET,), **environment):
        agent = await client.beta.agents.create(name="tester", model="mock", tools=list(tools))
        saved = await client.beta.environments.create(name="tests", **environment)
        session = await client.beta.sessions.create(
            agent=agent.id, environment_id=saved.id, resources=list(resources)
        )
        chats.append(chat := Chat(client, model, session))
        return await chat.watch()

    yield create
    for chat in chats:
        await chat.close()
