"""What every client of the HTTP API does. It uses the standard library's, which loads fastest."""

import base64
import contextlib
import http.client
import json
import os
import socket
from collections.abc import Callable, Container, Iterable, Iterator
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlencode

from hostler.cli.hints import Hints
from hostler.cli.text import Json
from hostler.core.errors import HostlerError, Invalid, NotFound, TooLarge, Unavailable
from hostler.core.limits import MAX_BODY_BYTES

PATIENCE_SECONDS = 30
SLOW_SECONDS = 3600  # for an answer that may wait for a build or a large checkpoint
CHUNK_BYTES = 2**18
_BROKEN = (OSError, http.client.HTTPException)


class _Upload:
    """A body that can be sent only once."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.begun = False
        self._chunks = chunks

    def __iter__(self) -> Iterator[bytes]:
        self.begun = True
        try:
            yield from self._chunks
        except OSError as error:  # ours, and not the connection's
            raise Invalid(f"Cannot read {error.filename or 'it'} ({error.strerror}).") from None


Payload = bytes | _Upload | None


class Client:
    """Rides out a server's restart: a request is sent again under its Idempotency-Key."""

    hints: Hints
    place: str
    background = False  # whether a background engine answers
    _socket: socket.socket  # of the latest request
    _hung_up = False

    def get(self, path: str, /, **query: Any) -> Json:
        return self._json("GET", with_query(path, **query))

    def post(self, path: str, body: Json | None = None) -> Json:
        return self._json("POST", path, json.dumps(body or {}, ensure_ascii=False).encode())

    def delete(self, path: str) -> Json:
        return self._json("DELETE", path)

    def download(self, path: str, /, **query: Any) -> Iterator[bytes]:
        """An answer of any size. The request is made at once, and a refusal is raised here."""
        return self._chunks(self._send("GET", with_query(path, **query), None, {}))

    def upload(
        self,
        path: str,
        /,
        chunks: Iterable[bytes],
        size: int | None = None,
        content_type: str = "application/octet-stream",
        **query: Any,
    ) -> Json:
        """POST a body of any size. It is not sent again once it has begun."""
        headers = {"content-type": content_type, "idempotency-key": os.urandom(16).hex()}
        if size is not None:
            headers["content-length"] = str(size)
        return self._answer("POST", with_query(path, **query), _Upload(chunks), headers)

    def websocket(self, path: str, /, **query: Any) -> tuple[socket.socket, bytes]:
        """A non-blocking socket after its handshake, and what has been read from it since."""
        headers = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
        headers["sec-websocket-key"] = base64.b64encode(os.urandom(16)).decode()
        with self._send("GET", with_query(path, **query), None, headers) as response:
            if response.status != 101:
                raise Unavailable(f"{self.place} did not open a WebSocket. Is a proxy in the way?")
            self._socket.setblocking(False)
            with contextlib.suppress(OSError):  # with TLS, that there is nothing yet
                return self._socket, response.fp.read1() or b""
        return self._socket, b""

    def relay(self, path: str, body: bytes, headers: dict[str, str]) -> http.client.HTTPResponse:
        """POST for another protocol, which has statuses of its own and may take its time."""
        return self._send("POST", path, body, headers, accepted=range(200, 500))

    def hang_up(self) -> None:
        """From another thread: end the request under way, and send no other."""
        self._hung_up = True
        with contextlib.suppress(AttributeError, OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def each(self, path: str, /, **query: Any) -> Iterator[Json]:
        """Every row of a list, fetched a page at a time."""
        page = None
        while True:
            answer = self.get(path, **{"limit": 100} | query, page=page)
            yield from answer["data"]
            if not (page := answer.get("next_page")):
                return

    def stream(
        self,
        session_id: str,
        after: int,
        *,
        deltas: bool,
        on_open: Callable[[], None] = lambda: None,
    ) -> Iterator[Json]:
        """A session's records after that seq, each once, for ever."""
        path = f"/v1/oma/sessions/{session_id}/events/stream?deltas={deltas}"
        while True:
            with (
                contextlib.suppress(*_BROKEN),
                self._send("GET", path, None, {"last-event-id": str(after)}) as response,
            ):
                on_open()
                for line in response:
                    if line.startswith(b"data: ") and line.endswith(b"\n"):
                        item = json.loads(line[6:])
                        after = item.get("seq", after)
                        yield item
            sleep(0.1)

    def events(self, path: str, body: Json) -> Iterator[Json]:
        """The server-sent events that answer a POST. They just end if the connection breaks."""
        headers = {"content-type": "application/json"}
        response = self._send("POST", path, json.dumps(body).encode(), headers)
        with contextlib.suppress(*_BROKEN), response:
            for line in response:
                if line.startswith(b"data: ") and line.endswith(b"\n"):
                    yield json.loads(line[6:])

    def _json(self, method: str, path: str, body: bytes | None = None) -> Json:
        if len(body or b"") > MAX_BODY_BYTES:  # the server would hang up, as if it had stopped
            raise TooLarge(f"That is too much to send. The limit is {MAX_BODY_BYTES >> 20} MB.")
        headers = {"content-type": "application/json", "idempotency-key": os.urandom(16).hex()}
        return self._answer(method, path, body, headers if body else {})

    def _chunks(self, response: http.client.HTTPResponse) -> Iterator[bytes]:
        with contextlib.suppress(*_BROKEN), response:
            while chunk := response.read1(CHUNK_BYTES):
                yield chunk
            if not response.length:
                return
        raise Unavailable(f"The download from {self.place} was cut short.")

    def _answer(self, method: str, path: str, body: Payload, headers: dict[str, str]) -> Json:
        try:
            with self._send(method, path, body, headers) as response:
                answer: Json = json.load(response)
        except (ValueError, *_BROKEN):
            raise Unavailable(f"{self.place} did not answer as a Hostler server does.") from None
        return answer

    def _send(
        self,
        method: str,
        path: str,
        body: Payload,
        headers: dict[str, str],
        accepted: Container[int] = (200, 101),
    ) -> http.client.HTTPResponse:
        failed_at = None
        if path.startswith("/openai/"):
            headers = headers | {"openai-beta": "agents=v1"}
        while True:
            try:
                response = self._exchange(method, path, body, {"connection": "close"} | headers)
                if response.status in accepted:
                    return response
                problem = self._refusal(response)
                if response.status not in (502, 503, 504):
                    raise problem
            except _BROKEN as error:
                reason = getattr(error, "strerror", None) or error
                problem = Unavailable(f"Cannot reach {self.place} ({reason}).")
            waited = monotonic() - (failed_at := failed_at or monotonic())
            if waited > PATIENCE_SECONDS or (isinstance(body, _Upload) and body.begun):
                raise problem
            self._recover(problem, waited)
            sleep(min(0.004 + waited / 100, 0.25))

    def _ask(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: Payload,
        headers: dict[str, str],
    ) -> http.client.HTTPResponse:
        self._socket = connection.sock
        if self._hung_up:
            raise HostlerError("The request was cancelled.")
        if isinstance(body, _Upload) or "upgrade" in headers:
            self._socket.settimeout(SLOW_SECONDS)
        with contextlib.suppress(ConnectionError):  # a server that refuses a body has said why
            connection.request(method, path, body, headers)
        return connection.getresponse()

    def _refusal(self, response: http.client.HTTPResponse) -> HostlerError:
        try:
            error = json.load(response)["error"]
            kind = NotFound if response.status == 404 else HostlerError
            return kind(error["message"], param=error.get("details", {}).get("param"))
        except (ValueError, LookupError, TypeError):
            return HostlerError(f"{self.place} answered {response.status} {response.reason}.")

    def _exchange(
        self, method: str, path: str, body: Payload, headers: dict[str, str]
    ) -> http.client.HTTPResponse:
        raise NotImplementedError

    def _recover(self, problem: HostlerError, waited: float) -> None:
        """Called before each new attempt. Raises to give up."""
        raise NotImplementedError


def with_query(path: str, /, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, doseq=True)}"
