"""What a mounted folder held when it last agreed with its store. All of this blocks.

Whatever differs from the ledger is the agent's doing. It is kept in the folder's notes and not in
the database, so that the two are lost together, and no fork or rewind can bring back an old one.
"""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from hostler.core.ids import new_id
from hostler.sandbox.memory import MemoryFolder

_EMPTY = sha256().hexdigest()
_MOST_PAGES = 1000


class Entry(NamedTuple):
    """`sha256` is the file's. `version_id` is the base for merging its next edit."""

    memory_id: str
    version_id: str
    sha256: str


Entries = dict[str, Entry | None]


class Lost(Exception):
    """The folder is not the one that the ledger describes."""


class _Page(Struct, omit_defaults=True):
    """A line of the notes. `intended` is about to be written, which a crash may prevent."""

    known: Entries = {}
    intended: Entries = {}
    cursor: int = 0
    owed: set[str] = set()
    boot: str = ""


class Ledger:
    """`owed` are the paths that may differ from the store although the cursor has passed them."""

    def __init__(self, folder: MemoryFolder) -> None:
        self.known: dict[str, Entry] = {}
        self.cursor = 0
        self.owed: set[str] = set()
        self._paths: dict[str, str] = {}
        self._folder = folder
        self._mark = f"{new_id()}\n".encode()
        self._pages = 0
        if not self._load():
            folder.clear()
        self.compact()

    def path_of(self, memory_id: str) -> str | None:
        return self._paths.get(memory_id)

    def is_current(self) -> bool:
        return self._folder.notes(len(self._mark)) == self._mark

    def check(self) -> None:
        if not self.is_current():
            raise Lost

    def intend(self, entries: Entries) -> None:
        self._add(_Page(intended=entries))

    def record(self, entries: Entries) -> None:
        """With the cursor and what is owed, as they are now."""
        self._apply(entries)
        self._add(_Page(entries, cursor=self.cursor, owed=self.owed))
        if self._pages > _MOST_PAGES:
            self.compact()

    def compact(self) -> None:
        page = _Page(dict(self.known), cursor=self.cursor, owed=self.owed, boot=_boot())
        self._folder.replace_notes(self._mark + msgspec.json.encode(page) + b"\n")
        self._pages = 0

    def _add(self, page: _Page) -> None:
        self.check()
        self._folder.add_notes(msgspec.json.encode(page) + b"\n")
        self._pages += 1

    def _apply(self, entries: Entries) -> None:
        for path, entry in entries.items():
            if (old := self.known.pop(path, None)) and self._paths.get(old.memory_id) == path:
                del self._paths[old.memory_id]
            if entry:
                self.known[path], self._paths[entry.memory_id] = entry, path

    def _load(self) -> bool:
        boot, intended = "", Entries()
        with suppress(msgspec.DecodeError):  # the last line may be torn
            for line in self._folder.notes().splitlines()[1:]:
                page = msgspec.json.decode(line, type=_Page)
                boot, intended = page.boot or boot, page.intended
                if not intended:
                    self._apply(page.known)
                    self.cursor, self.owed = page.cursor, page.owed
        if intended or boot not in ("", _boot()):
            files = self._folder.scan(everything=True).files
            self._apply({p: e for p, e in intended.items() if files.get(p) == (e and e.sha256)})
            self.owed |= intended.keys()
            if boot != _boot():
                self._distrust_losses(files)
        return bool(boot)

    def _distrust_losses(self, files: dict[str, str]) -> None:
        """The files are not synced, so a power cut can leave one empty or missing."""
        for path, entry in list(self.known.items()):
            if files.get(path) in (None, _EMPTY):
                self._apply({path: entry._replace(sha256=_EMPTY) if path in files else None})
                self.owed.add(path)


@cache
def _boot() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return "unknown"
