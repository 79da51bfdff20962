"""An agent's fields, by each way that a session can come by them."""

import json

import openai
import pytest

from tests.api.openai.talk import LOOKUP, NONE
from tests.conformance.checks import holds, pages_by_id
from tests.conformance.openai.ways import HOSTED, by_automation, by_request, finished
from tests.mcp_client.support import use
from tests.openai_sessions.test_commands import SERVER
from tests.support.model import Reply, results_in, system_in, tools_in, user_texts_in
from tests.vaults.support import bearer

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
SCHEMA["additionalProperties"] = False
SETTINGS = {
    "model": "gpt-5",
    "instructions": "Mind the gate.",
    "reasoning": {"effort": "high", "summary": "detailed"},
    "text": {"format": {"type": "json_schema", "schema": SCHEMA}, "verbosity": "low"},
    "experimental": {"time_awareness": True},
    "multi_agent": {"enabled": True, "max_concurrent_subagents": 2},
    "service_tier": "flex",
}
PLACE = {"city": "Lyon", "country": "FR", "region": "Rhone", "timezone": "Europe/Paris"}


async def saved(agents, prompt, agent, **session):
    made = await agents.create(**agent, name="one", metadata={"a": "1"})
    assert holds(made, SETTINGS | {"name": "one", "metadata": {"a": "1"}})
    return await by_request(agents, prompt, agent_id=made.id, **session)


async def updated(agents, prompt, agent, **session):
    made = await agents.create(model="mock")
    changed = await agents.update(made.id, **agent, name="two", metadata={"b": "2"})
    assert holds(changed, SETTINGS | {"name": "two", "metadata": {"b": "2"}})
    assert await agents.retrieve(made.id) == changed
    return await by_request(agents, prompt, agent_id=made.id, **session)


async def sent_back(agents, prompt, agent, **session):
    fetched = (await agents.create(model="mock", name="three", metadata={"c": "3"})).to_dict()
    return await by_request(agents, prompt, agent=fetched | agent, **session)


async def scheduled(agents, prompt, agent, **session):
    return await by_automation(agents, prompt, agent=agent, **session)


@pytest.mark.parametrize("way", [saved, updated, sent_back, scheduled])
async def test_every_field_reaches_the_model_or_a_tool(agents, model, world, fake, way):
    inline = way in (sent_back, scheduled)
    vault = await agents.vaults.create()
    for token in ("not-this-token", "the-chosen-token"):
        auth = bearer(fake.url, token)
        credential = await agents.vaults.credentials.create(vault.id, name="key", auth=auth)
    memory, history = await agents.memory_stores.create(), await agents.history_stores.create()
    await agents.memory_stores.notes.create(memory.id, path="oats.md", content="Two scoops.")
    http = {"type": "http", "server_url": fake.url, "headers": {"X-Yard": "north"}}
    stdio = {"type": "stdio", "command": "python3", "args": ["-c", SERVER], "cwd": "/tmp"}
    stdio |= {"env_vars": ["HOME"]} | ({"env": {"API_KEY": "table"}} if inline else {})
    remote = {"server_label": "far", "transport": http, "connection_origin": "service"}
    remote |= {"allowed_tools": ["echo"], "request_metadata": {"who": "ada"}, "required": True}
    web = {"mode": "cached", "allowed_domains": ["a.example"], "context_size": "low"}
    tools = [
        LOOKUP | {"async": True, "defer_loading": True},
        {"type": "tool_search"},
        {"type": "programmatic_tool_calling", "enabled": True},
        {"type": "mcp", **remote, "credential_id": credential.id},
        {"type": "mcp", "server_label": "near", "transport": stdio},
        {"type": "web_search", **web, "location": PLACE},
        {"type": "automations"},
        {"type": "memory", "store_id": memory.id, "instructions": "One note a horse."},
        {"type": "history", "store_id": history.id},
    ]
    hits = [{"url": f"https://{name}.example/", "title": name, "content": ""} for name in "ab"]
    world.engine.serve("/searxng/search", json.dumps({"results": hits}))
    steps = [use("mcp__far__echo"), use("mcp__near__where"), use("web_search", query="hay")]
    script = model.play(*steps, use("memory_list"), Reply('{"n": 1}'))

    agent = SETTINGS | {"tools": tools, "compaction": {"async_": False}}
    session = await way(agents, script.prompt, agent, environment=HOSTED, vault_ids=[vault.id])
    await finished(agents, session)

    first, names = script.requests[0], tools_in(script.requests[0]).keys()
    assert holds(session.agent, SETTINGS | {"compaction": {"async": False}})
    assert holds(first, {"reasoning": SETTINGS["reasoning"], "text": {"verbosity": "low"}})
    assert (first["text"]["format"]["schema"], first["service_tier"]) == (SCHEMA, "flex")
    assert "Mind the gate." in system_in(first) and "One note a horse." in json.dumps(first)
    assert "The time is" in str(user_texts_in(first))
    assert {"tool_search", "send_to_agent", "history_search", "schedule_wakeup"} <= names
    assert not {"lookup", "mcp__far__hang", "web_fetch"} & names
    assert fake.sent("tools/call")[0]["_meta"]["who"] == "ada"
    sent = {name: fake.headers[0][name] for name in ("authorization", "x-yard")}
    assert sent == {"authorization": "Bearer the-chosen-token", "x-yard": "north"}
    _, where, found, notes = results_in(script.requests[-1])
    assert where.startswith("/tmp able" if inline else "/tmp") and "oats.md" in notes
    assert ("a.example" in found, "b.example" in found, "Lyon" in found) == (True, False, True)
    assert [one.id async for one in agents.history_stores.sessions.list(history.id)] == [session.id]


async def test_a_sessions_own_authorization_and_plain_text(start, fake):
    way = {"type": "http", "server_url": fake.url, "authorization": "Bearer its-own-token"}
    tools = [{"type": "mcp", "server_label": "far", "transport": way}]
    talk = await start(
        agent={"model": "gpt-5", "tools": tools, "text": {"format": {"type": "text"}}}
    )

    assert fake.headers[0]["authorization"] == "Bearer its-own-token"
    assert "json_schema" not in json.dumps(talk.first.requests[0])


async def test_an_agents_life(agents):
    older, newer = [await agents.create(model="mock") for _ in range(2)]
    await pages_by_id(agents.list, older, newer)
    assert (await agents.delete(newer.id)).deleted
    with pytest.raises(openai.NotFoundError):
        await agents.retrieve(newer.id)


async def test_an_agent_saved_through_either_api_runs_through_the_other(served, agents, model):
    ours = await agents.create(model="mock", name="a", instructions="Saved here.")
    here, there = model.play(Reply("Yes.")), model.play(Reply("Yes."))
    async with served.anthropic() as other:
        theirs = await other.beta.agents.create(model="mock", name="b", system="Saved there.")
        environment = await other.beta.environments.create(name="tests")
        session = await other.beta.sessions.create(agent=ours.id, environment_id=environment.id)
        message = {"type": "user.message", "content": [{"type": "text", "text": here.prompt}]}
        await other.beta.sessions.events.send(session.id, events=[message])
    await by_request(agents, there.prompt, agent_id=theirs.id, environment=NONE)

    for script, instructions in ((here, "Saved here."), (there, "Saved there.")):
        await script.arrived()
        assert instructions in system_in(script.requests[0])
