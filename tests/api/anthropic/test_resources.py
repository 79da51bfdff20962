"""Agents, environments, sessions and models."""

import anthropic
import pytest

from tests.support.chat import TOOLSET, custom_tool
from tests.support.model import Reply, system_in


async def test_agent_versions(client):
    agents = client.beta.agents
    first = await agents.create(
        name="a", model={"id": "m", "effort": "high"}, system="One.", metadata={"k": "1", "l": "2"}
    )
    second = await agents.update(first.id, model="m", system=None, metadata={"k": None, "n": "3"})

    assert (second.version, second.name, second.system) == (2, "a", None)
    assert (second.model.effort.type, second.metadata) == ("high", {"l": "2", "n": "3"})
    assert await agents.update(first.id, name="a", version=2) == second
    assert await agents.retrieve(first.id, version=1) == first
    assert (await agents.update(first.id, model="other")).model.effort is None
    assert [a.version async for a in agents.versions.list(first.id, limit=2)] == [3, 2, 1]
    with pytest.raises(anthropic.ConflictError) as stale:
        await agents.update(first.id, name="b", version=1)
    assert stale.value.response.headers["x-should-retry"] == "false"
    with pytest.raises(anthropic.NotFoundError):
        await agents.retrieve(first.id, version=9)


async def test_a_toolset_comes_back_resolved_and_can_be_sent_again(client):
    toolset = TOOLSET | {
        "default_config": {"enabled": False, "permission_policy": {"type": "always_ask"}},
        "configs": [{"name": "read", "enabled": True}, {"name": "web_fetch"}],
    }
    agent = await client.beta.agents.create(name="a", model="m", tools=[toolset, custom_tool("f")])

    read, web = agent.tools[0].configs
    assert (read.enabled, read.permission_policy.type, web.enabled) == (True, "always_ask", False)
    tools = [tool.to_dict() for tool in agent.tools]
    assert (
        await client.beta.agents.update(agent.id, tools=tools, model=agent.model.to_dict()) == agent
    )


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"name": ""}, "name"),
        ({"system": "x" * 100_001}, "100,000"),
        ({"metadata": {str(n): "" for n in range(17)}}, "16"),
        ({"tools": [TOOLSET, custom_tool("bash")]}, "more than once"),
        ({"tools": [custom_tool("a.b")]}, "letters"),
        ({"tools": [custom_tool(f"t{n}") for n in range(257)]}, "256"),
        ({"tools": [TOOLSET | {"configs": [{"name": "bash", "max_content_tokens": 5}]}]}, "bash"),
        ({"mcp_servers": [{"type": "url", "name": "s", "url": "https://x.example"}]}, "MCP"),
        ({"skills": [{"type": "custom", "skill_id": "skill_0"}]}, "no skill"),
        ({"extra_body": {"_oma": {"harness": "nope"}}}, "no harness 'nope'"),
        ({"extra_body": {"_oma": {"typo": 1}}}, "typo"),
        ({"extra_body": {"colour": "red"}}, "colour"),
    ],
)
async def test_a_field_takes_effect_or_is_refused_by_name(client, fields, named):
    with pytest.raises(anthropic.BadRequestError, match=named):
        await client.beta.agents.create(**{"name": "a", "model": "m"} | fields)


async def test_what_is_archived_stays_readable_and_takes_no_new_sessions(client, chat):
    beta, agent_id, environment_id = client.beta, chat.session.agent.id, chat.session.environment_id
    await beta.environments.archive(environment_id)
    with pytest.raises(anthropic.BadRequestError, match="environment_archived"):
        await beta.sessions.create(agent=agent_id, environment_id=environment_id)
    archived = await beta.agents.archive(agent_id)

    assert await beta.agents.retrieve(agent_id) == archived == await beta.agents.archive(agent_id)
    since = archived.created_at
    assert agent_id not in [a.id async for a in beta.agents.list(created_at_gte=since)]
    assert archived in [a async for a in beta.agents.list(include_archived=True)]
    with pytest.raises(anthropic.BadRequestError, match="archived"):
        await beta.agents.update(agent_id, name="b")
    await beta.environments.delete(environment_id)
    await chat.still_works()


async def test_environment_updates_keep_what_they_omit(client):
    environments = client.beta.environments
    networking = {"type": "limited", "allowed_hosts": ["example.com"]}
    made = await environments.create(
        name="e", config={"type": "cloud", "networking": networking}, metadata={"a": "1", "b": "2"}
    )
    changed = await environments.update(made.id, config={"type": "cloud"}, metadata={"a": ""})

    assert (changed.config, changed.metadata) == (made.config, {"b": "2"})
    assert await environments.retrieve(made.id) == changed
    with pytest.raises(anthropic.BadRequestError, match="allow_package_managers"):
        await environments.update(made.id, config={"type": "cloud", "packages": {"pip": ["six"]}})
    assert (await environments.delete(made.id)).environment_id == made.id
    with pytest.raises(anthropic.NotFoundError):
        await environments.retrieve(made.id)


async def test_a_session_keeps_its_own_copy_of_its_agent(client, new_chat):
    chat = await new_chat(system="First.")
    agent = await client.beta.agents.update(chat.session.agent.id, system="Second.")
    overridden = await client.beta.sessions.create(
        agent={"type": "agent_with_overrides", "id": agent.id, "version": 1, "tools": []},
        environment_id=chat.session.environment_id,
    )

    script, _ = await chat.play(Reply("Hi."))
    assert system_in(script.requests[0]).startswith("First.")
    assert (overridden.agent.version, overridden.agent.system) == (1, "First.")
    assert overridden.agent.tools == []


async def test_session_lists_page_both_ways_and_survive_deletes(client, chat):
    sessions, agent = client.beta.sessions, chat.session.agent.id
    made = [chat.id]
    for _ in range(6):
        made.append(
            (await sessions.create(agent=agent, environment_id=chat.session.environment_id)).id
        )

    async def listed(**options):
        return [session.id async for session in sessions.list(agent_id=agent, limit=2, **options)]

    assert await listed() == made[::-1]
    assert await listed(order="asc") == made
    first = await sessions.list(agent_id=agent, limit=3)
    second = await first.get_next_page()
    back = await sessions.list(agent_id=agent, limit=3, page=second.prev_page)
    assert [session.id for session in back.data] == made[:-4:-1]
    assert (back.prev_page, first.prev_page) == (None, None)

    await sessions.archive(made[0])
    assert await listed(statuses=["terminated", "running"]) == made[:1]
    assert await listed(agent_version=2) == []
    async for session in sessions.list(agent_id=agent, limit=2):
        await sessions.delete(session.id)
    assert await listed(include_archived=True) == made[:1]


async def test_models_are_the_cards(client):
    names = [model.id async for model in client.models.list(limit=1)]

    assert {"mock", "mock-chat"} <= set(names)
    assert (await client.beta.models.retrieve("mock")).max_input_tokens == 1_000_000
    with pytest.raises(anthropic.NotFoundError, match="model_cards"):
        await client.models.retrieve("absent")
