"""The part of the Sandbox seam through which a memory store is kept in step with its folder."""

from typing import NamedTuple, Protocol


class Scan(NamedTuple):
    """`files` gives each one's SHA-256, and `unfit` the reason why a path cannot be a memory.

    A path in `looked_at` that is in neither does not exist. None stands for every path.
    """

    files: dict[str, str]
    unfit: dict[str, str]
    looked_at: set[str] | None


class MemoryFolder(Protocol):
    """One of a session's folders in `MEMORY`, whether or not its sandbox runs.

    Paths start with a slash. The methods block, follow no link, and raise OSError.
    Its notes are out of the sandbox's sight, and are gone whenever the folder has been lost.
    """

    def is_quiet(self) -> bool:
        """True only if nothing has changed since the last scan. This one does not block."""

    def scan(self, everything: bool) -> Scan:
        """At least what has changed since the last scan."""

    def read(self, path: str) -> bytes | None:
        """None if no file is there. Of a large one, only enough to tell that it is too large."""

    def write(self, path: str, data: bytes, modified: float) -> None:
        """Whole or not at all."""

    def remove(self, path: str) -> None:
        """Folders that this leaves empty go too."""

    def clear(self) -> None:
        """Remove the notes, and then the files."""

    def notes(self, most: int = -1) -> bytes:
        """Empty if there are none."""

    def add_notes(self, data: bytes) -> None: ...

    def replace_notes(self, data: bytes) -> None: ...

    def close(self) -> None: ...
