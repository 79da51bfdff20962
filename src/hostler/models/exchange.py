"""Requests to one endpoint: a streamed reply, or a small JSON look-up."""

import asyncio
import logging
import traceback
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
import msgspec
from multidict import CIMultiDict

from hostler.core.cards import Endpoint
from hostler.core.conversation import Conversation, ModelError, OnDelta, Reply
from hostler.core.errors import Invalid
from hostler.core.specs import ModelChoice
from hostler.models.dialects.base import Dialect, Reader, dialect_for
from hostler.models.failures import failure, redact
from hostler.models.providers import check_endpoint, check_key
from hostler.models.transport import Target, Transport

logger = logging.getLogger(__name__)

ERROR_BODY_SECONDS = 2.0
_ERROR_BODY_BYTES = 2**16
_LOOKUP_BYTES = 16 * 2**20
# Compression makes relays hold deltas back.
_HEADERS = {"User-Agent": "hostler", "Accept-Encoding": "identity"}


class Exchanges:
    """Keeps the exchanges in use, so that neither a step nor a new session builds one."""

    def __init__(self, grants: Sequence[str]) -> None:
        self._grants = grants
        self._transport = Transport()
        self._kept: dict[tuple[object, ...], list[Exchange]] = {}

    def get(self, endpoint: Endpoint, key: str | None, choice: ModelChoice | None) -> "Exchange":
        name = (endpoint.base_url, endpoint.model, key, choice)
        for exchange in self._kept.get(name, ()):
            if exchange.made_for == endpoint:
                return exchange
        try:
            exchange = Exchange(self._transport, self._grants, endpoint, key, choice)
        except Invalid as error:
            bad_key = error.param == "api_key"
            raise ModelError("authentication" if bad_key else "rejected", error.message) from None
        except Exception as error:  # such as a provider's package that does not import
            logger.exception("The provider %s could not be set up.", endpoint.provider)
            raise ModelError("rejected", "The provider could not be set up.") from error
        if len(self._kept) >= 4096:
            del self._kept[next(iter(self._kept))]
        self._kept[name] = [exchange, *self._kept.get(name, [])[:15]]
        return exchange

    async def close(self) -> None:
        await self._transport.close()


