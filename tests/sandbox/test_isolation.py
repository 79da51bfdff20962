"""What a local sandbox can reach, and how much it can use."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import pytest

from hostler.core.content import text_of
from hostler.sandbox.local import folders, rootfs
from tests.sandbox.support import Agent, back_end, inits


@pytest.fixture
async def agent(tmp_path: Path) -> AsyncIterator[Agent]:
    async with back_end(tmp_path, sandbox_memory_mb=128, sandbox_processes=40) as sandboxes:
        yield Agent(sandboxes)


async def test_only_the_sessions_own_folders_are_writable(agent: Agent) -> None:
    writable = await agent.sh("find / -maxdepth 3 -type d -writable ! -path '/proc/*' 2>&-; :")
    assert set(writable.split()) - {"/dev/pts"} == {
        "/workspace",
        "/home/agent",
        "/mnt/session/outputs",
        "/tmp",
        "/dev/shm",
    }


async def test_commands_have_no_privileges(agent: Agent, tmp_path: Path) -> None:
    status = await agent.sh("touch made; whoami; grep -E 'CapEff|NoNewPrivs' /proc/self/status")
    assert status.split() == ["agent", "CapEff:", "0" * 16, "NoNewPrivs:", "1"]
    assert not await agent.succeeds("unshare --user true")
    assert not await agent.succeeds("test -w /proc/sys/kernel/core_pattern")
    (made,) = tmp_path.rglob("made")
    (init,) = inits(tmp_path)
    assert 0 not in (made.stat().st_uid, *init.uids(), *init.gids())


async def test_the_servers_environment_and_files_stay_out(
    agent: Agent, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("HOSTLER_API_KEY", "hush")
    with open(tmp_path / "hush", "w") as held:
        os.set_inheritable(held.fileno(), True)
        seen = await agent.sh("cat /proc/[0-9]*/{environ,cmdline} 2>&1; ls -l /proc/*/fd/ 2>&1; :")
    assert "PATH=" in seen
    assert "hush" not in seen
    assert "cgroup" not in seen
    assert not await agent.succeeds(f"ls {tmp_path}")


async def test_the_hosts_loopback_is_out_of_reach_and_its_own_works(agent: Agent) -> None:
    async with await asyncio.start_server(lambda *_: None, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        result = await agent.text("bash", command=f": </dev/tcp/localhost/{port}")
    assert "Connection refused" in result  # a loopback that is down is "unreachable"


async def test_the_servers_folders_are_hidden_inside_a_system_folder(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as name, monkeypatch.context() as patch:
        system = Path(name)
        for path in ("data/key", "checkout/hostler.toml", "checkout/.env", "public/file"):
            (system / path).parent.mkdir(exist_ok=True)
            (system / path).write_text(path)
        for path in (system, *system.rglob("*")):
            path.chmod(0o755)
        patch.setattr(rootfs, "_SYSTEM", (*rootfs._SYSTEM, name))
        patch.chdir(system / "checkout")
        async with back_end(system / "data") as sandboxes:
            assert await Agent(sandboxes).sh(f"grep -rh '' {system}") == "public/file"


@pytest.mark.parametrize("program", ["python3", "git"])
async def test_the_hosts_programs_work(agent: Agent, program: str) -> None:
    if not os.path.exists(f"/usr/bin/{program}"):
        pytest.skip(f"{program} is not in /usr/bin")
    command = {
        "python3": "python3 -c 'import multiprocessing as m; m.Lock(); print(\"É\".lower())'",
        "git": "git init -q && git commit -q --allow-empty -m é && git log --format=%s",
    }[program]
    assert await agent.sh(command) == "é"


async def test_text_is_utf8(agent: Agent) -> None:
    assert await agent.sh("x=héé; echo ${#x}; printf $x | wc -m | awk '{print $1}'") == "3\n3"


async def test_tmp_is_limited(agent: Agent) -> None:
    result = await agent.text("bash", command="head -c 40M /dev/zero >/tmp/big")
    assert "No space left" in result
    assert await agent.succeeds("rm /tmp/big")


@pytest.mark.parametrize("cgroups", [True, False])
async def test_a_memory_hog_dies_alone(
    agent: Agent, cgroups: bool, monkeypatch: pytest.MonkeyPatch
) -> None:
    if not cgroups:
        monkeypatch.setattr(folders, "find_parent", lambda: None)
    if (await agent.sandbox()).limits.memory_is_total != cgroups:
        pytest.skip("this user cannot make cgroups")
    await agent.sh("kept=yes")
    result = await agent.call("bash", command="dd if=/dev/zero of=/dev/null bs=256M count=1")
    assert result.is_error
    assert "memory" in text_of(result.content)
    assert await agent.sh("echo $kept") == "yes"


# Bounded by its depth, should the limit ever fail.
BOMB = "b() { (($1)) && { b $(($1 - 1)) & b $(($1 - 1)) & }; sleep 60; }; b 8"


async def test_a_fork_bomb_is_contained_and_ends_at_the_timeout(agent: Agent) -> None:
    if (await agent.sandbox()).limits.processes is None:
        pytest.skip("this kernel cannot limit a sandbox's processes")
    result = await agent.text("bash", command=BOMB, timeout_ms=500)
    assert "Resource temporarily unavailable" in result
    assert (await agent.sh("echo /proc/[0-9]* | wc -w")).split()[-1] in ("2", "3", "4")


async def test_a_restart_ends_a_fork_bomb_in_the_background(agent: Agent) -> None:
    await agent.sh(f"({BOMB}) 2>full & until [[ -s full ]]; do :; done")
    assert await Agent(agent.sandboxes).sh("echo fine | cat") == "fine"
    assert await agent.text("bash", restart=True, command="echo back | cat") == "back"
    assert await agent.programs() == []
