import aiohttp
import pytest

from tests.controls.box import Box, OnlyLoopback


@pytest.fixture
async def web():
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=OnlyLoopback())
    ) as web:
        yield web


@pytest.fixture
def box(server, http, web, chat):
    return Box(server, http, web, chat.id)
