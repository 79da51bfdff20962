import asyncio
import secrets
import socket
import zlib

import pytest
from aiohttp import web

from tests.support.server import Server

SYNONYMS = {"automobile": "car", "physician": "doctor"}


class Embeddings:
    """OpenAI's /embeddings, with a model that counts words and knows two synonyms."""

    def __init__(self):
        self.requests, self.dimensions, self.refuses = [], 256, lambda text: False
        self.open = asyncio.Event()
        self.open.set()

    @property
    def texts(self):
        return [text for request in self.requests for text in request["input"]]

    def vector(self, text):
        counts = [0.0] * self.dimensions
        for word in text.lower().replace(".", " ").split():
            counts[zlib.crc32(SYNONYMS.get(word, word).encode()) % self.dimensions] += 1
        return counts

    async def answer(self, request):
        assert request.path == "/v1/embeddings"
        self.requests.append(body := await request.json())
        await self.open.wait()
        if any(map(self.refuses, body["input"])):
            return web.json_response({"error": {"message": "out of credit"}}, status=400)
        rows = [{"index": n, "embedding": self.vector(t)} for n, t in enumerate(body["input"])]
        return web.json_response({"object": "list", "data": rows[::-1]})

    async def card(self, server):
        name = f"embed-{secrets.token_hex(4)}"
        self.card_id = (await server.add_card(name, self, "openai-compatible"))["id"]
        return name


@pytest.fixture
async def embeddings():
    fake = Embeddings()
    await (runner := web.ServerRunner(web.Server(fake.answer))).setup()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        await web.SockSite(runner, listener).start()
        fake.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        yield fake
        fake.open.set()
        await runner.cleanup()


class Store:
    def __init__(self, http, store_id):
        self.http, self.id, self.ids = http, store_id, {}
        self.url = f"/v1/memory_stores/{store_id}/memories"

    async def put(self, path, content):
        url = f"{self.url}/{self.ids[path]}" if path in self.ids else self.url
        response = await self.http.post(url, json={"path": path, "content": content})
        self.ids[path] = response.raise_for_status().json()["id"]

    async def delete(self, path):
        (await self.http.delete(f"{self.url}/{self.ids.pop(path)}")).raise_for_status()

    async def contents(self):
        rows = (await self.http.get(self.url, params={"view": "full"})).json()["data"]
        return {row["path"]: row["content"] for row in rows}

    async def ask(self, query, **options):
        params = {"memory_store_id": self.id, "query": query} | options
        return await self.http.get("/v1/oma/memory_search", params=params)

    async def search(self, query, **options):
        return (await self.ask(query, **options)).raise_for_status().json()

    async def paths(self, query, **options):
        return [hit["path"] for hit in (await self.search(query, **options))["data"]]


@pytest.fixture
async def new_store():
    clients = []

    async def create(server: Server, contents=(), name=None):
        clients.append(http := server.http())
        name = name or f"store-{secrets.token_hex(4)}"
        made = (await http.post("/v1/memory_stores", json={"name": name})).raise_for_status()
        store = Store(http, made.json()["id"])
        for path, content in dict(contents).items():
            await store.put(path, content)
        return store

    yield create
    for http in clients:
        await http.aclose()
