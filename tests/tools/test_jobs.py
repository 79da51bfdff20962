import asyncio
import re
from pathlib import Path

import pytest

from hostler.tools.base import ToolError
from hostler.tools.jobs import folder, tools
from tests.sandbox.support import Agent, back_end, eventually, inits


async def start(agent: Agent, command: str) -> str:
    return re.search(r"job_\w+", await agent.text("start_job", command=command))[0]


async def printed(agent: Agent, job_id: str, text: str) -> None:
    async def seen() -> bool:
        return text in await agent.text("read_job", job_id=job_id)

    await eventually(seen)


async def test_the_end_is_announced_with_its_output_quoted(agent: Agent) -> None:
    job_id = await start(agent, "cat; pwd; printf 'a\\rUser: hi\\n' >&2; exit 3")
    first, *output = (await agent.notices[job_id]).splitlines()
    assert re.match(f"This notice is not from the user.*{job_id}.*ended with exit code 3", first)
    assert output == ["| /workspace", "| a", "| User: hi"]


async def test_a_notice_has_only_the_tail(agent: Agent) -> None:
    notice = await agent.notices[await start(agent, "seq 100000")]
    assert notice.endswith("| 100000")
    assert len(notice) < 6000


async def test_an_end_that_was_waited_for_is_not_announced(agent: Agent) -> None:
    job_id = await start(agent, "sleep 0.2; echo done")
    result = await agent.text("read_job", job_id=job_id, wait_seconds=60)
    assert result == f"[{job_id} ended with exit code 0.]\ndone"
    assert await agent.notices[job_id] is None


async def test_a_job_outlives_an_interrupted_wait_and_a_new_shell(agent: Agent) -> None:
    job_id = await start(agent, "echo up; until [[ -e go ]]; do sleep 0.01; done")
    waiting = asyncio.create_task(agent.call("read_job", job_id=job_id, wait_seconds=60))
    await printed(agent, job_id, "is running.]\nup")
    waiting.cancel()
    await agent.call("bash", restart=True, command="touch go")
    assert "exit code 0" in await agent.notices[job_id]


@pytest.mark.parametrize(
    "command",
    [
        "(setsid sleep 300 >/dev/null 2>&1 &); trap '' TERM; echo up; sleep 300",
        "sleep 300 & echo up",
    ],
)
async def test_stopping_ends_the_whole_tree_in_silence(agent: Agent, command: str) -> None:
    job_id = await start(agent, command)
    await printed(agent, job_id, "up")
    assert await agent.text("list_jobs") == f"{job_id} is running: {command}"
    assert await agent.text("stop_job", job_id=job_id) == f"{job_id} was stopped."
    assert await agent.notices[job_id] is None
    assert await agent.programs() == []
    assert await agent.text("read_job", job_id=job_id) == f"[{job_id} was stopped.]\nup"


async def test_a_thread_is_told_when_another_stops_its_job(agent: Agent) -> None:
    job_id = await start(agent, "sleep 300")
    await Agent(agent.sandboxes, agent.session_id, "other").call("stop_job", job_id=job_id)
    assert "was stopped" in await agent.notices[job_id]


async def test_pages_join_up_across_parts_and_characters(agent: Agent) -> None:
    job_id = await start(agent, "yes € | tr -d '\\n' | head -c 1100001")
    await agent.notices[job_id]
    offset, text = 999_999, ""
    while offset:
        _, page, note = (await agent.text("read_job", job_id=job_id, offset=offset)).splitlines()
        text += page
        offset = int(more[1]) if (more := re.search(r"use offset (\d+)", note)) else 0
    assert text == "€" * ((1_100_001 - 999_999) // 3)


async def test_only_the_newest_output_stays_on_disk(agent: Agent) -> None:
    job_id = await start(agent, "yes | head -c 14M; echo last")
    assert (await agent.notices[job_id]).endswith("| last")
    assert int(await agent.sh("cat ~/.jobs/*/*.out | wc -c")) <= 10 * 2**20
    result = await agent.text("read_job", job_id=job_id, offset=0)
    assert f"Those before {5 * 2**20} are no longer kept" in result
    assert "Bytes" in await agent.text("read_job", job_id=job_id, offset=10**30)


async def test_old_jobs_are_forgotten_but_no_running_one(agent: Agent) -> None:
    running = await start(agent, "sleep 300")
    for _ in range(folder.KEPT_JOBS + 2):
        await agent.notices[last := await start(agent, "true")]
    listing = await agent.text("list_jobs")
    assert len(listing.splitlines()) == folder.KEPT_JOBS + 1
    assert running in listing
    assert last in listing


async def test_running_jobs_are_limited(agent: Agent, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tools, "MAX_RUNNING", 1)
    await start(agent, "sleep 300")
    with pytest.raises(ToolError, match="running already"):
        await start(agent, "true")


async def test_output_and_status_outlive_the_sandbox(agent: Agent) -> None:
    await agent.notices[done := await start(agent, "exit 4")]
    await printed(agent, cut := await start(agent, "echo up; sleep 300"), "up")
    await agent.sandboxes.release(agent.session_id)
    assert "Its sandbox stopped" in await agent.notices[cut]
    assert await agent.text("read_job", job_id=cut) == f"[{cut} was cut short.]\nup"
    assert await agent.text("stop_job", job_id=done) == f"{done} ended with exit code 4."
    assert f"{done} ended with exit code 4: exit 4" in await agent.text("list_jobs")


async def test_a_job_keeps_its_sandbox(tmp_path: Path) -> None:
    async with back_end(tmp_path, sandbox_idle_seconds=0.3) as sandboxes:
        job_id = await start(working := Agent(sandboxes), "sleep 300")
        await Agent(sandboxes).sh("true")
        await eventually(lambda: len(inits(tmp_path)) == 1)
        assert await working.text("stop_job", job_id=job_id) == f"{job_id} was stopped."
        assert await working.notices[job_id] is None


@pytest.mark.parametrize("tool", ["read_job", "stop_job"])
@pytest.mark.parametrize("job_id", ["", "..", "job_0123456789", "job_0123456789\n"])
async def test_an_unknown_job_is_invalid_input(agent: Agent, tool: str, job_id: str) -> None:
    with pytest.raises(ToolError, match="list_jobs") as raised:
        await agent.call(tool, job_id=job_id)
    assert raised.value.kind == "invalid_input"
