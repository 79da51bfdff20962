"""Servers, and proxies before them, that answer too much or not in MCP."""

import asyncio
import contextlib

from aiohttp import web

from tests.mcp_client.support import Fake, tool, use
from tests.support.chat import texts
from tests.support.model import Reply

DONE, STREAM, RESULT = Reply("Done."), "text/event-stream", "agent.mcp_tool_result"


def endless(kind, piece):
    async def answer(request):
        await (response := web.StreamResponse(headers={"content-type": kind})).prepare(request)
        with contextlib.suppress(ConnectionError):
            while True:
                await response.write(piece)
                answer.sent += len(piece)
                await asyncio.sleep(0)
        return response

    answer.sent = 0
    return answer


def fixed(**response):
    return lambda _: asyncio.sleep(0, web.Response(**response))


async def test_an_answer_that_is_not_the_servers_leaves_the_outcome_unknown(talk, fake):
    fake.results = {
        "proxy": fixed(status=504, text="Gateway timeout"),
        "page": fixed(text="<p>Sign in", content_type="text/html"),
        "json": endless("application/json", b" " * 2**16),
        "event": endless(STREAM, b"x" * 2**16),
    }
    fake.tools += map(tool, fake.results)
    chat = await talk({"s": fake.url})
    _, turn = await chat.play(*(use(f"mcp__s__{name}") for name in fake.results), DONE)

    proxy, _, *huge = results = texts(turn, RESULT)
    assert all("may have had effects" in text for text in results)
    assert "504" in proxy and all("over 32 MB" in text for text in huge)
    assert fake.calls == list(fake.results)
    assert len(fake.sent("initialize")) == 2  # the first two cost no connection


async def test_a_flood_is_read_slowly_and_a_stream_is_not_opened_over_and_over(talk):
    opened, fake = [], Fake([tool("flood")])

    async def come_back_at_once(request):
        opened.append(request)
        return web.Response(text="retry: 0\n\n", content_type=STREAM)

    fake.stream = come_back_at_once
    fake.results["flood"] = flood = endless(STREAM, (b":" + b"x" * 62 + b"\n") * 1000)
    await fake.start()
    chat = await talk({"s": {"type": "url", "url": fake.url, "call_seconds": 1}})
    _, turn = await chat.play(use("mcp__s__flood"), DONE)
    await fake.stop()

    assert "No answer came" in texts(turn, RESULT)[0]
    assert flood.sent < 40 * 2**20 and 0 < len(opened) < 50  # most of it lies in sockets' buffers
