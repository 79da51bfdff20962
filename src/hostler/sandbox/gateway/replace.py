"""Replacing strings in a stream."""

import re
from collections.abc import Mapping


class Replacer:
    """The longest match wins. Only a tail that might begin one waits for the next piece."""

    def __init__(self, replacements: Mapping[bytes, bytes]) -> None:
        self.replacements = replacements
        self.found: set[bytes] = set()
        self._held = b""

    def whole(self, data: bytes) -> bytes:
        """Apart from the stream."""
        return self._replace(data, more=False)[0]

    def feed(self, data: bytes) -> bytes:
        done, self._held = self._replace(self._held + data, more=True)
        return done

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return self.whole(held)

    def _replace(self, data: bytes, *, more: bool) -> tuple[bytes, bytes]:
        parts: list[bytes] = []
        at = 0
        unsure = self._unsure_from(data, 0) if more else len(data)
        # Searching for each is many times faster than a pattern, and mostly finds nothing.
        if present := [each for each in self.replacements if each in data]:
            pattern = b"|".join(map(re.escape, sorted(present, key=len, reverse=True)))
            for match in re.finditer(pattern, data):
                if match.start() >= unsure:
                    break
                self.found.add(match[0])
                parts += (data[at : match.start()], self.replacements[match[0]])
                if (at := match.end()) > unsure:
                    unsure = self._unsure_from(data, at)
        return b"".join([*parts, data[at:unsure]]), data[unsure:]

    def _unsure_from(self, data: bytes, start: int) -> int:
        """Where the longest tail begins that more data could turn into a match."""
        earliest = len(data)
        for each in self.replacements:
            at = max(start, len(data) - len(each) + 1)
            while (at := data.find(each[:1], at, earliest)) >= 0:
                if each.startswith(data[at:]):
                    earliest = at
                    break
                at += 1
        return earliest
