"""What a program printed, in bounded memory and fit for a model to read."""

import codecs
import re
from collections.abc import Callable

Watch = Callable[[bytes], None]  # is told of output as it comes

# Terminal escape sequences, then every control character but tab, line feed and carriage return.
_NOISE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
)
# What later output may turn into noise.
_UNSETTLED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b\n]*\x1b?)?\Z")
_MB = 2**20
# After each megabyte, reading pauses for a second per this many so far. So `yes` soon costs the
# server next to nothing, and a few hundred megabytes still pass in seconds.
_MB_PER_SECOND_OF_PAUSE = 30_000


def printable(data: bytes | bytearray) -> str:
    return _NOISE.sub("", data.decode(errors="replace"))


class PrintableStream:
    """`printable`, for output that is cut anywhere."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._held = ""

    def add(self, chunk: bytes | bytearray) -> str:
        text = self._held + self._decode(chunk)
        ready = found.start() if (found := _UNSETTLED.search(text)) else len(text)
        self._held = text[ready:]
        return _NOISE.sub("", text[:ready])


def character_start(data: bytes | bytearray, index: int) -> int:
    """Where the UTF-8 character that holds byte `index` begins, so that a cut splits none."""
    for start in range(index, max(index - 4, -1), -1):
        if data[start] & 0xC0 != 0x80:
            return start
    return index


class Capture:
    """Keeps about `limit` bytes of a stream: its start and its end."""

    __slots__ = ("_dropped", "_half", "_kept")

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._kept = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> float | None:
        self._kept += chunk
        # The margin holds the rest of the characters that the two cuts will fall in.
        middle, excess = self._half + 4, len(self._kept) - 2 * (self._half + 4)
        if excess > 0:
            del self._kept[middle : middle + excess]
            self._dropped += excess
            if self._dropped % _MB < excess:
                return self._dropped // _MB / _MB_PER_SECOND_OF_PAUSE
        return None

    def text(self) -> str:
        kept = self._kept
        if len(kept) <= 2 * self._half:
            return printable(kept)
        end = character_start(kept, self._half)
        resume = character_start(kept, len(kept) - self._half)
        if not (left_out := self._dropped + resume - end):
            return printable(kept)
        return f"{printable(kept[:end])}\n[{left_out} bytes left out]\n{printable(kept[resume:])}"
