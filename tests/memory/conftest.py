import pytest

from tests.files.conftest import chat_with as chat_with
from tests.memory.support import Store


@pytest.fixture
async def store(client):
    return await Store.create(client)
