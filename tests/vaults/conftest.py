import pytest

from tests.support.server import Server
from tests.vaults.support import Provider


@pytest.fixture(scope="session")
async def shared_provider(tmp_path_factory):
    yield (provider := await Provider().start(tmp_path_factory.mktemp("provider")))
    await provider.stop()


@pytest.fixture
def provider(shared_provider):
    shared_provider.reset()
    return shared_provider


@pytest.fixture(scope="session")
async def vault_server(tmp_path_factory, shared_model, shared_provider):
    """It trusts the provider, and may reach it."""
    server = await Server(tmp_path_factory.mktemp("vaults"), **shared_provider.variables).start()
    await server.add_card("mock", shared_model)
    yield server
    assert await server.stop() == 0
    assert not any(word in server.output for word in ("Traceback", "tok_FAKE", "-token-"))


@pytest.fixture
async def client(vault_server):
    async with vault_server.anthropic() as client:
        yield client


@pytest.fixture
async def vault(client):
    return await client.beta.vaults.create(display_name="Tests")
