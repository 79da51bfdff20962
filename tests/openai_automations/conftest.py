import pytest

from tests.api.openai.talk import connect
from tests.automation.support import Receiver
from tests.support.server import Server


@pytest.fixture(scope="session")
async def inbox():
    yield (receiver := await Receiver().start())
    await receiver.stop()


@pytest.fixture(scope="session")
async def host(tmp_path_factory, shared_model, inbox):
    """It may reach the receiver."""
    server = await Server(tmp_path_factory.mktemp("automations"), **inbox.variables).start()
    for name in ("mock", "claude-sonnet-4-5"):
        await server.add_card(name, shared_model)
    yield server
    assert await server.stop() == 0
    assert "Traceback" not in server.output, server.output


@pytest.fixture(scope="session")
async def sdk(host):
    async with connect(host) as client:
        yield client


@pytest.fixture(scope="session")
def agents(sdk):
    return sdk.beta.agents
