"""Ending processes in any sandbox by their pids."""

import asyncio
import signal
from collections import defaultdict

from hostler.sandbox.base import ProcessInfo, Sandbox

GRACE_SECONDS = 2
_POLL_SECONDS = 0.02
_MOST_ROUNDS = 50


async def send(sandbox: Sandbox, pids: set[int], number: int, *, tree: bool) -> set[int]:
    """Returns those that were signalled."""
    if tree:
        pids = await _freeze(sandbox, pids)
    wakes = number not in (signal.SIGSTOP, signal.SIGKILL) and (tree or number == signal.SIGTERM)
    for each in (number, signal.SIGCONT) if wakes else (number,):
        for pid in pids:
            sandbox.signal(pid, each)
    return pids


async def end(sandbox: Sandbox, pids: set[int], *, tree: bool) -> set[int]:
    """SIGTERM, and SIGKILL for those that outlast it."""
    left = pids = await send(sandbox, pids, signal.SIGTERM, tree=tree)
    if left := await _survivors(sandbox, left):
        pids |= await send(sandbox, left, signal.SIGKILL, tree=tree)
        await _survivors(sandbox, left)
    return pids


async def _survivors(sandbox: Sandbox, pids: set[int]) -> set[int]:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + GRACE_SECONDS
    while pids and loop.time() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        pids = pids & {each.pid for each in await sandbox.processes() if each.state != "zombie"}
    return pids


async def _freeze(sandbox: Sandbox, roots: set[int]) -> set[int]:
    """Stop them and their descendants, so that none can fork its way out."""
    frozen: set[int] = set()
    for _ in range(_MOST_ROUNDS):
        if not (new := _family(await sandbox.processes(), roots | frozen) - frozen):
            break
        for pid in new:
            sandbox.signal(pid, signal.SIGSTOP)
        frozen |= new
    return frozen


def _family(processes: list[ProcessInfo], roots: set[int]) -> set[int]:
    children = defaultdict(list)
    for process in processes:
        if not process.protected:
            children[process.parent].append(process.pid)
    family = list(roots)
    for pid in family:
        family += children.pop(pid, ())
    return set(family)
