import re
import shlex

from hostler.core.presets import PRESETS
from tests.cli.harness import Cli
from tests.support.model import Reply, system_in, tools_in
from tests.support.scripts import call
from tests.support.server import KEY
from tests.support.tools import ROOT
from tests.test_docs import example


async def test_each_can_be_saved_as_an_ordinary_agent(client, http):
    # A user's own, which also keeps this test from installing anything.
    mine = await client.beta.environments.create(name="preset-analyst")
    manual = (ROOT / "docs/agents.md").read_text()
    for preset in (await http.get("/v1/oma/presets")).json()["data"]:
        path = f"/v1/oma/presets/{preset['name']}"
        saved = (await http.post(f"{path}/save", json={"model": "mock"})).json()
        agent = await client.beta.agents.retrieve(saved["agent_id"])

        assert (agent.name, agent.system) == (preset["name"], preset["system"])
        assert saved["environment_id"] == (mine.id if preset["packages"] else None)
        tools = re.escape(", ".join(f"`{tool}`" for tool in preset["tools"]))
        assert re.search(rf"\| `{agent.name}` \|.*\| {tools} \|", manual)
    missing = await http.get("/v1/oma/presets/poet")
    assert (missing.status_code, "researcher" in missing.text) == (404, True)


async def test_the_manuals_commands(web_server, model, site):
    cli = Cli(web_server.folder, HOSTLER_API_KEY=KEY)
    listing, research, analyse, copy = (
        shlex.split(line)[1:] for line in example("docs/agents.md", "sh").splitlines()
    )
    assert [row["name"] for row in await cli.json(*listing)] == list(PRESETS)

    script = model.play(call("web_fetch", url=site.serve("/rfc", "Nothing.")), Reply("Little."))
    done = await cli(*research[:-1], "--max-steps=5", script.prompt)
    assert (done.out, "Nothing." in str(script.requests[1])) == ("Little.\n", True)
    assert "You are a researcher" in system_in(script.requests[0])
    assert "browser_navigate" in tools_in(script.requests[0])

    mine = await web_server.client.beta.environments.create(name="preset-analyst")
    (cli.folder / "sales.csv").write_text("region,sales\n")
    script = model.play(Reply("North."))
    result = await cli.json(*analyse[:-1], "--browser", script.prompt)
    assert "browser_navigate" in tools_in(script.requests[0])
    path = f"/v1/oma/sessions/{result['session_id']}"
    assert (await web_server.client.get(path, cast_to=object))["environment"]["id"] == mine.id

    saved = await cli.json(*copy)
    assert (saved["name"], saved["system"]) == ("reviewer", PRESETS["coder"].system)
