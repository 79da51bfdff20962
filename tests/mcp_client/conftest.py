import pytest

from tests.cli.harness import Cli
from tests.mcp_client.support import Fake, open_chat
from tests.support.server import KEY, Server


@pytest.fixture(scope="session")
async def mcp_server(tmp_path_factory, shared_model):
    """A Hostler that may reach loopback."""
    server = Server(tmp_path_factory.mktemp("mcp"), HOSTLER_ALLOW_PRIVATE_HOSTS="127.0.0.1")
    await server.start()
    await server.add_card("mock", shared_model)
    await server.add_card("mock-chat", shared_model, "openai-compatible", context_window=32_000)
    yield server
    assert await server.stop() == 0
    assert not any(word in server.output for word in ("Traceback", "FAKE")), server.output


@pytest.fixture
async def api(mcp_server):
    async with mcp_server.anthropic() as client:
        yield client


@pytest.fixture
async def new_fake():
    fakes = []

    async def start(tools=None):
        fakes.append(await Fake(tools).start())
        return fakes[-1]

    yield start
    for fake in fakes:
        await fake.stop()


@pytest.fixture
async def fake(new_fake):
    return await new_fake()


@pytest.fixture
async def talk(api, model):
    chats = []

    async def create(servers, client=api, **options):
        chats.append(await open_chat(client, model, servers, **options))
        return chats[-1]

    yield create
    for chat in chats:
        await chat.close()


@pytest.fixture
async def cli(tmp_path):
    yield (cli := Cli(tmp_path, HOSTLER_API_KEY=KEY))
    await cli.close()
