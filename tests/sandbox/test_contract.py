"""What every back end must do. Add a new one to the `sandboxes` fixture."""

import asyncio
import random
import signal
from collections.abc import AsyncIterator
from contextlib import aclosing

import pytest

from hostler.sandbox.base import FileError, Sandboxes, SandboxLost
from hostler.sandbox.local import init_script
from hostler.sandbox.scripts import ScriptFailed, run_script
from tests.sandbox.support import Agent, back_end, eventually, stream


@pytest.fixture(scope="module", params=["local", "local without dash"])
async def sandboxes(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> AsyncIterator[Sandboxes]:
    async with back_end(tmp_path_factory.mktemp("data")) as sandboxes:
        with pytest.MonkeyPatch.context() as patch:
            if request.param == "local without dash":
                patch.setattr(init_script, "choose_shell", lambda: "bash")
            await sandboxes.check()
        yield sandboxes


@pytest.fixture
async def agent(sandboxes: Sandboxes) -> AsyncIterator[Agent]:
    yield (agent := Agent(sandboxes))
    await sandboxes.destroy(agent.session_id)


async def output(agent: Agent, script: str, *args: str) -> bytes:
    return b"".join([chunk async for chunk in run_script(await agent.sandbox(), script, *args)])


async def test_a_process_has_three_streams_and_a_status(agent: Agent) -> None:
    sandbox = await agent.sandbox()
    stdin, stdout, stderr = await sandbox.pipes(3)
    argv = ["bash", "-c", "tr a-z A-Z; pwd >&2; exit 7"]
    process = await sandbox.spawn(argv, stdin=stdin, stdout=stdout, stderr=stderr)
    stdin.write(b"hello")
    await stdin.drain()
    stdin.close()
    assert await process.exited == 7
    out, err = bytearray(), bytearray()
    assert not await stdout.flush(out.extend)
    assert not await stderr.flush(err.extend)
    assert (out, err) == (b"HELLO", b"/workspace\n")


async def test_arguments_arrive_unchanged(agent: Agent) -> None:
    every_character = "".join(map(chr, range(1, 0x900)))
    args = ["", "a b", "'\"\\$(x)`y`", "one\ntwo\n", "-n", every_character, "x" * 100_000]
    assert await output(agent, "printf '%s\\0' \"$@\"", *args) == "\0".join([*args, ""]).encode()


async def test_a_missing_program_exits_with_127(agent: Agent) -> None:
    process = await (await agent.sandbox()).spawn(["no-such-program"])
    assert await process.exited == 127


async def test_processes_that_run_together_get_their_own_statuses(agent: Agent) -> None:
    sandbox = await agent.sandbox()
    argvs = [["sh", "-c", f"exit {status}"] for status in range(60)]
    processes = await asyncio.gather(*map(sandbox.spawn, argvs))
    assert [await process.exited for process in processes] == list(range(60))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGKILL])
async def test_signals_reach_a_process(agent: Agent, number: int) -> None:
    process = await (await agent.sandbox()).spawn(["sleep", "300"])

    async def is_running() -> bool:
        return "sleep 300" in await agent.programs()

    await eventually(is_running)
    process.signal(number)
    assert await process.exited == 128 + number


async def test_kill_ends_a_whole_tree_and_no_other(agent: Agent) -> None:
    sandbox = await agent.sandbox()
    await sandbox.spawn(["sleep", "111"])
    script = "trap '' TERM; (setsid env -i sleep 300 &); touch up; sleep 300"
    process = await sandbox.spawn(["bash", "-c", script])
    await agent.wait_for_file("up")
    await process.kill()
    assert process.exited.result() == 137
    assert await agent.programs() == ["sleep 111"]


async def test_signalling_ones_own_group_spares_other_processes(agent: Agent) -> None:
    await agent.sh("kept=yes")
    with pytest.raises(ScriptFailed, match="143"):
        await output(agent, "kill 0")
    assert await agent.sh("echo $kept") == "yes"


