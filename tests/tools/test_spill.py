import asyncio
import re

import pytest

from hostler.sandbox import spill
from tests.sandbox.support import Agent, eventually


def path_in(result: str) -> str:
    return re.search(r"\[The whole output is in (/home/agent/\.results/\S+)\]", result)[1]


@pytest.mark.parametrize("count", [8000, 1_000_000])
async def test_cut_output_can_be_read_in_full(agent: Agent, count: int) -> None:
    path = path_in(await agent.sh(f"seq {count}"))
    assert await agent.succeeds(f"seq {count} | cmp - {path}")
    assert await agent.text("read", file_path=path, view_range=[4000, 4001]) == "4000\n4001"


async def test_output_that_fits_makes_no_file(agent: Agent) -> None:
    assert await agent.sh("yes | head -c 30000") == "\n".join("y" * 15000)
    assert await agent.sh("ls -A ~") == ""


async def test_the_same_output_gives_the_same_result(agent: Agent) -> None:
    assert await agent.sh("seq 9000") == await agent.sh("seq 9000")


async def test_old_files_make_room(agent: Agent, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(spill, "MOST_IN_ALL", 100_000)
    paths = [path_in(await agent.sh(f"sleep 0.01; seq {9000 + n}")) for n in range(4)]
    assert set((await agent.sh("ls ~/.results/*")).split()) == set(paths[2:])


async def test_a_result_stands_if_the_file_cannot_be_written(agent: Agent) -> None:
    result = await agent.sh("touch ~/.results; seq 500000")
    assert result.endswith("\n500000")


async def test_an_interrupt_leaves_nothing_running(agent: Agent) -> None:
    task = asyncio.create_task(agent.sh("seq 100000; touch up; sleep 300"))
    await agent.wait_for_file("up")
    task.cancel()
    await asyncio.wait([task])

    async def quiet() -> bool:
        return not await agent.programs()

    await eventually(quiet)
    assert await agent.sh("echo next") == "next"
