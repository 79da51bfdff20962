"""Agents and environments."""

import anthropic
import pytest

from tests.conformance.checks import filters_by_time, hides_archived, holds, pages_through
from tests.support.chat import TOOLSET, custom_tool, of_type
from tests.support.model import Reply, bash, system_in, tools_in

ALLOW, ASK, AUTO = ({"type": name} for name in ("always_allow", "always_ask", "auto"))
ON, OFF = {"type": "enabled"}, {"type": "disabled"}
TOOLS = ["bash", "read", "write", "edit", "glob", "grep", "web_fetch", "web_search"]
ROLE = {"type": "aws_role", "role_arn": "arn:aws:iam::123456789012:role/agent"}


def configuration(label):
    server = {"type": "url", "name": label, "url": f"http://127.0.0.1:9/{label}"}
    rule = {"enabled": False, "permission_policy": ALLOW}
    toolset = {"type": "mcp_toolset", "mcp_server_name": label, "default_config": rule}
    toolset["configs"] = [{"name": "search", "enabled": True, "permission_policy": AUTO}]
    schema = {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}
    return {
        "name": label,
        "description": f"The {label}.",
        "system": f"Be the {label}.",
        "model": {"id": "mock", "effort": {"type": "low"}, "speed": "fast", "inference_geo": label},
        "metadata": {label: "yes"},
        "execution_identity": {"type": "service_account"},
        "mcp_servers": [server],
        "tools": [toolset, custom_tool(label, input_schema=schema, permission_policy=ASK)],
        "skills": [{"type": "anthropic", "skill_id": "xlsx", "version": "latest"}],
        "multiagent": {"type": "coordinator", "agents": [{"type": "advisor", "model": "mock"}]},
    }


async def test_an_agents_life(beta, agent):
    agents = beta.agents
    first = await agents.create(**configuration("us"))
    changes = configuration("global") | {
        "skills": [],
        "multiagent": {"type": "multiagent_20261001"},
    }
    second = await agents.update(first.id, version=1, **changes)

    assert holds(first, configuration("us")) and holds(second, changes)
    assert (second.version, second.metadata) == (2, {"us": "yes", "global": "yes"})
    assert await agents.retrieve(first.id) == second
    assert holds(await agents.retrieve(first.id, version=1), configuration("us"))
    with pytest.raises(anthropic.ConflictError):
        await agents.update(first.id, version=1, name="stale")

    newest = await agents.versions.list(first.id, limit=1)
    oldest = await agents.versions.list(first.id, page=newest.next_page)
    assert [each.version for each in newest.data + oldest.data] == [2, 1]
    await pages_through(agents.list, first, agent)
    await filters_by_time(agents.list, first, "gte", "lte")
    await hides_archived(agents.list, await agents.archive(first.id))


async def test_a_cloud_role_is_refused(beta, witness):
    with witness.refuses("cloud role", "*AWSRoleExecutionIdentity*"):
        await beta.agents.create(name="a", model="mock", execution_identity=ROLE)


async def test_each_effort_is_kept(beta, agent):
    for effort in ("low", "medium", "high", "xhigh", "max"):
        model = {"id": "mock", "effort": {"type": effort}}
        assert holds(await beta.agents.update(agent.id, model=model), {"model": model})


async def test_the_model_is_called_as_the_agent_says(beta, start):
    model = {"id": "mock", "effort": "high", "speed": "fast", "inference_geo": "us"}
    agent = await beta.agents.create(name="a", model=model, system="Be brief.")
    script, _ = await (await start(agent=agent.id)).play(Reply("Yes."))

    asked = {"output_config": {"effort": "high"}, "speed": "fast", "inference_geo": "us"}
    assert holds(script.requests[0], asked) and "Be brief." in system_in(script.requests[0])


async def test_a_tools_own_config_beats_the_default(beta, start):
    configs = [{"type": n, "name": n, "enabled": True, "permission_policy": ASK} for n in TOOLS]
    configs[1]["enabled"] = False
    defaults = {"enabled": False, "permission_policy": ALLOW}
    tools = [TOOLSET | {"default_config": defaults, "configs": configs}]
    agent = await beta.agents.create(name="a", model="mock", tools=tools)
    script, turn = await (await start(agent=agent.id)).play(bash("true"))

    assert holds(agent, {"tools": tools})
    assert {"bash", "write", "edit", "glob", "grep"} <= set(tools_in(script.requests[0]))
    assert "read" not in tools_in(script.requests[0])
    assert of_type(turn, "agent.tool_use")[0].evaluated_permission == "ask"


async def test_the_web_tools_settings_are_kept(beta, agent):
    named = [{"type": "tool_reference", "name": "lookup"}]
    place = {"city": "Oslo", "region": "Oslo", "country": "NO", "timezone": "Europe/Oslo"}
    for domains, source, user in (
        ("allowed_domains", "only", "all"),
        ("blocked_domains", "except", "none"),
    ):
        sources = {"client_tool_results": {"type": source, "tools": named}}
        sources |= {"user_input": {"type": user}, "server_tool_results": {"type": "all"}}
        fetch = {"name": "web_fetch", "max_content_tokens": 500, "url_sources": sources}
        search = {"name": "web_search", "user_location": {"type": "approximate", **place}}
        configs = [each | {domains: ["example.com"]} for each in (fetch, search)]
        tools = [TOOLSET | {"configs": configs}, custom_tool("lookup")]

        assert holds(await beta.agents.update(agent.id, tools=tools), {"tools": tools})


async def test_both_forms_of_a_team_are_resolved(beta, agent):
    member = {"type": "agent", "id": agent.id, "version": 1}
    listed = {"type": "coordinator", "agents": [member, {"type": "self"}]}
    lead = await beta.agents.create(name="lead", model="mock", multiagent=listed)
    assert [each.id for each in lead.multiagent.agents] == [agent.id, lead.id]

    for team in (
        {
            "advisor": ON | {"model": "mock"},
            "subagents": ON | {"inline_agents": ON, "predefined_agents": [member]},
            "workflows": ON | {"inline_agents": OFF, "predefined_agents": [member]},
        },
        {"advisor": OFF, "subagents": OFF, "workflows": OFF},
    ):
        team["type"] = "multiagent_20261001"
        assert holds(await beta.agents.update(lead.id, multiagent=team), {"multiagent": team})


async def test_an_environments_life(beta, environment, witness):
    environments = beta.environments
    limited = {"type": "limited", "allowed_hosts": ["example.com"]}
    limited |= {"allow_mcp_servers": True, "allow_package_managers": True}
    # With a name in it, a list would be installed. tests/end_to_end has a registry for that.
    packages = {"type": "packages"} | {m: [] for m in ("apt", "cargo", "gem", "go", "npm", "pip")}
    given = {"name": "one", "description": "First.", "metadata": {"a": "1"}}
    given |= {"scope": "organization"}
    given["config"] = {"type": "cloud", "networking": limited, "packages": packages}
    changes = given | {"name": "two", "description": "Second.", "metadata": {"b": "2"}}
    changes["config"] = {"type": "cloud", "networking": {"type": "unrestricted"}}

    made = await environments.create(**given)
    assert holds(made, given)
    changed = await environments.update(made.id, **changes)
    assert holds(changed, changes)
    assert await environments.retrieve(made.id) == changed
    with witness.refuses("private to one account"):
        await environments.update(made.id, scope="account")
    await pages_through(environments.list, made, environment)
    await hides_archived(environments.list, await environments.archive(made.id))
    assert (await environments.delete(made.id)).id == made.id
    with pytest.raises(anthropic.NotFoundError):
        await environments.retrieve(made.id)
