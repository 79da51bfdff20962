"""Keeps output that is too long to show in a file inside the sandbox."""

import asyncio
import re
from collections.abc import AsyncIterator

from msgspec import Struct

from hostler.sandbox.base import RESULTS, Sandbox, SandboxUnavailable
from hostler.sandbox.output import Capture, Watch
from hostler.sandbox.scripts import ScriptFailed, script_output

MOST_SAVED = 10 * 2**20
MOST_IN_ALL = 100 * 2**20
_MOST_FILES = 200
_MOST_UNSENT = 2**19
_CATCH_UP_SECONDS = 0.005
_DEADLINE_SECONDS = 10

# Named by its content, so that a repeated command has the same result and a loop can be seen.
_SAVE = f"""
set -e
mkdir -p {RESULTS}
cd {RESULTS}
trap 'rm -f output-draft-$$' EXIT
cat >output-draft-$$
sum=$(sha1sum <output-draft-$$)
mv -fT output-draft-$$ "output-${{sum::12}}.txt"
stat -c '%.9Y %s %n' output-* | sort -rn | while read -r _ size name; do
    if (((total += size) > $1 || ++count > {_MOST_FILES})); then rm -f "$name"; fi
done || true
printf %s "${{sum::12}}"
"""


class Saved(Struct):
    """Unless it is `whole`, the file has the first `MOST_SAVED` bytes."""

    path: str
    whole: bool


class SpillingCapture(Capture):
    """Does nothing more than a Capture until that would have to drop something."""

    __slots__ = ("_arrived", "_ended", "_sandbox", "_saving", "_size", "_unsent", "_watch")

    def __init__(self, limit: int, sandbox: Sandbox, watch: Watch | None = None) -> None:
        super().__init__(limit)
        self._watch = watch
        self._sandbox = sandbox
        self._size = 0
        self._ended = False
        self._saving: asyncio.Task[str | None] | None = None

    def add(self, chunk: bytes) -> float | None:
        if self._watch:
            self._watch(chunk)
        room, self._size = MOST_SAVED - self._size, self._size + len(chunk)
        if self._size <= 2 * self._half or room <= 0 or self._ended:
            return super().add(chunk)
        if self._saving is None:
            self._unsent, self._arrived = self._kept.copy(), asyncio.Event()
            self._saving = asyncio.create_task(self._save())
        self._unsent += chunk[:room]
        self._arrived.set()
        pause = super().add(chunk)
        return _CATCH_UP_SECONDS if len(self._unsent) > _MOST_UNSENT else pause

    async def saved(self) -> Saved | None:
        """Ends the file. None if there was no need for one, or it could not be written."""
        if self._saving is None:
            return None
        self._ended = True
        self._arrived.set()
        await asyncio.wait([self._saving], timeout=_DEADLINE_SECONDS)
        path = self._saving.result() if self._saving.done() else None
        return Saved(path, self._size <= MOST_SAVED) if path else None

    def close(self) -> None:
        self._ended = True
        if self._saving:
            self._saving.cancel()

    async def _save(self) -> str | None:
        try:
            name = await script_output(self._sandbox, _SAVE, str(MOST_IN_ALL), stdin=self._chunks())
        except (ScriptFailed, SandboxUnavailable):
            self._ended = True
            return None
        return f"{RESULTS}/output-{name.decode()}.txt" if re.fullmatch(rb"\w+", name) else None

    async def _chunks(self) -> AsyncIterator[bytes]:
        while self._unsent or not self._ended:
            if self._unsent:
                chunk = bytes(self._unsent)
                self._unsent.clear()
                yield chunk
            else:
                self._arrived.clear()
                await self._arrived.wait()
