"""Keeps each sandbox within its disk quota, and all of them off the database's last room."""

import os
import resource
import subprocess
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from hostler.sandbox.local import census
from hostler.sandbox.local.census import Member

_MB = 2**20
_LARGEST_FLOOR = 1024 * _MB
_SMALL = _MB  # what a sandbox that is out of room may still write, so that it can clear up
_INODE = 4096  # what a file costs, however empty
_LOOK_SECONDS, _LOOK_SECONDS_IF_FULL = 60, 1
_MEASURE_SECONDS = 60


@dataclass(slots=True)
class _Account:
    used: int = 0
    ticks: int = -1
    written: dict[int, int] = field(default_factory=dict)
    allowed: int | None = None  # set while it is out of room


class Disks:
    """Measuring a folder is slow, so it is done only once the disk's free space has moved."""

    def __init__(self, base: Path, quota_mb: int) -> None:
        self._base = base
        self._quota = quota_mb * _MB
        self._accounts: dict[str, _Account] = {}
        self._most_free = 0
        self._looked_at = monotonic()
        self._short = False

    def due(self) -> bool:
        disk = os.statvfs(self._base)
        free = disk.f_bavail * disk.f_frsize
        if disk.f_files:
            free = min(free, disk.f_favail * _INODE * 4)
        floor = min(_LARGEST_FLOOR, disk.f_blocks * disk.f_frsize // 4)
        self._short, self._most_free = free < floor, max(self._most_free, free)
        full = any(account.allowed is not None for account in self._accounts.values())
        step = 4 * _SMALL if full or self._short else self._quota // 16
        wait = _LOOK_SECONDS_IF_FULL if full else _LOOK_SECONDS
        if due := self._most_free - free > step or monotonic() - self._looked_at > wait:
            self._most_free, self._looked_at = free, monotonic()
        return due

    def keep_only(self, session_ids: Collection[str]) -> None:
        self._accounts = {key: one for key, one in self._accounts.items() if key in session_ids}

    def enforce(
        self, session_id: str, folder: Path, family: list[Member], tell: Callable[[str], None]
    ) -> None:
        """It tells before it kills, so that the result of the command that dies says why."""
        account = self._accounts.setdefault(session_id, _Account())
        ticks = sum(member.ticks for member in family)
        if ticks == account.ticks and account.allowed is None:
            return
        before, account.used, account.ticks = account.used, _measure(folder, family), ticks
        written = {member.pid: member.written() for member in family[1:]}
        writers = [m for m in family[1:] if written[m.pid] - account.written.get(m.pid, 0) > _SMALL]
        account.written = written

        if account.allowed is not None:
            if account.used > account.allowed:
                account.allowed = account.used + 4 * _SMALL
                tell("The sandbox is out of disk space and kept writing, so it was stopped.")
                census.kill_all(family)
            elif account.used <= self._quota and not self._short:
                account.allowed = None
                _limit_files(family, None)
            return
        crowding = self._short and bool(writers) and account.used - before > 4 * _SMALL
        if account.used <= self._quota and not crowding:
            return
        cause = "the disk is nearly full" if crowding else f"its quota is {self._quota // _MB:,} MB"
        tell(
            f"The sandbox uses {account.used // _MB:,} MB of disk, and {cause}. What was writing "
            "has been stopped. Delete files: until then no file can grow past 1 MB."
        )
        _limit_files(family, _SMALL)
        for member in writers:
            member.kill()
        account.allowed = _measure(folder, family) + 4 * _SMALL


def _measure(folder: Path, family: list[Member]) -> int:
    """du follows no symlink. In a user namespace, an owner can also read folders of mode 0."""
    prefix = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
    total = 0
    for argv in ([*prefix, "du"], ["du"]):
        with suppress(OSError, subprocess.SubprocessError, IndexError):
            done = subprocess.run(
                [*argv, "-skx", "--", folder],
                env={"PATH": os.defpath},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                timeout=_MEASURE_SECONDS,
            )
            total = int(done.stdout.split()[0]) * 1024
            break
    deleted: dict[int, int] = {}
    with suppress(OSError):
        for member in family:
            deleted |= member.deleted_files(folder.stat().st_dev)
    return total + sum(deleted.values())


def _limit_files(family: list[Member], most: int | None) -> None:
    """The soft limit only, so that it can be lifted. A program that lifts it is stopped."""
    for member in family:
        with suppress(OSError, ValueError):
            hard = resource.prlimit(member.pid, resource.RLIMIT_FSIZE)[1]
            resource.prlimit(member.pid, resource.RLIMIT_FSIZE, (most or hard, hard))
