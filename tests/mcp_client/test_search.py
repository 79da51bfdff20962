"""tool_search, over 500 tools named as real servers name theirs."""

import json

import anthropic
import pytest

from tests.mcp_client.support import ALLOW, tool, toolset, use
from tests.support.chat import confirm, of_type, texts
from tests.support.model import Call, Reply, results_in, tools_in

DONE = Reply("Done.")
SERVICES = {
    "github": "issue pull_request branch release gist workflow_run repository label milestone tag",
    "jira": "issue sprint board project epic worklog comment filter component version",
    "slack": "message channel reaction reminder user usergroup file pin bookmark canvas",
    "stripe": "customer invoice refund subscription coupon product price payout dispute charge",
    "calendar": "event calendar attendee reminder room availability setting invite color share",
    "drive": "file folder permission revision comment shortcut label sheet slide form",
    "kubernetes": "pod deployment service secret namespace node job ingress volume config_map",
    "postgres": "table index view role schema backup extension trigger function sequence",
    "sentry": "alert error project team release dashboard monitor replay trace symbol",
    "hubspot": "contact company deal campaign note task email meeting quote pipeline",
}
ACTIONS = {
    "create": "Create a new {} in {}. Returns the object that was created, with its id.",
    "get": "Get the details of a single {} from {} by its id.",
    "list": "List {}s in {}, newest first. Results are paginated.",
    "update": "Update the fields of an existing {} in {}. Only the given fields change.",
    "delete": "Permanently delete a {} from {}. This cannot be undone.",
}
QUERIES = {
    "open a new bug ticket on GitHub": "github__create_issue",
    "show me all the pull requests": "github__list_pull_request",
    "remove a branch": "github__delete_branch",
    "post a chat message to the team on Slack": "slack__create_message",
    "give the customer a refund": "stripe__create_refund",
    "change the client's subscription": "stripe__update_subscription",
    "add an appointment to my calendar": "calendar__create_event",
    "make a directory in Google Drive": "drive__create_folder",
    "which pods are running?": "kubernetes__list_pod",
    "edit a ConfigMap": "kubernetes__update_config_map",
    "drop the database index": "postgres__delete_index",
    "fetch details about this Sentry error": "sentry__get_error",
    "browse companies in the CRM": "hubspot__list_company",
    "starting sprints": "jira__create_sprint",
    "get rid of a discount coupon": "stripe__delete_coupon",
    "mcp__jira__update_epic": "jira__update_epic",
}
FIELDS = {
    name: {"type": "string", "description": f"The {name} to use, as the service's API takes it."}
    for name in ("id", "owner", "fields", "cursor")
}


@pytest.fixture
async def servers(new_fake):
    def tools(service):
        for thing in SERVICES[service].split():
            for action, about in ACTIONS.items():
                about = about.format(thing.replace("_", " "), service)
                yield tool(f"{action}_{thing}", about, type="object", properties=FIELDS)

    return {service: (await new_fake(list(tools(service)))).url for service in SERVICES}


async def test_500_tools_stay_under_a_tenth_of_the_window_and_are_found(talk, servers):
    chat = await talk(servers, model="mock-chat")
    searches = [use("tool_search", query=query) for query in QUERIES]
    script, turn = await chat.play(*searches, use("mcp__jira__update_epic", id="7"), DONE)

    assert list(tools_in(script.requests[0])) == ["tool_search"]
    for wanted, request in zip(QUERIES.values(), script.requests[1:], strict=False):
        assert f"mcp__{wanted}" in tools_in(request)
        assert f"mcp__{wanted}:" in results_in(request)[-1]
    sizes = [record["prompt"] for record in await chat.records("model_started")]
    assert max(size["tools"] / size["window"] for size in sizes) < 0.1
    assert texts(turn, "agent.mcp_tool_result") == ['update_epic {"id": "7"}']


async def test_settings_in_metadata_and_in_oma(talk, fake):
    metadata = {"tool_search": "on", "tool_search_limit": "1", "tool_search_always_load": "drop, x"}
    chat = await talk({"s": fake.url}, metadata=metadata)
    script, _ = await chat.play(use("tool_search", query="echo or hang"), DONE)
    assert list(tools_in(script.requests[0])) == ["tool_search", "mcp__s__drop"]
    assert len(tools_in(script.requests[1])) == 3

    chat = await talk({"s": fake.url}, metadata=metadata, oma={"tool_search": "off"})
    assert "tool_search" not in tools_in((await chat.play(DONE))[0].requests[0])


@pytest.mark.parametrize(
    "metadata",
    [
        {"tool_search": "yes"},
        {"tool_search_limit": "33"},
        {"tool_search_auto_threshold": "10%"},
        {"tool_search_always_load": '["a"'},
        {"tool_search_limt": "3"},
    ],
)
async def test_a_mistyped_setting_is_refused(api, metadata):
    with pytest.raises(anthropic.BadRequestError, match=next(iter(metadata))):
        await api.beta.agents.create(name="a", model="mock", metadata=metadata)


async def test_a_fixed_tool_list_calls_through_mcp_invoke_with_the_same_policy(talk, fake):
    def invoke(name, **arguments):
        return Reply(calls=[Call("mcp_invoke", {"name": name, "arguments": arguments})])

    configs = [{"name": "drop", "enabled": False, **ALLOW}]
    chat = await talk(
        {"s": fake.url},
        tools=[toolset("s", default_config=None, configs=configs)],
        oma={"tool_search": "on", "tool_search_fixed": True},
    )
    steps = invoke("mcp__s__drop"), invoke("tool_search"), invoke("mcp__s__echo", a=1)
    script, turn = await chat.play(use("tool_search", query="echo"), *steps, DONE)
    [asked] = of_type(turn, "agent.mcp_tool_use")
    assert (asked.name, asked.input, asked.evaluated_permission) == ("echo", {"a": 1}, "ask")

    await chat.turn(confirm(asked.id))
    assert fake.calls == ["echo"]
    assert json.loads(results_in(script.requests[1])[0].splitlines()[1])["name"] == "mcp__s__echo"
    assert {tuple(tools_in(request)) for request in script.requests} == {
        ("tool_search", "mcp_invoke")
    }
