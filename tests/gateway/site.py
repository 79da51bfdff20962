"""A web site on loopback, in plain HTTP and behind TLS, that remembers what it was sent."""

import asyncio
import gzip
import ssl
from typing import NamedTuple

import trustme
from aiohttp import web


class Seen(NamedTuple):
    target: str
    headers: dict[str, str]
    body: bytes


class Site:
    def __init__(self, authority: trustme.CA):
        self.authority, self.seen, self.go_on = authority, [], asyncio.Event()

    async def start(self):
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        names = ("127.0.0.1", "localhost", "api.test", "other.test", "*.example.test")
        self.authority.issue_cert(*names).configure_cert(self.context)
        self._runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.1)
        await self._runner.setup()
        for context in (None, self.context):
            await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=context).start()
        self.plain, self.tls = (address[1] for address in self._runner.addresses)
        return self

    async def stop(self):
        await self._runner.cleanup()

    @property
    def logins(self):
        return [each.headers.get("Authorization") for each in self.seen]

    async def _answer(self, request):
        login = request.headers.get("Authorization", "")
        if request.path == "/socket":
            self.seen.append(Seen(request.raw_path, dict(request.headers), b""))
            await (socket := web.WebSocketResponse()).prepare(request)
            await socket.send_str(f"{await socket.receive_str()} {login}")
            await socket.close()
            return socket
        if request.path == "/early":
            return web.Response(status=413, text="too much")
        body = await request.content.read()
        self.seen.append(Seen(request.raw_path, dict(request.headers), body))
        match request.path:
            case "/redirect":
                return web.Response(status=307, headers={"Location": request.query["to"]})
            case "/echo":
                return web.Response(body=login.encode() + body, headers={"X-Echo": login})
            case "/packed":
                coding = {"Content-Encoding": request.query["as"]}
                return web.Response(body=gzip.compress(login.encode() * 20_000), headers=coding)
            case "/drip":
                await (answer := web.StreamResponse()).prepare(request)
                await answer.write(b"first\n")
                await self.go_on.wait()
                for letter in login:
                    await answer.write(letter.encode())
                return answer
        return web.Response(text="hello")
