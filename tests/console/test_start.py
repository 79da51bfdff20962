"""From an empty server to a working agent, and the composer."""

import re

import pytest
from playwright.async_api import expect

from tests.console.support import look, until_session
from tests.support.git import GitHost
from tests.support.model import Fault, Reply, bash, results_in, system_in
from tests.support.server import MODEL_KEY, Server
from tests.vaults.support import variable


@pytest.fixture
async def git(tmp_path):
    yield (host := await GitHost(tmp_path / "git").start())
    await host.stop()


@pytest.fixture
async def empty_server(tmp_path, git):
    yield (server := await Server(tmp_path, HOSTLER_WARM_SANDBOXES="0", **git.variables).start())
    await server.stop()


async def opened_session(page):
    await expect(page).to_have_url(re.compile("/sessions/sesn_"))
    return re.search(r"sesn_\w+", page.url)[0]


async def choose_every_option(page, server, git):
    """Returns the environment's id."""
    async with server.anthropic() as client:
        environment = await client.beta.environments.create(name="Paddock")
        store = await client.beta.memory_stores.create(name="Diary")
        await client.beta.memory_stores.memories.create(store.id, path="/a.md", content="noted ")
        vault = await client.beta.vaults.create(display_name="Tack room")
        await client.beta.vaults.credentials.create(vault.id, auth=variable("GATE"))
    await page.get_by_role("button", name="More options").click()
    await page.get_by_label("Environment").select_option(label="Paddock")
    await page.get_by_label("Repository").fill(await git.create("barn", {"README": "cloned "}))
    for field, name in (("Vaults", "Tack room"), ("Memory stores", "Diary")):
        await page.get_by_role("combobox", name=field).click()
        await page.get_by_role("option", name=name).click()
        await page.keyboard.press("Escape")
    await page.get_by_label("Ask before").check()
    return environment.id


async def test_the_first_run(open_page, empty_server, git, model, monkeypatch):
    page, refused = await open_page(empty_server), []
    page.on("response", lambda answer: answer.status >= 400 and refused.append(answer.url))
    await page.goto("/")
    await expect(page.get_by_role("heading", name="Connect a model")).to_be_visible()
    await look(page, "first-run")

    await page.get_by_role("button", name="Take the tour").click()
    tour = await opened_session(page)
    async with empty_server.http() as http:
        await until_session(http, tour, status="waiting")
        await page.get_by_role("button", name=re.compile("^(Allow|Approve)")).first.click()
        await expect(page.get_by_text("That is the whole script.").first).to_be_visible()
        await until_session(http, tour, reason="completed")
        assert (
            "ok   2 horses" in (await http.get(f"/v1/oma/sessions/{tour}/events?limit=1000")).text
        )

        context = page.get_by_role("group", name="Context", exact=True)
        await expect(context).to_contain_text(re.compile(r"^Context[\d.]+K tokens"))
        await look(page, "tour")
        assert refused == []  # each would be an error in the browser's log
        await page.get_by_role("link", name="New session").first.click()
        monkeypatch.setitem(model.pages, "/v1/models", {"data": [{"id": "pony-7b"}]})
        model.unscripted = Fault(401, "That key is not one of ours.")
        await page.get_by_label("Provider").select_option("openai-compatible")
        await page.get_by_label("Address").fill(f"{model.url}/v1")
        await page.get_by_label("API key").fill(MODEL_KEY)
        await page.get_by_placeholder("Pick one").click()
        await page.get_by_role("option", name="pony-7b").click()
        await page.get_by_role("button", name="Test and connect").click()
        await expect(page.get_by_role("alert")).to_contain_text("That key is not one of ours.")
        await look(page, "first-run-refused")
        assert "pony-7b" not in (await http.get("/v1/models")).text

        model.unscripted = Reply("OK")
        await page.get_by_role("button", name="Test and connect").click()
        await expect(page.get_by_text("pony-7b is connected")).to_be_visible()
        environment = await choose_every_option(page, empty_server, git)
        command = "cat barn/README /mnt/memory/*/a.md; echo $GATE"
        script = model.play(bash(command), Reply("It is all here."))
        await page.get_by_label("Task").fill(script.prompt)
        await look(page, "connected")
        await page.keyboard.press("Enter")
        await page.get_by_role("button", name="Allow", exact=True).click()
        await expect(page.get_by_text("It is all here.").first).to_be_visible()
        session = await until_session(http, await opened_session(page))

    assert session["environment"]["id"] == environment
    assert results_in(script.requests[-1])[0].startswith("cloned noted hostler_secret_")


async def test_the_composer_takes_an_agent_a_model_files_and_a_budget(page, http, client, model):
    tools = [{"type": "agent_toolset_20260401"}]
    agent = await client.beta.agents.create(
        name="Groom", model="mock", system="Brush.", tools=tools
    )
    script = model.play(bash("cat /mnt/session/uploads/oats.csv"), Reply("Done."))
    await page.goto(f"/?agent={agent.id}")
    await page.get_by_label("Task").fill(script.prompt)
    await page.reload()

    await expect(page.get_by_label("Task")).to_have_value(script.prompt)
    await page.get_by_label("Model").select_option("mock-chat")
    file = {"name": "oats.csv", "mimeType": "text/csv", "buffer": b"bay,3\n"}
    await page.locator("input[type=file]").set_input_files(file)
    await page.get_by_role("button", name="More options").click()
    await page.get_by_label("Budget").fill("-1")
    await page.get_by_role("button", name="Start").click()
    await expect(page.get_by_role("alert")).to_contain_text("budget")
    await look(page, "composer")
    await page.get_by_label("Budget").fill("2.5")
    await page.get_by_role("button", name="Start").click()
    session = await until_session(http, await opened_session(page), reason="completed")

    assert (session["budget_usd"], session["agent"]["spec"]["model"]["id"]) == (2.5, "mock-chat")
    assert "Brush." in system_in(script.requests[0])
    assert results_in(script.requests[-1]) == ["bay,3"]
    await page.get_by_role("link", name="New session").first.click()
    await expect(page.get_by_label("Task")).to_have_value("")
