import json

import anthropic
import msgspec
import pytest

from hostler.api.anthropic.agent_config import render_config
from hostler.cli.importing.openmanus import translate
from hostler.core.errors import Misconfigured
from hostler.core.specs import AgentSpec, ModelChoice, SessionAgent, Toolset
from hostler.runtime.toolbox import Toolbox
from hostler.settings import load_settings
from tests.support.chat import TOOLSET, custom_tool
from tests.support.model import tools_in
from tests.support.server import clean_environment
from tests.test_docs import example

NONE = dict.fromkeys(("user_input", "client_tool_results", "server_tool_results"), "none")
ONLY_BASH = {"type": "only", "tools": [{"type": "tool_reference", "name": "bash"}]}


async def test_the_manuals_settings_are_echoed_and_can_be_sent_again(client):
    toolset = json.loads(example("docs/web.md", "json"))
    agent = await client.beta.agents.create(name="a", model="m", tools=[toolset])

    search, fetch = agent.tools[0].configs
    assert (search.user_location.city, fetch.max_content_tokens) == ("Lyon", 4000)
    assert (fetch.url_sources.client_tool_results.type, fetch.url_sources.user_input) == (
        "none",
        None,
    )
    assert await client.beta.agents.update(agent.id, tools=[agent.tools[0].to_dict()]) == agent


@pytest.mark.parametrize(
    ("name", "settings", "named"),
    [
        ("web_fetch", {"allowed_domains": []}, "1 to 64"),
        ("web_fetch", {"allowed_domains": ["a.example"], "blocked_domains": ["b.example"]}, "both"),
        ("web_fetch", {"allowed_domains": ["a.example/docs"]}, "plain host"),
        ("web_search", {"allowed_domains": ["https://a.example"]}, "plain host"),
        ("web_search", {"blocked_domains": ["a.example:80"]}, "plain host"),
        ("web_search", {"max_content_tokens": 5}, "no setting"),
        ("web_fetch", {"max_content_tokens": 0}, "positive"),
        ("web_fetch", {"url_sources": NONE}, "nothing can be fetched"),
        ("web_fetch", {"url_sources": {"server_tool_results": ONLY_BASH}}, "bash"),
        ("web_fetch", {"url_sources": {"client_tool_results": {"type": "only"}}}, "1 to 128"),
        ("web_search", {"user_location": {"type": "approximate", "country": "fr"}}, "capitals"),
        ("web_search", {"user_location": {"type": "approximate", "timezone": "../x"}}, "IANA"),
    ],
)
async def test_a_bad_setting_is_refused(client, name, settings, named):
    tools = [TOOLSET | {"configs": [{"name": name, **settings}]}]
    with pytest.raises(anthropic.BadRequestError, match=named):
        await client.beta.agents.create(name="a", model="m", tools=tools)


async def test_a_custom_tool_keeps_its_name(new_chat):
    chat = await new_chat(tools=[TOOLSET, custom_tool("web_search")])
    tools = tools_in(await chat.still_works())
    assert (list(tools["web_search"]["properties"]), "web_fetch" in tools) == (["q"], True)


def test_an_older_toolset_gains_nothing_and_says_so():
    stored = msgspec.convert({"model": {"id": "m"}, "tools": [{"type": "builtin"}]}, AgentSpec)
    configs = render_config(SessionAgent("a", 1, stored))["tools"][0]["configs"]

    assert {c["name"]: c["enabled"] for c in configs} == {"web_fetch": False, "web_search": False}
    for web, names in ((False, []), (True, ["web_fetch", "web_search"])):
        box = Toolbox(AgentSpec(model=ModelChoice("m"), tools=[Toolset(web=web)]), False)
        assert (list(box.server_tools), box.needs_sandbox) == (names, False)


def test_the_servers_settings(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", clean_environment())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hostler.toml").write_text(example("docs/web.md", "toml"))
    assert load_settings(data_dir=tmp_path).search_engines == ["searxng", "duckduckgo"]
    for engines, named in (("brave", "brave_api_key"), ("altavista", "altavista")):
        with pytest.raises(Misconfigured, match=named):
            load_settings(data_dir=tmp_path, search_engines=engines)


def test_openmanus_search_is_carried(tmp_path):
    (path := tmp_path / "config.toml").write_text(
        '[llm]\nmodel = "m"\n[search]\nengine = "Google"\nfallback_engines = ["DuckDuckGo"]\n'
        'lang = "de"\ncountry = "ch"\nmax_retries = 3\n'
    )
    found = translate(path, "a")
    assert found.settings == {
        "search_engines": ["duckduckgo", "yahoo", "startpage", "wikipedia"],
        "search_language": "de",
        "search_country": "CH",
    }
    assert {key for key in found.left if "search" in key} == {"search.engine", "search.max_retries"}
