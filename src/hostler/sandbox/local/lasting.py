"""A local session's lasting folders, to and from checkpoints.

Beside them, out of the sandbox's sight, are the stat cache and a symlink that names the generation.
"""

import contextlib
import os
from pathlib import Path

from hostler.core.errors import HostlerError
from hostler.sandbox.base import CACHES, SandboxUnavailable
from hostler.sandbox.checkpoints import stats
from hostler.sandbox.checkpoints.capture import capture
from hostler.sandbox.checkpoints.manifests import TOPS, Snapshot
from hostler.sandbox.checkpoints.restore import restore
from hostler.sandbox.local import folders
from hostler.sandbox.memory import MemoryFolder
from hostler.store.blobs import HOP_BYTES, Blobs, parse_digest
from hostler.store.packs.index import sync_folder

_NOTHING = Snapshot(None, 0, 0, 0)
_LEFT_OUT = [f"home/{path}" for path in CACHES]
_FINISHED, _UNFINISHED = "=", "unfinished"


class LocalFiles:
    """Those of every session under `base`."""

    def __init__(self, base: Path) -> None:
        self._base = str(base)
        self._tiny: dict[str, tuple[int, Snapshot]] = {}

    def generation(self, session_id: str) -> str | None:
        folder = self._folder(session_id)
        if not all(os.access(f"{folder}/{name}", os.F_OK) for name in TOPS):
            return None
        try:
            mark = os.readlink(f"{folder}/generation")
        except FileNotFoundError:
            return ""
        return None if mark == _UNFINISHED else mark.removeprefix(_FINISHED)

    async def snapshot(self, session_id: str, blobs: Blobs, previous: str | None) -> Snapshot:
        """Once there has been a root, empty folders have one too, so that a log can record it."""
        seen = stats.glance(folder := self._folder(session_id))
        if seen and not seen.entries and previous is None:
            return _NOTHING
        last = self._tiny.get(session_id)
        if seen and last and last[0] == seen.mark and last[1].root == previous:
            return last[1]
        run = blobs.in_thread if seen and seen.size <= HOP_BYTES else blobs.in_worker
        try:
            made = await run(capture, blobs.index, folder, previous, _LEFT_OUT)
        except HostlerError as error:
            raise SandboxUnavailable(error.message) from error
        if seen and seen.mark is not None:
            self._tiny[session_id] = seen.mark, Snapshot(made.root, made.files, made.size, 0)
        if made.added:
            blobs.uploads.start()
        return made

    async def restore(
        self, session_id: str, blobs: Blobs, root: str | None, generation: str
    ) -> None:
        folder = self._folder(session_id)
        self.forget(session_id)
        try:
            digest = parse_digest(root) if root else None
            owner = await blobs.in_thread(_begin, folder)
            run = blobs.in_thread if not root and stats.glance(folder) else blobs.in_worker
            await run(restore, blobs.index, folder, digest, owner)
            await blobs.in_thread(_mark, folder, _FINISHED + generation)
        except HostlerError as error:
            raise SandboxUnavailable(f"The files could not be restored. {error}") from error

    def memory(self, session_id: str, name: str) -> MemoryFolder:
        from hostler.sandbox.local.memory import LocalMemoryFolder

        return LocalMemoryFolder(self._folder(session_id), name)

    def forget(self, session_id: str) -> None:
        """Its sandbox has stopped, so free what is held in memory for it."""
        self._tiny.pop(session_id, None)

    async def close(self) -> None:
        self._tiny.clear()

    def _folder(self, session_id: str) -> str:
        return f"{self._base}/{folders.session_folder(session_id)}"


def _begin(folder: str) -> int | None:
    """Gives the user who must own the files, if that is not the server's."""
    owner = None
    if os.geteuid() == 0:
        from hostler.sandbox.local.privileges import sandbox_user

        owner = sandbox_user()
    sessions = Path(folder).parent
    sessions.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for passage in (sessions.parent, sessions):
        folders.make_passage(passage)
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    _mark(folder, _UNFINISHED)
    if owner is not None:
        os.chown(folder, owner, owner)
    return owner


def _mark(folder: str, text: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(f"{folder}/generation.new")
    os.symlink(text, f"{folder}/generation.new")
    os.rename(f"{folder}/generation.new", f"{folder}/generation")
    sync_folder(folder)
