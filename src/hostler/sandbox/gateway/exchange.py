"""One request and its answer."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress

import h11

from hostler.core.injections import GitLogin
from hostler.core.traffic import Passage
from hostler.net import dial, hosts
from hostler.net.routes import NoRoute
from hostler.sandbox.gateway import streams
from hostler.sandbox.gateway.replace import Replacer
from hostler.sandbox.gateway.secrets import Headers, Secrets
from hostler.sandbox.gateway.streams import Peer
from hostler.sandbox.gateway.upstream import Upstream

# A rewritten body up to this size keeps a Content-Length. A larger one goes in chunks.
MOST_WHOLE_REQUEST = 2**20
MOST_WHOLE_ANSWER = 2**16

_FRAMING = {b"content-length", b"transfer-encoding"}
_HOP_BY_HOP = {b"connection", b"keep-alive", b"te", b"trailer", b"upgrade", b"expect"}
_HOP_BY_HOP |= {b"proxy-connection", b"proxy-authorization", b"proxy-authenticate"}

Body = bytes | AsyncIterator[bytes]


class Exchange:
    """It fills in `passage` as it goes."""

    def __init__(
        self, caller: Peer, upstream: Upstream, request: h11.Request, passage: Passage
    ) -> None:
        self._caller, self._upstream = caller, upstream
        self._request, self._passage = request, passage
        self._switched = False
        self._hide: Replacer | None = None

    async def run(self, path: bytes, secrets: Secrets, login: GitLogin | None) -> None:
        """Raises NoRoute for the upstream's faults."""
        link, request = self._upstream.link, self._request
        sent, received = link.sent, link.received
        try:
            headers = secrets.add_to_headers(_end_to_end(request.headers, {b"host"}), login)
            self._hide = secrets.for_answer()
            if self._caller.http.they_are_waiting_for_100_continue:
                await self._caller.send(h11.InformationalResponse(status_code=100, headers=[]))
            body, framing = await self._request_body(secrets)
            head = self._head(path, headers + framing)
            await streams.race(self._download(), self._upload(head, body))
            if self._switched:
                await streams.relay(self._caller.detach(), self._upstream.peer.detach(), self._hide)
        finally:
            self._passage.credential_ids = secrets.used
            self._passage.bytes_sent = link.sent - sent
            self._passage.bytes_received = link.received - received

    def _head(self, path: bytes, headers: Headers) -> h11.Request:
        upstream, given = self._upstream, dict(self._request.headers)
        scheme, host, port = upstream.target
        authority = hosts.join(
            host, None if port == (443 if scheme == "https" else 80) else port
        ).encode()
        if upstream.route is None:  # a server inside may tell its sites apart by this
            authority = given.get(b"host", authority)
        upgrade = given.get(b"upgrade")
        if self._hide:  # what cannot be read cannot be cleaned
            unwanted = (b"accept-encoding", b"sec-websocket-extensions")
            headers = [each for each in headers if each[0].lower() not in unwanted]
            headers.append((b"Accept-Encoding", b"identity"))
            upgrade = upgrade if upgrade and upgrade.lower() == b"websocket" else None
        if upgrade:
            headers += [(b"Connection", b"Upgrade"), (b"Upgrade", upgrade)]
        if upstream.proxy:
            path = b"http://" + authority + path
            if login := dial.proxy_login(upstream.proxy):
                headers.append((b"Proxy-Authorization", login))
        try:
            headers = [(b"Host", authority), *headers]
            return h11.Request(method=self._request.method, target=path, headers=headers)
        except h11.LocalProtocolError:
            raise NoRoute("A credential holds a character that a header cannot carry.") from None

    async def _request_body(self, secrets: Secrets) -> tuple[Body, Headers]:
        given, size = dict(self._request.headers), _size(self._request.headers)
        pieces, chunked = self._caller.body(), b"transfer-encoding" in given
        if not size and not chunked:
            await self._caller.next()
            return b"", [] if size is None else _framing(0)
        swap = secrets.for_body(given.get(b"content-type", b""))
        if swap is None or given.get(b"content-encoding", b"identity") != b"identity":
            return pieces, _framing(size)
        if size is None or size > MOST_WHOLE_REQUEST:
            return streams.replaced(pieces, swap), _framing(None)
        whole = swap.whole(b"".join([data async for data in pieces]))
        return whole, _framing(len(whole))

    async def _upload(self, head: h11.Request, body: Body) -> None:
        """It goes on beside the answer, which may come early, and ends when the caller leaves."""
        with suppress(OSError):  # the answer, or its absence, will tell
            await self._upstream.peer.send_message(head, body)
        if await self._caller.link.peek():
            await asyncio.Future()
        raise ConnectionAbortedError

    async def _download(self) -> None:
        caller, hide = self._caller, self._hide
        answer = await self._answer()
        self._passage.status = status = answer.status_code
        if status == 407 and self._upstream.proxy:
            raise NoRoute("The upstream proxy answered 407: check the server's HTTP_PROXY.")
        headers, reason = _end_to_end(answer.headers), answer.reason
        if status == 101:
            headers += [(b"Connection", b"Upgrade")]
            headers += [(b"Upgrade", dict(answer.headers).get(b"upgrade", b"websocket"))]
        if hide:
            headers = [(hide.whole(name), hide.whole(value)) for name, value in headers]
            reason = hide.whole(reason)
        if status == 101:
            self._switched = True
            switch = h11.InformationalResponse(status_code=101, headers=headers, reason=reason)
            return await caller.send(switch)
        body, size = await self._answer_body(answer)
        if hide and not self._is_bodiless(answer):
            headers = [each for each in headers if each[0].lower() != b"content-encoding"]
        headers += [] if size is None else _framing(size)
        head = h11.Response(status_code=status, headers=headers, reason=reason)
        return await caller.send_message(head, body)

    async def _answer(self) -> h11.Response | h11.InformationalResponse:
        try:
            while True:
                event = await self._upstream.peer.next()
                if isinstance(event, h11.InformationalResponse) and event.status_code != 101:
                    continue
                if isinstance(event, h11.Response | h11.InformationalResponse):
                    return event
                raise ConnectionResetError
        except (OSError, h11.RemoteProtocolError):
            if self._upstream.used:  # the caller sees a stale connection too, and knows what to do
                raise ConnectionResetError from None
            raise NoRoute(f"{self._upstream.target.host} gave no valid HTTP answer.") from None

    async def _answer_body(
        self, answer: h11.Response | h11.InformationalResponse
    ) -> tuple[Body, int | None]:
        pieces, size, hide = self._upstream.peer.body(), _size(answer.headers), self._hide
        if hide is None or self._is_bodiless(answer):
            return pieces, size
        codings = [value.lower() for name, value in answer.headers if name == b"content-encoding"]
        if codings in ([b"gzip"], [b"x-gzip"], [b"deflate"]):
            return streams.replaced(streams.inflated(pieces), hide), None
        if codings not in ([], [b"identity"], [b""]):
            raise NoRoute("The answer is compressed in a way that cannot be checked for secrets.")
        if size is None or size > MOST_WHOLE_ANSWER:
            return streams.replaced(pieces, hide), None
        whole = hide.whole(b"".join([data async for data in pieces]))
        return whole, len(whole)

    def _is_bodiless(self, answer: h11.Response | h11.InformationalResponse) -> bool:
        return self._request.method == b"HEAD" or answer.status_code in (204, 304)


def _end_to_end(headers: "h11._headers.Headers", also: Iterable[bytes] = ()) -> Headers:
    dropped = _HOP_BY_HOP.union(_FRAMING, also)
    for name, value in headers:
        if name == b"connection":
            dropped.update(map(bytes.strip, value.lower().split(b",")))
    return [(name, value) for name, value in headers.raw_items() if name.lower() not in dropped]


def _size(headers: Iterable[tuple[bytes, bytes]]) -> int | None:
    given = dict(headers)
    if b"transfer-encoding" in given or b"content-length" not in given:
        return None
    return int(given[b"content-length"])


def _framing(size: int | None) -> Headers:
    return [
        (b"Transfer-Encoding", b"chunked") if size is None else (b"Content-Length", b"%d" % size)
    ]
