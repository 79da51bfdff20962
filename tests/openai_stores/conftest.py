import pytest

from tests.api.openai.talk import connect


@pytest.fixture(scope="session")
async def openai(server):
    async with connect(server) as client:
        yield client
