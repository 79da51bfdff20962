import pytest


@pytest.fixture
async def vault(client):
    return await client.beta.vaults.create(display_name="Tests")
