"""Server-sent events, reduced to what the dialects use: each event's data."""

from hostler.core.conversation import ModelError

MAX_EVENT_BYTES = 16 * 2**20


class SseParser:
    def __init__(self) -> None:
        self._rest = bytearray()
        self._after_cr = False
        self._started = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        if self._after_cr or b"\r" in chunk:
            chunk = chunk.removeprefix(b"\n") if self._after_cr else chunk
            self._after_cr = chunk.endswith(b"\r")
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if rest := self._rest:
            # Only the new bytes are searched, so a huge event in small chunks stays linear.
            searched = len(rest) - 1
            rest += chunk
            if rest.find(b"\n\n", searched) < 0:
                if len(rest) > MAX_EVENT_BYTES:
                    raise ModelError("server", "The model sent an event of more than 16 MB.")
                return []
            chunk = bytes(rest)
        events = chunk.split(b"\n\n")
        self._rest = bytearray(events.pop())
        if events and not self._started:
            self._started = True
            events[0] = events[0].removeprefix(b"\xef\xbb\xbf")
        found = []
        for event in events:
            head, _, data = event.rpartition(b"\n")
            # The usual event: at most a name, then one line of data.
            if data[:6] == b"data: " and (not head or (head[:6] == b"event:" and 10 not in head)):
                found.append(data[6:])
            elif data := _data_of(event):
                found.append(data)
        return found

    def finish(self) -> list[bytes]:
        """A last event without its blank line, or the body of a server that did not stream."""
        data = _data_of(bytes(self._rest))
        return [data] if data else []


def _data_of(event: bytes) -> bytes:
    if event.lstrip()[:1] == b"{":
        return event
    # llama.cpp reports failures in a field named `error`.
    fields = (line.partition(b":") for line in event.split(b"\n"))
    return b"\n".join(
        value.removeprefix(b" ") if name == b"data" else b'{"error":%b}' % value
        for name, _, value in fields
        if name in (b"data", b"error")
    )
