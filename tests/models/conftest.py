import os
from collections.abc import AsyncIterator, Callable
from functools import partial

import pytest

from hostler.models.client import ModelClient
from tests.models.talk import Talk
from tests.support.model import MockModel


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def mock() -> AsyncIterator[MockModel]:
    model = MockModel()
    await model.start()
    yield model
    await model.stop()
    assert model.rejections == []


@pytest.fixture
async def client() -> AsyncIterator[ModelClient]:
    client = ModelClient([])
    yield client
    await client.close()


@pytest.fixture
def start(client: ModelClient, mock: MockModel) -> Callable[..., Talk]:
    return partial(Talk, client, mock)
