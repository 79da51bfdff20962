"""Moving bytes and HTTP messages between two links."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import h11

from hostler.net.link import CHUNK, Link
from hostler.net.routes import NoRoute
from hostler.sandbox.gateway.replace import Replacer

MOST_HEAD_BYTES = 2**16


class Peer:
    """HTTP/1.1 over a link. h11's errors quote what they read, so never pass their text on."""

    def __init__(self, link: Link, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.link = link
        self.http = h11.Connection(role, MOST_HEAD_BYTES)

    async def next(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.link.receive())
        return event

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.next(), h11.Data):
            yield bytes(event.data)

    async def send(self, *events: h11.Event) -> None:
        await self.link.send(b"".join([self.http.send(event) or b"" for event in events]))

    async def send_message(
        self, head: h11.Request | h11.Response, body: bytes | AsyncIterator[bytes]
    ) -> None:
        if isinstance(body, bytes):
            return await self.send(head, *([h11.Data(body)] if body else []), h11.EndOfMessage())
        await self.send(head)
        async for data in body:
            if data:
                await self.send(h11.Data(data))
        return await self.send(h11.EndOfMessage())

    async def explain(self, status: int, reason: str, *, whole: bool = True) -> None:
        """The gateway's own answer, and the last on this connection."""
        if self.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        reason = " ".join(reason.split())
        body = f"Hostler: {reason}\n".encode()
        await self.link.send(
            b"HTTP/1.1 %d %b\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n"
            b"X-Hostler-Reason: %b\r\nConnection: close\r\n\r\n%b"
            % (
                status,
                # Of a refused tunnel, many programs show this phrase and nothing else.
                f"{HTTPStatus(status).phrase}. {reason}".encode("ascii", "replace"),
                len(body) + (not whole),
                reason.encode("ascii", "replace"),
                body,
            )
        )
        # Closing with a request still unread would reset the connection, and lose the answer.
        await self.link.finish()
        with suppress(TimeoutError):
            async with asyncio.timeout(2):
                while await self.link.receive():
                    pass

    def go_on(self) -> bool:
        """Get ready for another request, if both sides can."""
        if (self.http.our_state, self.http.their_state) != (h11.DONE, h11.DONE):
            return False
        self.http.start_next_cycle()
        return True

    def detach(self) -> Link:
        self.link.unread(self.http.trailing_data[0])
        return self.link


async def race(*works: Coroutine[Any, Any, object]) -> None:
    """Until the first ends. Its error is raised, once the others have been stopped."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    if not isinstance(outcomes[0], BaseException):
        return
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome


async def relay(caller: Link, upstream: Link, hide: Replacer | None = None) -> None:
    """Until both sides are done. With `hide`, the upstream must speak WebSocket."""
    unfinished = 2

    async def copy(pieces: AsyncIterator[bytes], target: Link) -> None:
        nonlocal unfinished
        async for data in pieces:
            await target.send(data)
        await target.finish()
        if unfinished := unfinished - 1:
            await asyncio.Future()

    answers = _frames(upstream, hide) if hide else _pieces(upstream)
    with suppress(OSError):
        await race(copy(answers, caller), copy(_pieces(caller), upstream))


async def replaced(pieces: AsyncIterator[bytes], replacer: Replacer) -> AsyncIterator[bytes]:
    async for data in pieces:
        yield replacer.feed(data)
    yield replacer.flush()


async def inflated(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """From gzip or deflate, in pieces of a bounded size."""
    decoder = zlib.decompressobj(zlib.MAX_WBITS | 32)
    async for data in pieces:
        while True:
            if decoder.eof and data:
                decoder = zlib.decompressobj(zlib.MAX_WBITS | 32)
            try:
                yield (plain := decoder.decompress(data, CHUNK))
            except zlib.error:
                raise NoRoute("The answer's compression is damaged.") from None
            data = decoder.unused_data if decoder.eof else decoder.unconsumed_tail
            if not data and (decoder.eof or len(plain) < CHUNK):
                break
            await asyncio.sleep(0)


async def _pieces(link: Link) -> AsyncIterator[bytes]:
    while data := await link.receive():
        yield data


async def _frames(link: Link, hide: Replacer) -> AsyncIterator[bytes]:
    """A WebSocket frame states its length first, so a secret in it becomes as many stars."""
    stars = Replacer({secret: b"*" * len(secret) for secret in hide.replacements})
    head, left = b"", 0

    def parts(data: bytes) -> Iterator[bytes]:
        nonlocal head, left
        at = 0
        while at < len(data):
            if left:
                payload = data[at : at + left]
                at, left = at + len(payload), left - len(payload)
                yield stars.feed(payload) + (b"" if left else stars.flush())
                continue
            head, at = head + data[at : at + 1], at + 1
            if len(head) > 1 and len(head) == {126: 4, 127: 10}.get(head[1] & 127, 2):
                yield head
                head, left = b"", int.from_bytes(head[2:]) if head[2:] else head[1] & 127

    async for data in _pieces(link):
        yield b"".join(parts(data))
