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
_SHARE = 3  # a sandbox may hold this many times the room that it leaves to the others
_FASTEST = 4096 * _MB  # a second
_LOOK_SECONDS, _LOOK_SECONDS_IF_FULL = 60, 1
_MEASURE_SECONDS = 60


@dataclass(slots=True)
class _Account:
    ticks: int = -1
    written: dict[int, int] = field(default_factory=dict)
    fair: int | None = None  # what it used when it was last within its share
    allowed: int | None = None  # set while it is out of room


class Disks:
    """Measuring a folder is slow, so it is done only once the disk's free space has moved."""

    def __init__(self, base: Path, quota_mb: int) -> None:
        self._base = base
        self._quota = quota_mb * _MB
        self._accounts: dict[str, _Account] = {}
        self._room = self._most_room = 0
        self._looked_at = monotonic()

    def due(self) -> bool:
        self._room = _room(self._base)
        self._most_room = max(self._most_room, self._room)
        full = any(account.allowed is not None for account in self._accounts.values())
        step = 4 * _SMALL if full else min(self._quota // 16, max(self._room // 8, 4 * _SMALL))
        wait = _LOOK_SECONDS_IF_FULL if full else _LOOK_SECONDS
        if due := self._most_room - self._room > step or monotonic() - self._looked_at > wait:
            self._most_room, self._looked_at = self._room, monotonic()
        return due

    def seconds_safe(self) -> float:
        """How long the fastest writer would need for half of the room."""
        return max(self._room, 0) / 2 / _FASTEST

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
        used, account.ticks = _measure(folder, family), ticks
        written = {member.pid: member.written() for member in family[1:]}
        writers = [m for m in family[1:] if written[m.pid] - account.written.get(m.pid, 0) > _SMALL]
        account.written = written
        greedy = used > _SHARE * _room(self._base)

        if account.allowed is not None:
            if used > account.allowed:
                tell("The sandbox is out of disk space and kept writing, so it was stopped.")
                census.kill_all(family)
                account.allowed = _measure(folder, family) + 4 * _SMALL
            elif used <= self._quota and not greedy:
                account.allowed, account.fair = None, used
                _limit_files(family, None)
            return
        if account.fair is None:  # the files that it started with are not held against it
            account.fair = max(0, used - sum(member.written_in_all() for member in family))
        account.fair = min(account.fair, used) if greedy else used
        crowding = used - account.fair > 4 * _SMALL
        if used <= self._quota and not crowding:
            return
        cause = "the disk is nearly full" if crowding else f"its quota is {self._quota // _MB:,} MB"
        tell(
            f"The sandbox uses {used // _MB:,} MB of disk, and {cause}. What was writing "
            "has been stopped. Delete files: until then no file can grow past 1 MB."
        )
        _limit_files(family, _SMALL)
        for member in writers:
            member.kill()
        account.allowed = _measure(folder, family) + 4 * _SMALL


def _room(base: Path) -> int:
    """What is free, less what is kept for the database."""
    disk = os.statvfs(base)
    free = disk.f_bavail * disk.f_frsize
    if disk.f_files:
        free = min(free, disk.f_favail * _INODE * 4)
    return free - min(_LARGEST_FLOOR, disk.f_blocks * disk.f_frsize // 4)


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
