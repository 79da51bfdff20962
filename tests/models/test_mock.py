"""Other tests lean on the mock's strictness, and on how it finds its place in a script."""

import aiohttp
import pytest

from hostler.core.content import Text
from tests.models.talk import every_dialect
from tests.support.model import Reply, bash

USER = {"role": "user", "content": "Hi"}
CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "x", "input": {}}]}
RESULT = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "r"}]}


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([USER, CALL, USER], "without a result"),
        ([USER, RESULT], "without a call"),
        ([USER, CALL, RESULT, CALL, RESULT], "unique"),
        ([CALL, RESULT], "start and end"),
        ([{"role": "user", "content": " "}], "non-whitespace"),
        ([{"role": "user", "content": []}], "empty list"),
        ([{"content": "Hi"}], "malformed"),
    ],
)
async def test_a_bad_history_is_refused_and_noted(mock, messages, problem):
    body = {"model": "m", "max_tokens": 9, "stream": True, "messages": messages}
    async with (
        aiohttp.ClientSession(headers={"anthropic-version": "2023-06-01"}) as http,
        http.post(f"{mock.url}/v1/messages", json=body) as response,
    ):
        assert response.status == 400
    assert problem in mock.rejections.pop()


@every_dialect
async def test_the_reply_follows_the_history_and_the_latest_prompt(start, mock, dialect):
    talk = start(dialect, bash("ls", text="One", thinking="Hm"), Reply("Two"))
    said = [await talk.ask(), await talk.step(), await talk.step(), await talk.step()]
    talk.say(Text(mock.play(Reply("New")).prompt))
    said.append(await talk.ask())
    texts = [part.text for reply in said for part in reply.parts if isinstance(part, Text)]
    assert texts == ["One", "One", "Two", "Two", "New"]
