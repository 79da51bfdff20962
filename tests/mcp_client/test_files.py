"""The `mcpServers` files of other programs."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostler.cli.mcp_file import read_mcp_file
from hostler.core.errors import Invalid
from tests.mcp_client.support import use
from tests.support.model import Reply, results_in
from tests.support.tools import ROOT

VS_CODE = """\ufeff{
  // A comment, with "quotes"\r
  "inputs": [{"id": "api-key", "type": "promptString", "password": true}],
  "servers": {
    "docs": {"type": "http", "url": "https://a.example//mcp",
      "headers": {"X-Key": "${input:api-key}"}},
    /* off for now */ "old": {"command": "x", "disabled": true},
    "files": {
      "command": "cmd", "args": ["/c", "npx", "${workspaceFolder}", 5, "--token=t-FAKE-1234"],
      "env": {"GITHUB_PAT": "${env:MY_TOKEN}", "DEBUG": true, "REGION": "${NO_REGION:-eu}"},
      "autoApprove": ["read"], "cwd": "/x",
    },
  },
}"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(content, *hosts):
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return read_mcp_file(path, hosts)

    path = tmp_path_factory.mktemp("files") / "mcp.json"
    return read


def test_a_file_as_an_editor_keeps_it(read, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "g-FAKE-5678")
    found = read(VS_CODE, "api.example.com")

    docs, files = found.servers
    assert (docs["url"], docs["headers"]) == ("https://a.example//mcp", {"X-Key": "${API_KEY}"})
    assert [files["command"], *files["args"]] == [
        "npx",
        "/workspace",
        "5",
        "--token=${MCP_FILES_TOKEN}",
    ]
    assert files["env"] == {
        "GITHUB_PAT": "${MCP_FILES_GITHUB_PAT}",
        "DEBUG": "true",
        "REGION": "eu",
    }
    assert [auth["secret_value"] for auth in found.auths] == ["t-FAKE-1234", "g-FAKE-5678"]
    assert found.rules == {"docs": [], "files": [{"name": "read", "enabled": True}]}
    assert all(word in " ".join(found.notes) for word in ("API_KEY", "old", "cwd"))


@given(st.lists(st.text('ab/*,]}"\\ \n', max_size=12), max_size=5))
def test_strings_are_never_taken_for_comments(read, args):
    assert read({"servers": {"s": {"command": "x", "args": args}}}).servers[0]["args"] == args


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({}, "either a `command` or a `url`"),
        ({"type": "websocket", "url": "wss://a.example"}, "stdio, http or sse"),
        ({"command": "x", "args": "a b"}, "Expected `array`"),
        ({"command": "x", "env": {"API_KEY": "FAKE"}}, "--secret-host"),
        ({"command": "x", "env": {"ANY": "ghp_FAKE" + "a" * 20}}, "--secret-host"),
        ({"command": "x", "args": ["postgres://u:FAKE@db/x"]}, "URL with a password"),
    ],
)
def test_a_fault_is_named_without_its_secret(read, entry, said):
    with pytest.raises(Invalid, match=f"'s'.*{said}") as raised:
        read({"mcpServers": {"s": entry}})
    assert "FAKE" not in str(raised.value)


def test_the_manuals_file(read):
    found = read(re.search("```json\n(.*?)```", (ROOT / "docs/mcp.md").read_text(), re.DOTALL)[1])
    assert [auth["type"] for auth in found.auths] == ["static_bearer", "environment_variable"]
    assert found.auths[1]["networking"]["allowed_hosts"] == ["api.github.com"]


@pytest.fixture
def file(tmp_path, fake):
    fake.tokens = {"bearer-FAKE-1"}
    headers = {"Authorization": "Bearer bearer-FAKE-1", "X-Api-Key": "key-FAKE-1", "X-Team": "a"}
    servers = {"mcpServers": {"s": {"url": fake.url, "headers": headers}}}
    (path := tmp_path / "mcp.json").write_text(json.dumps(servers))
    return path


async def test_running_with_a_file(mcp_server, cli, model, fake, file):
    script = model.play(use("mcp__s__echo"), Reply("Done."))
    at = ("--server", mcp_server.url)
    done = await cli("run", "-m", "mock", "--mcp", file, script.prompt, *at)

    assert (done.out, results_in(script.requests[-1])) == ("Done.\n", ["echo {}"])
    assert (fake.headers[-1]["x-api-key"], fake.headers[-1]["x-team"]) == ("key-FAKE-1", "a")
    async with mcp_server.http() as http:
        assert "FAKE" not in (await http.get("/v1/oma/sessions?limit=1")).text


async def test_importing_from_openmanus_and_into_an_agent(mcp_server, api, cli, fake, file):
    config, at = file.with_name("config.toml"), ("--server", mcp_server.url)
    config.write_text('[llm]\nmodel = "m"\nbase_url = "https://llm.example/v1"\napi_key = "sk-1"')
    assert (
        "--vault manus-mcp" in (await cli("import", "openmanus", config, "--name=manus", *at)).out
    )

    fake.tokens = {"bearer-FAKE-2"}
    file.write_text(file.read_text().replace("FAKE-1", "FAKE-2"))
    done = await cli("mcp", "import", file, "--agent", "manus", "--allow", *at)
    [agent] = [one async for one in api.beta.agents.list() if one.name == "manus"]
    assert "FAKE" not in done.out + agent.to_json()
    assert agent.tools[-1].default_config.permission_policy.type == "always_allow"
    [tried] = await cli.json("mcp", "try", "--agent", "manus", "--vault", "manus-mcp", *at)
    assert (tried["status"], len(tried["tools"])) == ("connected", 3)