class Exchange:
    """Holds what is the same for every step. Its methods raise only ModelError."""

    def __init__(
        self,
        transport: Transport,
        grants: Sequence[str],
        endpoint: Endpoint,
        key: str | None,
        choice: ModelChoice | None,
    ) -> None:
        self.made_for = endpoint
        self.endpoint = endpoint = check_endpoint(endpoint)
        self.dialect = dialect_for(endpoint, choice)
        self.root = self.dialect.base_url.removesuffix("/v1")  # where a local server's own API is
        self._transport, self._grants = transport, grants
        self._key = key = check_key(key) if key else None
        self._target = Target(self.dialect.url(), endpoint.private_allowed, grants)
        self._headers = CIMultiDict(_HEADERS | self.dialect.headers(key))
        self._headers.update(endpoint.headers)
        self._writers: WeakKeyDictionary[Conversation, Dialect] = WeakKeyDictionary()
        # Equal for two exchanges that a server would tell the same things.
        self.access = (self._target.trusted, key, *endpoint.headers.items())

    async def stream(
        self, conversation: Conversation, on_delta: OnDelta, served_as: str | None
    ) -> Reply:
        endpoint, dialect = self.endpoint, self._writers.get(conversation)
        if dialect is None or dialect.served_as != served_as:
            dialect = self._writers[conversation] = self.dialect.for_conversation(served_as)
        reader = dialect.reader()
        try:
            with _IdleClock(endpoint.idle_timeout) as clock:
                response = await self._send("POST", self._target, dialect.body(conversation))
                await _read_stream(response, reader, on_delta, clock)
            if reader.stop is None:
                raise _unfinished(response, reader)
            parts, stop = reader.draft.finish(
                reader.stop, dialect.schemas, dialect.used_ids, endpoint.parse_call_markup
            )
            return Reply(parts, stop, reader.usage, dialect.origin, dialect.warning(reader.usage))
        except Exception as error:
            safe = self._explain(error)
        safe.usage = reader.usage
        raise safe  # outside the handler, so that it carries no cause that could hold a key

    async def look_up(self, url: str, body: Any = None, *, seconds: float = 10) -> Any:
        """GET, or POST if there is a body."""
        try:
            target = Target(url, self.endpoint.private_allowed, self._grants)
            data = None if body is None else msgspec.json.encode(body)
            async with asyncio.timeout(seconds):
                async with await self._send("POST" if data else "GET", target, data) as response:
                    found = bytearray()
                    await _read_into(found, response, _LOOKUP_BYTES)
            return msgspec.json.decode(found)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            safe = ModelError("not_found", f"{url} did not answer with JSON. Check base_url.")
        except Exception as error:
            safe = self._explain(error)
        raise safe

    async def _send(
        self, method: str, target: Target, body: bytes | None
    ) -> aiohttp.ClientResponse:
        headers = self._headers
        if signed := self.dialect.signed(self._key, method, target.text, body or b""):
            headers = headers.copy()
            headers.update(signed)
        response = await self._transport.request(method, target, headers, body)
        if response.status < 300:
            return response
        said = bytearray()
        try:
            async with response, asyncio.timeout(ERROR_BODY_SECONDS):
                await _read_into(said, response, _ERROR_BODY_BYTES)
        except (TimeoutError, aiohttp.ClientError):
            pass  # the status is enough
        raise failure(response.status, bytes(said), response.headers)

    def _explain(self, error: Exception) -> ModelError:
        """Any failure, as an error that is safe to show and to store."""
        key, host = self._key or "", self._target.host
        values = [key, *key.split(":"), *self.endpoint.headers.values()]
        secrets = {secret for value in values for secret in (value, *value.split()[-1:]) if secret}
        if isinstance(error, ModelError):
            found = error
        elif isinstance(error, aiohttp.ClientSSLError):
            found = ModelError("rejected", f"TLS to {host} failed: {error.os_error}")
        elif isinstance(error, aiohttp.ClientResponseError):  # its text quotes what it was sent
            found = ModelError("connection", f"{host} or its proxy sent no valid HTTP response.")
        elif isinstance(error, TimeoutError):
            found = ModelError("connection", f"{host} did not answer in time.")
        elif isinstance(error, aiohttp.ClientPayloadError):
            found = ModelError("connection", f"The connection to {host} broke during the reply.")
        elif isinstance(error, aiohttp.ServerDisconnectedError):
            found = ModelError("connection", f"{host} closed the connection without answering.")
        elif isinstance(error, aiohttp.ClientError | OSError):
            found = ModelError("connection", f"The connection to {host} failed: {error}")
        else:
            trace = redact("".join(traceback.format_exception(error)), secrets)
            logger.warning("A call to %s failed unexpectedly.\n%s", host, trace)
            found = ModelError("server", f"The reply from {host} could not be read.")
        # Shortened only now, or the cut could leave half a key that no longer matches.
        message = redact(found.message, secrets).replace("\0", "")[:1000]
        return ModelError(found.kind, message, retry_after=found.retry_after)


class _IdleClock:
    """Fails the task after a silence. One timer per call: progress only moves a timestamp."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._expired = False

    def __enter__(self) -> "_IdleClock":
        self._loop = asyncio.get_running_loop()
        task = asyncio.current_task()
        assert task
        self._task, self._cancelling = task, task.cancelling()
        self.progress()
        self._timer = self._loop.call_later(self._seconds, self._check)
        return self

    def progress(self) -> None:
        self._deadline = self._loop.time() + self._seconds

    def _check(self) -> None:
        if (left := self._deadline - self._loop.time()) > 0.001:
            self._timer = self._loop.call_later(left, self._check)
        else:
            self._expired = True
            self._task.cancel()

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._expired and self._task.uncancel() <= self._cancelling:
            raise ModelError(
                "connection",
                f"The model produced nothing for {self._seconds:g} seconds. "
                "If it needs longer to think, raise idle_timeout on its card.",
            )


async def _read_stream(
    response: aiohttp.ClientResponse, reader: Reader, on_delta: OnDelta, clock: _IdleClock
) -> None:
    content, draft, framing = response.content, reader.draft, type(reader).framing()
    try:
        while not reader.done:
            chunk = await content.readany()
            size = draft.size
            if chunk:
                reader.read(framing.feed(chunk))
            else:
                reader.read(framing.finish())
                reader.done = True
            if draft.size != size:
                clock.progress()
                draft.flush(on_delta)
    except BaseException:
        response.close()
        raise
    if not content.is_eof():
        # The end of the body is usually just behind, and then the connection returns to the pool.
        asyncio.get_running_loop().call_later(1, response.close)


def _unfinished(response: aiohttp.ClientResponse, reader: Reader) -> ModelError:
    if not reader.draft.spans and response.content_type == "text/html":
        return ModelError("rejected", "The address answered with a web page. Check base_url.")
    return ModelError("connection", "The model's reply ended before it was complete.")


async def _read_into(body: bytearray, response: aiohttp.ClientResponse, limit: int) -> None:
    while len(body) < limit and (chunk := await response.content.readany()):
        body += chunk
