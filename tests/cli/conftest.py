import pytest

from tests.cli.harness import Cli, keys_for


@pytest.fixture
async def fresh(tmp_path):
    """An empty data directory, and no model key."""
    yield (cli := Cli(tmp_path))
    await cli.close()


@pytest.fixture(scope="module")
async def shared_cli(tmp_path_factory, shared_model):
    yield (cli := Cli(tmp_path_factory.mktemp("cli"), **keys_for(shared_model)))
    await cli.close()


@pytest.fixture
def cli(shared_cli, model):
    """Its background engine lasts for a module, and reaches the mock model by a key."""
    return shared_cli
