"""The terminal's WebSocket."""

import asyncio
import hashlib
import random

import pytest
from aiohttp import WSServerHandshakeError

from tests.support.chat import eventually


async def refusal(box, key, **query):
    with pytest.raises(WSServerHandshakeError) as refused:
        await box.terminal(key, **query)
    return refused.value.status


async def runs(box, command, wanted=True):
    async def check():
        return (command in await box.commands()) == wanted

    await eventually(check, 30)


async def test_job_control_resizing_and_the_exit_status(box, chat):
    terminal = await box.terminal(columns=91, rows=17)
    await terminal.type("stty size </dev/tty; sleep 100\n")
    await terminal.expect("17 91")
    await runs(box, "sleep 100")
    await terminal.type("\x1a")
    await terminal.expect("Stopped")
    await terminal.socket.send_json({"type": "resize", "columns": 120, "rows": 40})
    await terminal.type("stty size; kill -9 %1; sleep 101\n")
    await terminal.expect("40 120")
    await runs(box, "sleep 101")
    await terminal.type("\x03")
    await terminal.expect("^C")
    await terminal.type("echo é >made; exit 7\n")

    assert await terminal.end() == {"type": "exit", "status": 7}
    assert (await chat.records("checkpointed"))[-1]["files"] >= 1


async def test_pipes_carry_any_bytes_and_keep_errors_apart(box):
    data = random.Random(2).randbytes(2_000_000)
    terminal = await box.terminal(command="tee >(sha1sum >&2); wait $!; kill $$", tty="false")
    ending = asyncio.create_task(terminal.end())
    await terminal.socket.send_bytes(data)
    await terminal.socket.send_json({"type": "eof"})

    assert (await ending)["status"] == 143
    assert terminal.streams[1] == data
    assert terminal.streams[2].startswith(hashlib.sha1(data).hexdigest().encode())


async def test_a_client_that_does_not_read_holds_the_program_up(box):
    command = "head -c 60000000 /dev/zero; touch finished"
    terminal = await box.terminal(command=command, tty="false")
    await asyncio.sleep(0.5)
    assert (await box.get("/files", path="finished")).status_code == 404
    await terminal.end()
    assert len(terminal.streams[1]) == 60_000_000


async def test_leaving_hangs_up_but_spares_what_was_detached(box):
    terminal = await box.terminal()
    await terminal.type("nohup sleep 100 & sleep 101\n")
    await runs(box, "sleep 100")
    await runs(box, "sleep 101")
    await terminal.socket.close()
    await runs(box, "sleep 101", False)
    assert "sleep 100" in await box.commands()


async def test_who_may_open_one(box, new_chat):
    ticket, strange = [(await box.post("/terminal/tickets")).json()["ticket"] for _ in "12"]
    terminal = await box.terminal(None, ticket=ticket)
    await terminal.socket.send_str("ls\n")

    assert "binary" in (await terminal.end())["message"]
    assert await refusal(box, None, ticket=ticket) == 401
    assert await refusal(box, None) == 401
    assert await refusal(box, (await box.new_key("viewer"))["key"]) == 403
    assert await refusal(box, key := (await box.new_key("member"))["key"], rows=0) == 400
    await box.post("/archive")
    assert await refusal(box, key) == 400
    box.path = f"/v1/oma/sessions/{(await new_chat()).id}"
    assert await refusal(box, None, ticket=strange) == 401


async def test_a_revoked_key_loses_its_terminal_and_its_tickets(box):
    key = await box.new_key("member")
    used, spare = [(await box.post("/terminal/tickets", key["key"])).json()["ticket"] for _ in "12"]
    terminal = await box.terminal(None, ticket=used, command="nohup sleep 100 & sleep 101")
    await runs(box, "sleep 100")
    await box.http.delete(f"/v1/oma/api_keys/{key['id']}")

    assert "not valid" in (await terminal.end())["message"]
    assert "sleep 100" not in await box.commands()
    assert await refusal(box, None, ticket=spare) == 401
