"""Local servers, as fakes of their own APIs beside the mock."""

import asyncio

import pytest
from aiohttp import web

from hostler.core.cards import Instance
from hostler.core.conversation import ModelError
from tests.models.talk import endpoint_for
from tests.support.model import Attempts, Fault, MockModel, Reply, bash

STUDIO = {"provider": "lmstudio", "model": "qwen"}


class Studio:
    """It refuses a load above `memory`, and quietly gives no more than `cap`."""

    def __init__(self, mock, loaded=(), memory=10**6, cap=10**6):
        self.instances = dict(loaded)
        self.memory, self.cap = memory, cap
        self.loads, self.listings = [], 0
        mock.pages["/api/v1/models"] = self.list
        mock.pages["/api/v1/models/load"] = self.load
        mock.pages["/api/v1/models/unload"] = self.unload

    async def list(self, request):
        self.listings += 1
        loaded = [{"id": id, "config": {"context_length": n}} for id, n in self.instances.items()]
        qwen = {"key": "qwen", "max_context_length": 200_000, "loaded_instances": loaded}
        return web.json_response({"models": [qwen, {"key": "nomic", "type": "embedding"}]})

    async def load(self, request):
        window = (await request.json())["context_length"]
        self.loads.append(window)
        if window > self.memory:
            return web.json_response({"error": {"message": "Not enough memory"}}, status=500)
        id = f"qwen:{len(self.instances) + 1}" if self.instances else "qwen"
        self.instances[id] = min(window, self.cap)
        config = {"context_length": self.instances[id]}
        return web.json_response({"instance_id": id, "load_config": config})

    async def unload(self, request):
        del self.instances[(await request.json())["instance_id"]]
        return web.json_response({})


@pytest.mark.parametrize(
    ("studio", "card", "loads", "left", "used"),
    [
        ({}, None, [131072], 1, Instance("qwen", 131072)),
        ({}, 500_000, [200_000], 1, Instance("qwen", 200_000)),
        ({"loaded": {"mine": 40_000}}, 32_000, [], 1, Instance("mine", 40_000)),
        ({"loaded": {"qwen": 4096}}, None, [131072], 2, Instance("qwen:2", 131072)),
        ({"memory": 40_000}, None, [131072, 65536, 32768], 1, Instance("qwen", 32768)),
        ({"loaded": {"qwen": 9000}, "memory": 0}, 16384, [16384], 1, Instance("qwen", 9000)),
        ({"loaded": {"qwen": 9000}, "cap": 9000}, None, [131072], 1, Instance("qwen", 9000)),
    ],
)
async def test_lm_studio_is_asked_for_the_cards_window(
    start, client, mock, studio, card, loads, left, used
):
    server = Studio(mock, **studio)
    talk = start("chat", bash("ls"), context_window=card, **STUDIO)
    await asyncio.gather(talk.ask(), talk.ask())
    await talk.ask()
    facts = await client.describe(talk.endpoint, talk.key)

    assert (server.loads, len(server.instances), server.listings) == (loads, left, 1)
    assert talk.request["model"] == used.id
    assert (facts.requested_window, facts.received_window) == (card or 131072, used.window)
    assert facts.context_window == min(card or used.window, used.window)


async def test_a_failed_call_checks_again_without_piling_up_instances(start, mock):
    server = Studio(mock, cap=9000)
    talk = start("chat", Attempts(Fault(500), Fault(404), Reply("OK")), **STUDIO)
    await talk.failure()
    await talk.failure()
    assert len(server.loads) == 1
    server.instances.clear()
    await talk.ask()
    assert len(server.loads) == 2


async def test_a_model_that_cannot_load_says_why(start, mock):
    Studio(mock, memory=0)
    assert "Not enough memory" in (await start("chat", Reply("OK"), **STUDIO).failure()).message


async def test_models_are_loaded_listed_and_unloaded_on_request(client, mock):
    server, endpoint = Studio(mock), endpoint_for(mock, context_window=9000, **STUDIO)
    assert (await client.describe(endpoint)).received_window is None
    assert server.loads == []

    assert await client.load_model(endpoint, None) == Instance("qwen", 9000)
    [listed] = await client.list_models(endpoint, None)
    assert listed.instances == [Instance("qwen", 9000)]
    assert await client.unload_model(endpoint, None) == ["qwen"]
    assert (await client.describe(endpoint)).received_window is None


@pytest.mark.parametrize("unknown_path", [None, {"error": "Unexpected endpoint or method."}])
async def test_an_older_lm_studio_reports_but_cannot_load(client, mock, unknown_path):
    row = {"id": "qwen", "state": "loaded", "loaded_context_length": 4096}
    mock.pages = {"/api/v0/models": {"data": [row]}, "/api/v1/models": unknown_path}
    endpoint = endpoint_for(mock, **STUDIO)
    assert (await client.describe(endpoint, load=True)).context_window == 4096
    with pytest.raises(ModelError, match="cannot unload"):
        await client.unload_model(endpoint, None)


@pytest.mark.parametrize(
    ("provider", "path", "page"),
    [
        ("ollama", "/api/ps", {"models": [{"name": "plain:latest", "context_length": 4096}]}),
        ("llamacpp", "/props", {"default_generation_settings": {"n_ctx": 4096}}),
        ("vllm", "/v1/models", {"data": [{"id": "plain", "max_model_len": 4096}]}),
    ],
)
async def test_the_window_really_loaded_beats_the_cards(client, mock, provider, path, page):
    mock.pages[path] = page
    endpoint = endpoint_for(mock, provider=provider, context_window=32768)
    facts = await client.describe(endpoint)
    mock.pages.clear()
    assert await client.describe(endpoint) == facts
    assert (facts.context_window, facts.requested_window) == (4096, 32768)


async def test_ollama_loads_a_model_to_learn_its_window(client, mock):
    async def generate(request):
        name = (await request.json())["model"]
        mock.pages["/api/ps"] = {"models": [{"name": name, "context_length": 8192}]}
        return web.json_response({"done_reason": "load"})

    mock.pages = {"/api/ps": {"models": []}, "/api/generate": generate}
    endpoint = endpoint_for(mock, provider="ollama")
    assert (await client.describe(endpoint)).context_window is None
    assert (await client.describe(endpoint, load=True)).context_window == 8192


async def test_a_first_run_finds_local_servers_with_loaded_models_first(client, mock):
    ollama = MockModel()
    ollama.pages["/v1/models"] = {"data": [{"id": "llama"}, {"id": "nomic-embed-text"}]}
    Studio(mock, {"qwen": 4096})
    found = await client.discover_local(await ollama.start(), mock.url)
    await ollama.stop()
    assert [(e.provider, e.model) for e in found] == [("lmstudio", "qwen"), ("ollama", "llama")]
    mock.pages.clear()
    assert await client.discover_local(None, mock.url) == []
