"""Model cards."""

import secrets

import pytest

from tests.models.test_local import Studio
from tests.support.chat import Chat
from tests.support.model import Fault, Reply
from tests.support.server import MODEL_KEY, Server

CARDS = "/v1/oma/model_cards"


async def test_a_change_reaches_a_session_at_its_next_call(server, http, model, new_chat):
    card = await server.add_card(name := secrets.token_hex(), model)
    chat = await new_chat(model=name)
    before, _ = await chat.play(Reply("One.", thinking="Hm."))
    change = {"provider": "oai-compatible", "model": "other", "api_key": "new-key"}
    await http.post(f"{CARDS}/{card['id']}", json=change)
    after, _ = await chat.play(Reply("Two."))

    assert (card["api_key_preview"], "api_key" in card) == (MODEL_KEY[-4:], False)
    assert (before.requests[0]["model"], after.requests[0]["model"]) == (name, "other")
    assert after.headers[0]["authorization"] == "Bearer new-key"
    await http.delete(f"{CARDS}/{card['id']}")
    assert (await chat.turn("Hello?"))[-1].stop_reason.type == "retries_exhausted"


async def test_stored_secrets_never_go_to_a_new_address(server, http, model):
    card = await server.add_card(secrets.token_hex(), model, headers={"x-token": "secret"})
    path, moved = f"{CARDS}/{card['id']}", {"base_url": f"{model.url}/elsewhere"}

    assert "api_key again" in (await http.post(path, json=moved)).text
    assert "headers again" in (await http.post(path, json=moved | {"api_key": "k"})).text
    assert (await http.post(path, json={"max_tokens": 99})).json()["has_api_key"]
    assert (await http.post(path, json=moved | {"api_key": None, "headers": None})).is_success


async def test_only_the_admin_may_aim_a_card_at_a_private_address(server, http, model):
    key = (await http.post("/v1/oma/api_keys", json={"name": "m"})).json()["key"]
    card = {"model_id": secrets.token_hex(), "provider": "anthropic", "base_url": model.url}
    async with server.http(key) as member:
        assert "not a public address" in (await member.post(CARDS, json=card)).text
        assert (await member.post(CARDS, json=card | {"private_allowed": True})).status_code == 400
        made = (await http.post(CARDS, json=card)).json()
        moved = await member.post(f"{CARDS}/{made['id']}", json={"base_url": server.url})

    assert moved.status_code == 400


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"model_id": "mock"}, 409, "already"),
        ({"model_id": ""}, 400, "model_id"),
        ({"provider": "nope"}, 400, "nope"),
        ({"base_url": "ftp://127.0.0.1"}, 400, "base_url"),
        ({"context_window": "big"}, 400, "context_window"),
        ({"api_key": "two\nlines"}, 400, "key"),
        ({"colour": "red"}, 400, "colour"),
        ({"fallback": ["absent"]}, 400, "absent"),
    ],
)
async def test_a_bad_card_is_refused_by_field(http, model, fields, status, named):
    card = {"model_id": "new", "provider": "anthropic", "base_url": model.url} | fields
    response = await http.post(CARDS, json=card)

    assert response.status_code == status
    assert named in response.text


async def test_a_connection_test_and_a_providers_model_list(http, model, new_model):
    model_id = await new_model("openai-compatible")
    model.pages["/v1/models"] = {"data": [{"id": "one"}, {"id": "two"}]}
    unsaved = {"provider": "openai-compatible", "base_url": f"{model.url}/v1"}

    assert (await http.post(f"{CARDS}/{model_id}/test")).json()["ok"]
    for listing in (
        await http.get(f"{CARDS}/{model_id}/models"),
        await http.post("/v1/oma/models/list", json=unsaved),
    ):
        assert [each["id"] for each in listing.json()["data"]] == ["one", "two"]
    model.unscripted = Fault(401, "Wrong key.")
    probe = (await http.post(f"{CARDS}/{model_id}/test")).json()
    assert (probe["ok"], probe["kind"]) == (False, "authentication")
    assert (await http.post(f"{CARDS}/absent/test")).status_code == 404


async def test_the_default_card(own_server, model):
    server = await own_server()
    async with server.anthropic() as client:
        chat = await Chat.create(client, model, model="default")
        await server.add_card("newer", model)
        assert (await chat.still_works())["model"] == "mock"

        for name in ("chosen", "chosen-later"):
            await server.add_card(name, model, is_default=True)
            assert (await chat.still_works())["model"] == name
        assert (await client.models.list()).data[0].id == "chosen-later"
        await chat.close()


async def test_a_first_run_finds_lm_studio_and_budgets_against_the_window_received(model, tmp_path):
    studio = Studio(model, cap=9000)
    addresses = {"HOSTLER_LMSTUDIO_URL": model.url, "HOSTLER_OLLAMA_URL": f"{model.url}/none"}
    server = await Server(tmp_path, HOSTLER_FIND_LOCAL_MODELS="true", **addresses).start()
    try:
        async with server.anthropic() as client, server.http() as http:
            assert [found.id async for found in client.models.list()] == ["qwen"]
            chat = await Chat.create(client, model, model="default")
            await chat.still_works()
            await chat.close()

            figures = await chat.oma("/context")
            windows = [figures[f"{which}window"] for which in ("requested_", "received_", "")]
            assert (windows, studio.loads) == ([131072, 9000, 9000], [131072])
            assert (await http.post(f"{CARDS}/qwen/unload")).json() == {"unloaded": ["qwen"]}
            assert (await http.post(f"{CARDS}/qwen/load")).json() == {"id": "qwen", "window": 9000}
            assert (await http.post(f"{CARDS}/discover")).json() == {"data": []}
    finally:
        await server.stop()
