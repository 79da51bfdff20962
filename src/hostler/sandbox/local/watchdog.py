"""Enforces the limits that the kernel cannot: disk space, a share of the CPU, and total memory.

Each tick reads three numbers for the whole machine. Sandboxes are looked at only if one has moved.
"""

import asyncio
import logging
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic

from hostler.sandbox.local import census, folders
from hostler.sandbox.local.census import Member
from hostler.sandbox.local.disks import Disks
from hostler.sandbox.local.sandbox import LocalSandbox
from hostler.settings import Settings

log = logging.getLogger(__name__)

_TICK_SECONDS, _SHORTEST_TICK_SECONDS = 0.1, 0.02
_CROWDED_TICKS = 5
_MEMORY_SECONDS = 10
_MOST_WARNINGS = 5
_CROWD = 16 + 2 * (os.cpu_count() or 1)  # more runnable threads than any honest build has


class Watchdog:
    def __init__(self, settings: Settings, base: Path, live: Mapping[str, LocalSandbox]) -> None:
        self._base = base
        self._live = live
        self._memory = settings.sandbox_memory_mb * 2**20
        self._disks = Disks(base, settings.sandbox_disk_mb)
        self._crowded_for = 0
        self._most_available = 0
        self._weighed_at = monotonic()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="hostler-watchdog", daemon=True)

    def start(self) -> None:
        self._thread.start()

    async def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            await asyncio.to_thread(self._thread.join)

    def _watch(self) -> None:
        pause = _TICK_SECONDS
        while not self._stopping.wait(pause):
            try:
                pause = _TICK_SECONDS
                if live := dict(self._live):
                    self._tick(live)
                    pause = max(_SHORTEST_TICK_SECONDS, min(pause, self._disks.seconds_safe()))
            except Exception:
                log.exception("The sandboxes' watchdog failed")
                self._stopping.wait(10)

    def _tick(self, live: dict[str, LocalSandbox]) -> None:
        unweighed = not all(sandbox.limits.memory_is_total for sandbox in live.values())
        disk, cpu, memory = self._disks.due(), self._cpu_due(), unweighed and self._memory_due()
        if not (disk or cpu or memory):
            return
        self._disks.keep_only(live)
        families = census.take(sandbox.procfs.init_pid for sandbox in live.values())
        # Whoever is at work comes first, since measuring the others takes time.
        for session_id, sandbox in sorted(live.items(), key=lambda each: -each[1].used_at):
            family = families.get(sandbox.procfs.init_pid)
            if not (family and sandbox.alive) or self._stopping.is_set():
                continue
            if cpu:
                _yield_cpu(family)
            if memory and not sandbox.limits.memory_is_total:
                self._enforce_memory(sandbox, family)
            if disk:
                folder = self._base / folders.session_folder(session_id)
                self._disks.enforce(session_id, folder, family, partial(_tell, sandbox))

    def _cpu_due(self) -> bool:
        self._crowded_for = self._crowded_for + 1 if census.runnable_threads() > _CROWD else 0
        return self._crowded_for % (4 * _CROWDED_TICKS) == _CROWDED_TICKS

    def _memory_due(self) -> bool:
        available = census.available_memory()
        self._most_available = max(self._most_available, available)
        moved = self._most_available - available > self._memory // 16
        if due := moved or monotonic() - self._weighed_at > _MEMORY_SECONDS:
            self._most_available, self._weighed_at = available, monotonic()
        return due

    def _enforce_memory(self, sandbox: LocalSandbox, family: list[Member]) -> None:
        if sum(member.resident for member in family) <= self._memory:
            return
        sizes = sorted((member.own_memory(), member) for member in family[1:])
        total, limit = sum(size for size, _ in sizes), f"{self._memory // 2**20:,} MB"
        while total > self._memory:
            size, member = sizes.pop()
            _tell(sandbox, f"The sandbox went over {limit} of memory, so {member.name} was killed.")
            member.kill()
            total -= size


def _tell(sandbox: LocalSandbox, text: str) -> None:
    if text not in sandbox.warnings and len(sandbox.warnings) < _MOST_WARNINGS:
        sandbox.warnings.append(text)


def _yield_cpu(family: list[Member]) -> None:
    """A crowd of threads, and whatever they start, runs only when nothing else wants to."""
    if sum(member.threads for member in family if member.running) <= _CROWD:
        return
    for member in family[1:]:
        for thread in member.thread_ids():
            with suppress(OSError):
                os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
        with suppress(OSError):  # where each setsid makes a group with a share of its own
            Path(f"/proc/{member.pid}/autogroup").write_text("19")
