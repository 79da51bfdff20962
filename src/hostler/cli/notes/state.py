"""What a vault remembers between syncs. It lies in the vault, so neither turns up alone.

Without it a sync only adds, to both sides.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from hostler.cli.notes.vault import OURS, Stamps, draft
from hostler.cli.text import note
from hostler.core.errors import Conflict

FILE = "notes-sync"


class Stored(Struct, array_like=True, frozen=True, gc=False):
    path: str
    sha256: str
    version_id: str


class State(Struct, kw_only=True):
    store_id: str = ""
    cursor: int = 0
    witness: str | None = None  # the latest version seen, which a restored backup would lack
    memories: dict[str, Stored] = {}  # the store as of `cursor`, by id
    agreed: dict[str, tuple[str, str]] = {}  # by path, the id and hash that both sides last had
    stamps: Stamps = {}


class StateFile:
    """With no `folder` there is nothing to load."""

    def __init__(self, folder: int | None) -> None:
        self._folder = folder
        self._saved = b""

    def load(self) -> State:
        if self._folder is not None:
            try:
                with open(os.open(FILE, os.O_NOFOLLOW, dir_fd=self._folder), "rb") as file:
                    self._saved = file.read()
                return msgspec.msgpack.decode(self._saved, type=State)
            except FileNotFoundError:
                pass
            except (msgspec.DecodeError, UnicodeDecodeError):
                note(f"{OURS}/{FILE} is damaged, so this sync deletes nothing.")
        return State()

    def save(self, state: State) -> None:
        if (data := msgspec.msgpack.encode(state)) != self._saved:
            if not self._saved:
                self._write(".gitignore", b"*\n")
            self._write(FILE, data)
            self._saved = data

    def _write(self, name: str, data: bytes) -> None:
        assert self._folder is not None
        with draft(self._folder, data) as temporary:
            os.replace(temporary, name, src_dir_fd=self._folder, dst_dir_fd=self._folder)


@contextlib.contextmanager
def open_state(root: int, *, writes: bool) -> Iterator[StateFile]:
    """Locks the vault against another sync."""
    try:
        fcntl.flock(root, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Conflict("Another sync of this folder is under way.", code="busy") from None
    except OSError:
        pass  # some network disks cannot lock a folder
    folder = None
    if writes:
        with contextlib.suppress(FileExistsError):
            os.mkdir(OURS, 0o700, dir_fd=root)
    with contextlib.suppress(FileNotFoundError):
        folder = os.open(OURS, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=root)
    try:
        yield StateFile(folder)
    finally:
        if folder is not None:
            os.close(folder)
