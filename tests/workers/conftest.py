import pytest

from tests.workers.site import Site


@pytest.fixture
async def site(server, model, tmp_path):
    async with Site(server, model, tmp_path) as site:
        yield site
