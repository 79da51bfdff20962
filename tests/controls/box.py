"""A session's sandbox, reached as a person would through the API."""

import asyncio
import json
from pathlib import Path

import aiohttp
from aiohttp.abc import AbstractResolver

from tests.support.chat import eventually
from tests.support.server import KEY

SITE = Path(__file__).with_name("website.py").read_bytes()


class OnlyLoopback(AbstractResolver):
    """Every name is the server under test."""

    async def resolve(self, host, port=0, family=0):
        return [
            {
                "hostname": host,
                "host": "127.0.0.1",
                "port": port,
                "family": 2,
                "proto": 0,
                "flags": 0,
            }
        ]

    async def close(self):
        pass


class Terminal:
    def __init__(self, socket):
        self.socket = socket
        self.streams = {1: bytearray(), 2: bytearray()}
        self.last = None

    @property
    def text(self):
        return self.streams[1].decode(errors="replace")

    async def type(self, keys):
        await self.socket.send_bytes(keys.encode())

    async def expect(self, words):
        while words not in self.text:
            assert await self._read(), f"{words!r} did not appear in {self.text!r}"
        del self.streams[1][: self.streams[1].index(words.encode()) + len(words.encode())]

    async def end(self):
        while await self._read():
            pass
        return self.last

    async def _read(self):
        message = await self.socket.receive(timeout=30)
        if message.type is aiohttp.WSMsgType.BINARY:
            self.streams[message.data[0]] += message.data[1:]
        elif message.type is aiohttp.WSMsgType.TEXT:
            self.last = json.loads(message.data)
        return not self.socket.closed


class Box:
    def __init__(self, server, http, web, session_id):
        self.server, self.http, self.web, self.id = server, http, web, session_id
        self.path = f"/v1/oma/sessions/{session_id}"

    async def get(self, route, key=KEY, **query):
        return await self.http.get(self.path + route, params=query, headers={"x-api-key": key})

    async def post(self, path, key=KEY, **body):
        return await self.http.post(self.path + path, json=body, headers={"x-api-key": key})

    async def put(self, path, content):
        target = f"{self.path}/files/content"
        return await self.http.post(target, params={"path": path}, content=content)

    async def terminal(self, key=KEY, **query):
        url, headers = f"{self.server.url}{self.path}/terminal", {"x-api-key": key} if key else {}
        return Terminal(await self.web.ws_connect(url, params=query, headers=headers))

    async def run(self, command):
        terminal = await self.terminal(command=command, tty="false")
        assert await terminal.end() == {"type": "exit", "status": 0}, terminal.streams
        return terminal.text

    async def processes(self):
        return (await self.get("/processes")).json()["data"]

    async def commands(self):
        return [each["command"] for each in await self.processes()]

    async def serve(self, address="127.0.0.1", port=8000):
        await self.put("website.py", SITE)
        await self.run(f"python3 website.py {address} {port} &>/dev/null &")
        return await self.listener(port)

    async def listener(self, port):
        async def found():
            return [each for each in await self.processes() if port in each["ports"]]

        return (await eventually(found))[0]

    async def new_key(self, role):
        return (await self.http.post("/v1/oma/api_keys", json={"name": role, "role": role})).json()

    async def until_stopped(self):
        async with asyncio.timeout(30):
            while (await self.get("/processes")).json()["running"]:
                await asyncio.sleep(0.05)
