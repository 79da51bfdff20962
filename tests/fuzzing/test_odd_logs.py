"""Odd values that reach the log by another way than a request's fields."""

import json

import pytest

from tests.fuzzing import odd
from tests.history.test_archives import IMPORT, STORED, members, packed
from tests.support.chat import Chat
from tests.support.model import Call, Reply, bash

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]

TEXTS = ["a\0b", odd.WIDE, "%_\\"]
PAGE = "log/000000001.jsonl"


@pytest.fixture
async def server(own_server, database_url):
    server = await own_server(HOSTLER_DATABASE_URL=database_url, HOSTLER_WARM_SANDBOXES="0")
    yield server
    async with server.http() as http:
        for path in ("sessions?search=a", "inbox", "usage"):
            assert (await http.get(f"/v1/oma/{path}")).status_code == 200, path
    assert "Traceback" not in server.output and "ERROR" not in server.output, server.output


async def test_odd_archives(server):
    """The first record of each type has each of its texts and numbers replaced in turn."""
    parts, wrong = members(STORED), []
    records = [json.loads(line) for line in parts[PAGE].splitlines()]
    firsts = {record["type"]: at for at, record in reversed(list(enumerate(records)))}
    async with server.http() as http:
        for at in firsts.values():
            for key, right in records[at].items():
                for value in {str: TEXTS[:2], int: [2**63 - 1]}.get(type(right), ()):
                    log = [*records[:at], records[at] | {key: value}, *records[at + 1 :]]
                    page = "\n".join(map(json.dumps, log)).encode()
                    answer = await http.post(IMPORT, content=packed(parts | {PAGE: page}))
                    if answer.status_code >= 500:
                        wrong.append((records[at]["type"], key, answer.text[:200]))
    assert not wrong


async def test_odd_replies(server, model):
    async with server.anthropic() as client:
        for text in TEXTS:
            chat = await Chat.create(client, model)
            await chat.watch()
            made_up = Reply(text, calls=[Call(text, {text: text})], thinking=text)
            write = Call("write", {"file_path": "/mnt/session/outputs/a", "content": text})
            steps = made_up, Reply(calls=[write]), bash(r"printf 'a\0b\xff'"), Reply(text)
            _, turn = await chat.play(*steps)
            assert turn[-1].stop_reason.type == "end_turn", turn[-2:]
            await chat.still_works()
            await chat.close()
