"""A session that runs wild hurts only itself. Root runs these as an ordinary user too."""

import errno
import os
import shlex

import psutil
import pytest

from hostler.sandbox.local import disks, folders, seccomp, watchdog
from tests.sandbox.support import Agent, back_end, eventually, inits
from tests.support.chat import Chat, texts
from tests.support.model import Reply, bash

# Paced and bounded, should a limit ever fail.
FILL = "python3 -c " + shlex.quote("""
import os, sys, time
for n in range(300):
    if n == 0 or sys.argv[1] == 'many':
        file = open(f'fill{n}', 'wb', buffering=0)
        if sys.argv[1] == 'deleted': os.unlink(file.name)
    file.write(bytes(900_000)); time.sleep(0.005)
print('fill' + 'ed')
""")


@pytest.mark.skipif(not seccomp.program(), reason="no filter for this processor")
async def test_system_calls_that_no_tool_needs_are_closed(tmp_path):
    keyctl = {"x86_64": 250}.get(os.uname().machine, 219)
    probe = f"""
import ctypes, os, socket
libc = ctypes.CDLL(None, use_errno=True)
file = os.open('file', os.O_RDWR | os.O_CREAT)
for call in (
    lambda: libc.syscall({keyctl}, 0, -3, 0),
    lambda: libc.syscall(425, 0, 0),
    lambda: libc.socket(socket.AF_ALG, socket.SOCK_SEQPACKET, 0),
    lambda: libc.fallocate(file, 0, ctypes.c_long(0), ctypes.c_long(4096)),
): print(call(), ctypes.get_errno())
os.posix_fallocate(file, 0, 4096); print(os.fstat(file).st_size)
"""
    async with back_end(tmp_path) as sandboxes:
        said = await Agent(sandboxes).sh(f"python3 -c {shlex.quote(probe)}")
    refusals = (errno.ENOSYS, errno.ENOSYS, errno.EAFNOSUPPORT, errno.EOPNOTSUPP)
    assert said.splitlines() == [*(f"-1 {number}" for number in refusals), "4096"]


@pytest.mark.parametrize("how", ["one", "many", "deleted"])
async def test_a_disk_filler_is_stopped_at_its_quota(tmp_path, how):
    async with back_end(tmp_path, sandbox_disk_mb=16) as sandboxes:
        agent, other = Agent(sandboxes), Agent(sandboxes)
        await other.sh("kept=yes")
        assert "filled" not in await agent.text("bash", command=f"{FILL} {how}")
        assert "its quota is 16 MB" in (await agent.sandbox()).take_warnings()[0]
        assert await other.sh("head -c 2M /dev/zero >fine; echo $kept") == "yes"

        await agent.sh("rm -f fill*")
        await eventually(lambda: agent.succeeds("sleep 0.1; head -c 2M /dev/zero >fine"))


async def test_one_that_goes_on_filling_is_stopped_again(tmp_path):
    async with back_end(tmp_path, sandbox_disk_mb=16) as sandboxes:
        agent = Agent(sandboxes)
        await agent.call("bash", command=f"{FILL} one")
        again = await agent.text("bash", command=f"mkdir more; cd more; {FILL} many")
        assert "filled" not in again
        assert "kept writing" in (await agent.sandbox()).take_warnings()[-1]


async def test_on_a_small_disk_brief_writers_are_stopped_and_leave_room(tmp_path, monkeypatch):
    def room(_):
        return 120 * 2**20 - 900_000 * len(list(tmp_path.glob("**/workspace/fill*")))

    monkeypatch.setattr(disks, "_room", room)
    fill = "for n in {1..200}; do head -c 900000 /dev/zero >fill$n; sleep 0.02; done; echo fill''ed"
    async with back_end(tmp_path) as sandboxes:
        agent, other = Agent(sandboxes), Agent(sandboxes)
        assert "filled" not in await agent.text("bash", command=fill)
        assert "nearly full" in (await agent.sandbox()).take_warnings()[0]
        assert room(tmp_path) > 0
        assert await other.succeeds("head -c 2M /dev/zero >fine")


async def test_without_cgroups_the_sum_of_memory_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "find_parent", lambda: None)
    monkeypatch.setattr(watchdog, "_MEMORY_SECONDS", 0)  # other tests move the machine's figures
    hog = "python3 -c 'import time; x = b\"x\" * (80 << 20); time.sleep(20)'"
    async with back_end(tmp_path, sandbox_memory_mb=128) as sandboxes:
        agent = Agent(sandboxes)
        assert (await agent.sh(f"{hog} & {hog} & wait -n 2>&-; echo $?")).endswith("137")
        assert "python3 was killed" in (await agent.sandbox()).take_warnings()[0]


async def test_a_crowd_of_busy_processes_gives_way(tmp_path):
    async with back_end(tmp_path) as sandboxes:
        await Agent(sandboxes).sh(
            f"for _ in $(seq {watchdog._CROWD + 8}); do nice sh -c 'while :; do :; done' & done"
        )
        (init,) = inits(tmp_path)
        busy = [p for p in init.children(True) if p.status() == psutil.STATUS_RUNNING]
        await eventually(lambda: {os.sched_getscheduler(p.pid) for p in busy} == {os.SCHED_IDLE})


async def test_other_sessions_carry_on_beside_a_bomb_a_hog_and_a_filler(own_server, model):
    limits = {"MEMORY_MB": "128", "PROCESSES": "40", "DISK_MB": "16"}
    server = await own_server(**{f"HOSTLER_SANDBOX_{name}": n for name, n in limits.items()})
    bomb = "b() { (($1)) && { b $(($1 - 1)) & b $(($1 - 1)) & }; sleep 60; }; b 8"
    async with server.anthropic() as client:
        calm, bomber, hog, filler = [
            await (await Chat.create(client, model)).watch() for _ in range(4)
        ]
        await calm.play(bash("kept=yes"), Reply("Set."))
        await bomber.play(bash(f"({bomb}) 2>full & until [[ -s full ]]; do :; done"), Reply("On."))
        _, hogged = await hog.play(bash("dd if=/dev/zero of=/dev/null bs=256M count=1"), Reply("."))
        _, filled = await filler.play(bash(f"{FILL} one"), Reply("Full."))
        _, turn = await calm.play(bash("head -c 2M /dev/zero >a; echo $kept | cat"), Reply("Fine."))
        for chat in (calm, bomber, hog, filler):
            await chat.close()

    assert "memory" in texts(hogged, "agent.tool_result")[0]
    assert "its quota is 16 MB" in texts(filled, "agent.tool_result")[0]
    assert texts(turn, "agent.tool_result") == ["yes"]
