"""As much of DNS as it takes to answer a resolver (RFC 1035)."""

import socket
import struct
from typing import NamedTuple

A = 1
_NO_SUCH_NAME = 3


class Question(NamedTuple):
    name: str
    type: int
    asked: bytes  # the query, up to its question's end

    def answer(self, address: str | None) -> bytes:
        """Without an address, the name exists but has no such record. Nothing may be cached."""
        if address is None:
            return self._reply(0, b"")
        record = struct.pack("!HHHIH", 0xC00C, A, 1, 0, 4) + socket.inet_aton(address)
        return self._reply(0, record)

    def deny(self) -> bytes:
        return self._reply(_NO_SUCH_NAME, b"")

    def _reply(self, code: int, record: bytes) -> bytes:
        head = struct.pack("!5H", 0x8180 | code, 1, bool(record), 0, 0)
        return self.asked[:2] + head + self.asked[12:] + record


def read_question(query: bytes) -> Question | None:
    """None unless it is a standard query with one question."""
    if len(query) < 17 or query[2] & 0xF8 or query[4:6] != b"\0\1":
        return None
    labels, at = [], 12
    while at < len(query) and 0 < (size := query[at]) < 64:
        labels.append(query[at + 1 : at + 1 + size])
        at += 1 + size
    if at + 5 > len(query) or query[at]:
        return None
    kind = int.from_bytes(query[at + 1 : at + 3])
    return Question(b".".join(labels).decode("latin-1"), kind, query[: at + 5])
