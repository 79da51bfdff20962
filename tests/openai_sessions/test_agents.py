"""Saved agents, through this API and across both."""

import openai
import pytest

from tests.api.openai.talk import LOOKUP, NONE, named, result
from tests.mcp_client.support import use
from tests.support.chat import TOOLSET, Chat
from tests.support.model import Reply, bash, results_in, system_in, tools_in

SHOWN = LOOKUP | {"defer_loading": False, "async": False}
CUSTOM = {
    "type": "custom",
    "name": "lookup",
    "description": "d",
    "input_schema": {"type": "object"},
}
ASK = {"permission_policy": {"type": "always_ask"}}


def answer(action, decision):
    kind = "agent.session.input.mcp_approval_request_result"
    response = {"type": "mcp_tool_call", "decision": decision}
    return {"type": kind, "request_id": action.request_id, "response": response}


async def test_omitted_fields_stay_and_a_null_clears(agents):
    tools = [{"type": "tool_search"}, LOOKUP]
    made = await agents.create(
        model="mock", name="n", instructions="i", metadata={"a": "1"}, tools=tools
    )
    assert made.to_dict()["tools"] == [tools[0], SHOWN]
    assert await agents.retrieve(made.id) == made

    kept = await agents.update(made.id, metadata={"b": "2"})
    assert (kept.name, kept.instructions, kept.tools) == ("n", "i", made.tools)
    assert kept.metadata == {"b": "2"}
    bare = await agents.update(made.id, name=None, instructions=None, metadata=None, tools=None)
    assert (bare.name, bare.instructions, bare.metadata, bare.tools) == (None, None, {}, [])

    with pytest.raises(openai.BadRequestError) as twice:
        await agents.update(made.id, tools=[LOOKUP, LOOKUP | {"defer_loading": True}])
    assert twice.value.param == "tools"


async def test_deleting_an_agent_harms_no_session(agents, start):
    made = [await agents.create(model="mock") for _ in range(3)]
    talk = await start(agent_id=made[0].id)
    deleted = []
    async for agent in agents.list(limit=1):
        deleted.append((await agents.delete(agent.id)).id)
    assert deleted[:3] == [agent.id for agent in reversed(made)]

    for attempt in (agents.retrieve(made[0].id), start(agent_id=made[0].id)):
        with pytest.raises(openai.NotFoundError):
            await attempt
    await talk.begin(Reply("Still here."))
    assert named(await talk.until(), "turn.completed")


async def test_a_session_takes_a_saved_agent_in_three_forms(agents, start):
    saved = await agents.create(model="mock", name="n", instructions="Saved.", tools=[LOOKUP])
    edited = saved.to_dict() | {"instructions": "Edited.", "name": "ignored"}
    for fields, system, tools in (
        ({"agent_id": saved.id}, "Saved.", ["lookup"]),
        ({"agent_id": saved.id, "agent": {"tools": None}}, "Saved.", []),
        ({"agent": edited}, "Edited.", ["lookup"]),
    ):
        talk = await start(**fields)
        (request,) = talk.first.requests
        assert (system_in(request), list(tools_in(request))) == (system, tools)
        assert (talk.session.agent.id, talk.session.agent.name) == (saved.id, "n")
    assert await agents.retrieve(saved.id) == saved


async def test_only_a_saved_agent_of_this_server_can_be_named(start):
    inline = (await start()).session.agent.id
    with pytest.raises(openai.BadRequestError) as reused:
        await start(agent_id=inline)
    assert (reused.value.code, reused.value.param) == ("agent_not_persisted", "agent_id")
    with pytest.raises(openai.NotFoundError, match="not available on this server"):
        await start(agent_id="openai/researcher")


async def test_an_agent_from_here_has_a_shell_in_the_other_api(agents, anthropic, model):
    saved = await agents.create(model="mock", tools=[LOOKUP | {"name": "read"}])
    environment = await anthropic.beta.environments.create(name="e")
    session = await anthropic.beta.sessions.create(agent=saved.id, environment_id=environment.id)
    chat = await Chat(anthropic, model, session).watch()
    script, _ = await chat.play(bash("echo $((6 * 7))"), Reply("Done."))
    await chat.close()
    assert results_in(script.requests[-1]) == ["42"]
    assert tools_in(script.requests[0])["read"] == LOOKUP["parameters"]

    await agents.update(saved.id, tools=[])
    assert (await anthropic.beta.agents.retrieve(saved.id)).tools[0].configs[0].name != "read"


async def test_an_edit_keeps_what_only_the_other_api_can_say(agents, anthropic, fake):
    server = {"type": "url", "name": "s", "url": fake.url}
    configs = [{"name": "bash", **ASK}, {"name": "web_search", "blocked_domains": ["a.example"]}]
    tools = [TOOLSET | {"configs": configs}, CUSTOM | ASK]
    tools.append({"type": "mcp_toolset", "mcp_server_name": "s"})
    theirs = await anthropic.beta.agents.create(
        name="n", description="Theirs.", model="mock", tools=tools, mcp_servers=[server]
    )
    function, mcp, web = (await agents.retrieve(theirs.id)).to_dict()["tools"]
    ours = [function | {"defer_loading": True}, mcp | {"required": True}, web]
    edited = await agents.update(theirs.id, tools=ours, service_tier="flex")

    after = await anthropic.beta.agents.retrieve(theirs.id)
    assert (after.description, after.version) == ("Theirs.", 2)
    assert (after.tools, after.mcp_servers) == (theirs.tools, theirs.mcp_servers)
    await anthropic.beta.agents.update(theirs.id, version=2, tools=tools, mcp_servers=[server])
    again = await agents.retrieve(theirs.id)
    assert (again.tools, again.service_tier) == (edited.tools, "flex")


async def test_the_other_apis_policies_ask_for_approval_here(anthropic, start, fake):
    saved = await anthropic.beta.agents.create(
        name="n",
        model="mock",
        tools=[CUSTOM | ASK, {"type": "mcp_toolset", "mcp_server_name": "s"}],
        mcp_servers=[{"type": "url", "name": "s", "url": fake.url}],
    )
    talk = await start(agent_id=saved.id, environment=NONE)
    calls = (use("mcp__s__echo", n=1), use("mcp__s__echo", n=2), use("lookup"))
    script = await talk.begin(*calls, Reply("Done."))
    for label, decision in (("s", "deny"), ("s", "approve"), ("hostler", "approve")):
        events = await talk.until("requires_action")
        (action,) = events[-1].session.required_actions
        assert (await talk.reaches("requires_action")).required_actions == [action]
        assert action.request.server_label == label
        assert not named(events, "added function_call")
        await talk.send(answer(action, decision))

    events = await talk.until("requires_action")
    assert named(events, "added function_call")
    await talk.send(result(*events[-1].session.required_actions))
    await talk.until()
    assert results_in(script.requests[-1]) == [
        "The user denied this call.",
        'echo {"n": 2}',
        "found",
    ]
    shown = [(item.type, item.status) for item in await talk.items() if "call" in item.type]
    assert shown == [
        ("mcp_call", "failed"),
        ("mcp_call", "completed"),
        ("function_call", "completed"),
        ("function_call_output", "completed"),
    ]
