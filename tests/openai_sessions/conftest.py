import pytest

from tests.api.openai.talk import NONE, Talk, connect
from tests.mcp_client.support import Fake
from tests.support.chat import eventually
from tests.support.model import Reply
from tests.support.server import Server
from tests.web.site import Site


@pytest.fixture(scope="session")
async def engine():
    """Plays the only search engine, and the pages that it finds."""
    yield (site := await Site().start())
    await site.stop()


@pytest.fixture(scope="session")
async def host(tmp_path_factory, shared_model, engine):
    """A Hostler that may reach loopback."""
    server = Server(
        tmp_path_factory.mktemp("openai"),
        HOSTLER_ALLOW_PRIVATE_HOSTS="127.0.0.1",
        HOSTLER_SEARCH_ENGINES="searxng",
        HOSTLER_SEARXNG_URL=f"{engine.url}/searxng/",
    )
    await server.start()
    for name in ("mock", "other"):
        await server.add_card(name, shared_model)
    await server.add_card("mock-chat", shared_model, "openai-compatible")
    yield server
    assert await server.stop() == 0
    assert not any(word in server.output for word in ("Traceback", "FAKE")), server.output


@pytest.fixture(scope="session")
async def agents(host):
    async with connect(host) as client:
        yield client.beta.agents


@pytest.fixture(scope="session")
async def anthropic(host):
    async with host.anthropic() as client:
        yield client


@pytest.fixture
async def fake():
    yield (server := await Fake().start())
    await server.stop()


@pytest.fixture
def taken(host):
    """Waits until a running session has taken all its inputs."""

    async def is_empty(talk):
        async with host.http() as http:
            return not (await http.get(f"/v1/oma/sessions/{talk.id}/events")).json()["queued"]

    return lambda talk: eventually(lambda: is_empty(talk))


@pytest.fixture
async def start(agents, model):
    """Makes a session, and returns it after its first turn with a stream open."""
    talks = []

    async def create(*tools, **fields):
        script = model.play(Reply("First."))
        usual = {"environment": NONE, "input": script.prompt}
        if "agent_id" not in fields:
            usual["agent"] = {"model": "mock", "tools": tools}
        session = await agents.sessions.create(**usual | fields)
        talks.append(talk := Talk(agents.sessions, model, session.id))
        talk.session, talk.first = await talk.reaches("idle"), script
        return await talk.watch()

    yield create
    for talk in talks:
        await talk.close()
