"""Hears of changes to folders, so that a large one need not be walked after every command.

The kernel queues an event before the call that caused it returns, so none can come late.
"""

import ctypes
import os
import struct
import threading
from contextlib import suppress
from functools import cache

_EVENT = struct.Struct("iIII")
_CHANGES = 0x3CE  # modify, attrib, close after writing, moved from and to, create, delete
_OVERFLOW, _IGNORED, _IS_FOLDER = 0x4000, 0x8000, 0x40000000
_MOST_PATHS = 20_000

_libc = ctypes.CDLL(None)
_lock = threading.Lock()
_watches: dict[int, tuple["Watch", str]] = {}


class Watch:
    """The paths that have changed in one tree, or None when only a walk can tell."""

    def __init__(self) -> None:
        self._changed: set[str] | None = None

    def add(self, folder: int, path: str) -> None:
        """Call it before listing the open `folder`. If the kernel has no room, walks go on."""
        with _lock:
            name = f"/proc/self/fd/{folder}".encode()
            if (number := _libc.inotify_add_watch(_queue(), name, _CHANGES)) < 0:
                self._changed = None
            else:
                _watches[number] = self, path

    def is_quiet(self) -> bool:
        with _lock:
            _drain()
            return self._changed == set()

    def take(self) -> set[str] | None:
        with _lock:
            _drain()
            changed, self._changed = self._changed, set()
            return changed

    def close(self) -> None:
        with _lock:
            self._changed = None
            for number in [n for n, (watch, _) in _watches.items() if watch is self]:
                del _watches[number]
                _libc.inotify_rm_watch(_queue(), number)

    def note(self, path: str | None) -> None:
        if path is None or self._changed is None or len(self._changed) > _MOST_PATHS:
            self._changed = None
        else:
            self._changed.add(path)


@cache
def _queue() -> int:
    """One for the process, since a user may have few."""
    return int(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))


def _drain() -> None:
    """One read, so that a busy writer cannot hold it up. What is left counts as an overflow."""
    with suppress(BlockingIOError):
        data, at = os.read(_queue(), size := 2**18) if _watches else b"", 0
        overflowed = bool(data) and len(data) > size - 512
        while at < len(data):
            number, mask, _, length = _EVENT.unpack_from(data, at)
            at += _EVENT.size + length
            overflowed |= bool(mask & _OVERFLOW)
            if found := _watches.get(number):
                name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                found[0].note(None if mask & (_IS_FOLDER | _IGNORED) else f"{found[1]}/{name}")
                if mask & _IGNORED:
                    del _watches[number]
        for watch, _ in _watches.values() if overflowed else ():
            watch.note(None)
