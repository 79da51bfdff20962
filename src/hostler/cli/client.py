"""A client of the HTTP API. It uses the standard library's, which loads fastest."""

import base64
import contextlib
import http.client
import json
import os
import socket
from collections.abc import Iterable, Iterator
from pathlib import Path
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlencode, urlsplit

from hostler.cli.hints import Hints
from hostler.cli.local.address import HELLO, KEYS_HEADER, OPERATOR_SOCKET, socket_path
from hostler.cli.local.launch import is_unused, launcher_for
from hostler.cli.local.model_keys import model_keys
from hostler.cli.text import Json, note
from hostler.core.errors import HostlerError, Invalid, NotFound, TooLarge, Unavailable
from hostler.core.limits import MAX_BODY_BYTES
from hostler.settings import Settings, load_settings

SILENCE_SECONDS = 60  # a stream has a heartbeat, so this much means that the server is gone
PATIENCE_SECONDS = 30
RESTART_SECONDS = 3  # for a stopped server to come back, before an engine takes its place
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

    def each(self, path: str, /, **query: Any) -> Iterator[Json]:
        """Every row of a list, fetched a page at a time."""
        page = None
        while True:
            answer = self.get(path, limit=100, page=page, **query)
            yield from answer["data"]
            if not (page := answer.get("next_page")):
                return

    def stream(self, session_id: str, after: int, *, deltas: bool) -> Iterator[Json]:
        """A session's records after that seq, each once, for ever."""
        path = f"/v1/oma/sessions/{session_id}/events/stream?deltas={deltas}"
        while True:
            with (
                contextlib.suppress(*_BROKEN),
                self._send("GET", path, None, {"last-event-id": str(after)}) as response,
            ):
                for line in response:
                    if line.startswith(b"data: ") and line.endswith(b"\n"):
                        item = json.loads(line[6:])
                        after = item.get("seq", after)
                        yield item
            sleep(0.1)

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
        self, method: str, path: str, body: Payload, headers: dict[str, str]
    ) -> http.client.HTTPResponse:
        failed_at = None
        while True:
            try:
                response = self._exchange(method, path, body, {"connection": "close"} | headers)
                if response.status in (200, 101):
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


class RemoteClient(Client):
    def __init__(self, url: str, key: str | None) -> None:
        self.place, self.hints = url, Hints(url)
        try:
            self._url = urlsplit(url.rstrip("/"))
            self._address = self._url.hostname or "", self._url.port
        except ValueError:
            self._address = "", None
        if not self._address[0] or self._url.scheme not in ("http", "https") or " " in url:
            raise Invalid("--server takes a URL such as http://127.0.0.1:8787.")
        self._key = (key or "").strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise Invalid(f"Set HOSTLER_API_KEY to an API key of {url}.")
        self._reached = False

    def _exchange(
        self, method: str, path: str, body: Payload, headers: dict[str, str]
    ) -> http.client.HTTPResponse:
        secure = self._url.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        connection = kind(*self._address, timeout=SILENCE_SECONDS)
        connection.connect()
        headers = headers | {"x-api-key": self._key}
        response = self._ask(connection, method, self._url.path + path, body, headers)
        self._reached = True
        return response

    def _recover(self, problem: HostlerError, waited: float) -> None:
        if not self._reached:
            raise problem


class LocalClient(Client):
    """Talks to the owner of a data directory, and starts one if there is none."""

    def __init__(self, settings: Settings, runs_turns: bool = False) -> None:
        self._data_dir = settings.data_dir
        self.place, self.hints = f"the owner of {self._data_dir}", Hints(self._data_dir)
        self._keys = model_keys(settings)
        self._runs_turns = runs_turns
        self._launcher = launcher_for(self._data_dir)
        self._settings = settings
        self._greeted = False
        self.owner: Json = {}

    def each(self, path: str, /, **query: Any) -> Iterator[Json]:
        return iter(()) if is_unused(self._settings) else super().each(path, **query)

    def _exchange(
        self, method: str, path: str, body: Payload, headers: dict[str, str]
    ) -> http.client.HTTPResponse:
        if not self._greeted:
            hello = json.dumps({"model_keys": self._keys}, ensure_ascii=False).encode()
            response = self._request("POST", HELLO, hello, {"connection": "close"})
            if response.status != 200:
                return response
            self._greeted, self.owner = True, json.load(response)
            self.background = self.owner["background"]
            self._launcher.forget()
            if self._runs_turns and (unused := self.owner.get("unused_keys")):
                note(self.hints.unused_keys(unused))
        return self._request(method, path, body, headers | {KEYS_HEADER: json.dumps(self._keys)})

    def _request(
        self, method: str, path: str, body: Payload, headers: dict[str, str]
    ) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(SILENCE_SECONDS)
        with socket_path(self._data_dir, OPERATOR_SOCKET) as address:
            connection.sock.connect(address)
        return self._ask(connection, method, path, body, headers)

    def _recover(self, problem: HostlerError, waited: float) -> None:
        self._greeted = False
        if self.owner and not self._data_dir.exists():
            raise Unavailable(f"{self._data_dir} has been deleted.")
        if not self.owner or self.background or waited > RESTART_SECONDS:
            self._launcher.ensure_owner()


def with_query(path: str, /, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, doseq=True, errors='surrogateescape')}"


def connect(data_dir: Path | None, server: str | None, *, runs_turns: bool = False) -> Client:
    """With `runs_turns`, it says so when a server does not use this command's model keys."""
    if data_dir and server:
        raise Invalid("Give --data-dir or --server, not both.")
    settings = load_settings(data_dir=data_dir)
    return RemoteClient(server, settings.api_key) if server else LocalClient(settings, runs_turns)