async def test_orphans_are_reaped(agent: Agent) -> None:
    pid = await agent.sh("(sleep 0.05 >/dev/null & echo $!)")
    assert await agent.succeeds(f"while [[ -e /proc/{pid} ]]; do sleep 0.01; done")


async def test_a_pipe_tells_whether_a_writer_remains(agent: Agent) -> None:
    sandbox = await agent.sandbox()
    (pipe,) = await sandbox.pipes(1)
    process = await sandbox.spawn(["bash", "-c", f"exec >{pipe.path}; echo hi; sleep 300 &"])
    await process.exited
    seen = bytearray()
    assert await pipe.flush(seen.extend)
    await process.kill()
    assert not await pipe.flush(seen.extend)
    assert seen == b"hi\n"


async def test_files_stream_in_and_out(agent: Agent) -> None:
    chunks = [random.Random(seed).randbytes(700_000) for seed in range(4)]
    await (await agent.sandbox()).write_file("new/é\n/data", stream(*chunks), 2_800_000)
    assert await agent.get("/workspace/new/é\n/data") == b"".join(chunks)


async def test_a_write_that_falls_short_changes_nothing(agent: Agent) -> None:
    await agent.put("a", b"old")
    with pytest.raises(FileError, match="cut short"):
        await (await agent.sandbox()).write_file("a", stream(b"ne"), 3)
    assert await agent.sh("ls -A; cat a") == "a\nold"


async def test_a_cancelled_write_changes_nothing(agent: Agent) -> None:
    await agent.put("a", b"old")
    halfway = asyncio.Event()

    async def stalling() -> AsyncIterator[bytes]:
        yield bytes(500_000)
        halfway.set()
        await asyncio.Event().wait()

    task = asyncio.create_task((await agent.sandbox()).write_file("a", stalling(), 10**6))
    await halfway.wait()
    task.cancel()
    await asyncio.wait([task])
    assert await agent.sh("ls -A; cat a") == "a\nold"


async def test_closing_a_read_early_stops_it(agent: Agent) -> None:
    await agent.sh("truncate -s 10G big")
    async with aclosing((await agent.sandbox()).read_file("big")) as chunks:
        assert await anext(chunks)
    assert await agent.programs() == []


async def test_release_keeps_files_and_ends_everything_else(agent: Agent) -> None:
    await agent.sh("echo 1 >a; echo 2 >~/b; echo 3 >/mnt/session/outputs/c; touch /tmp/d")
    old = await agent.sandbox()
    process = await old.spawn(["sleep", "300"])
    await agent.sandboxes.release(agent.session_id)
    assert process.exited.done()
    with pytest.raises(SandboxLost):
        await old.spawn(["true"])
    with pytest.raises(SandboxLost):
        await old.pipes(1)
    assert await output(agent, "cat a ~/b /mnt/session/outputs/c; ls -A /tmp") == b"1\n2\n3\n"


async def test_destroy_deletes_files(agent: Agent) -> None:
    await agent.sh("touch a ~/b /mnt/session/outputs/c")
    await agent.sandboxes.destroy(agent.session_id)
    assert await agent.sh("find . ~ /mnt/session/outputs -type f") == ""


async def test_a_session_has_one_sandbox_however_it_is_opened(agent: Agent) -> None:
    first, *others = [asyncio.create_task(agent.sandbox()) for _ in range(5)]
    await asyncio.sleep(0)
    first.cancel()
    assert len(set(await asyncio.gather(*others))) == 1


async def test_sessions_do_not_see_each_other(agent: Agent) -> None:
    await agent.sh("touch mine ~/mine /tmp/mine /dev/shm/mine; sleep 300 &")
    other = Agent(agent.sandboxes)
    assert await other.sh("find /workspace ~ /tmp /dev/shm /mnt -name mine") == ""
    assert await other.programs() == []
