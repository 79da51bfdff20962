"""Threads and plans as people meet them: the command line, and /v1/oma/."""

import asyncio
import json

import pytest

from tests.cli.harness import Cli
from tests.support.chat import frames
from tests.support.model import Call, Reply, bash, system_in, tools_in
from tests.support.server import KEY
from tests.teams.test_plans import SUMMARY, plan, step, succeed
from tests.teams.test_threads import WAIT, delegate, once_heard
from tests.test_docs import example


class Remote(Cli):
    async def start(self, *words, **options):
        return await super().start(*words, "--server", self.variables["URL"], **options)


@pytest.fixture
async def cli(tmp_path, server, model):
    yield (cli := Remote(tmp_path, HOSTLER_API_KEY=KEY, URL=server.url))
    await cli.close()


async def test_a_team_from_a_file_and_one_thread_interrupted(cli, client, model):
    text = example("docs/teams.md", "yaml").replace("claude-sonnet-4-6", "mock")

    async def apply(text, **options):
        return await cli("apply", "-f", "-", "--json", stdin=text, **options)

    editor, checker = (await apply(text)).json
    assert [row["action"] for row in (await apply(text)).json] == ["unchanged"] * 2
    await apply(text.replace("the facts", "every fact"))
    member = (await client.beta.agents.retrieve(editor["id"])).multiagent.agents[0]
    assert (member.id, member.version) == (checker["id"], 2)
    assert "no agent 'ghost'" in (await apply(text.replace("[checker", "[ghost"), status=1)).err

    gate = asyncio.Event()
    quick = model.play(bash("echo looked"), Reply("It holds."))
    stuck = model.play(Reply("Never.", gate=gate))
    answer = once_heard("It holds.", "interrupted", then=Reply("The answer."))
    script = model.play(delegate(quick, stuck, agent="checker"), answer)
    running = asyncio.create_task(cli("run", "--agent", "editor", script.prompt))
    await stuck.arrived()
    main, first, second = await cli.json("sessions", "threads")
    session = await cli.json("sessions", "show")
    assert (main["id"], second["status"], len(session["threads"])) == ("main", "running", 2)
    await cli("sessions", "interrupt", session["id"], "--thread", second["id"])
    done = await running
    gate.set()

    assert (done.out, done.err.count("Done"), done.err.count("It holds.")) == (
        "The answer.\n",
        1,
        1,
    )
    assert "checker 2 reports (interrupted)" in done.err
    log = (await cli("sessions", "log", "--thread", first["id"])).out
    assert ("looked" in log, quick.prompt in log, "The answer." in log) == (True, True, False)


async def test_a_planned_run_and_one_that_falls_short(cli, model):
    a, b = model.play(bash("echo hi"), succeed("Coded.")), model.play(Reply("FAILED: no."))
    script = model.play(plan(step("a", a, agent="coder"), step("b", b, "a")), Reply("Partly."))
    result = await cli.json("run", "-m", "mock", "--plan", "--no-browser", script.prompt, status=1)

    assert (result["answer"], result["failure"]["kind"]) == ("Partly.", "gave_up")
    system = system_in(script.requests[0])
    assert ("- researcher:" in system, "- analyst:" in system) == (True, False)
    assert "software engineer" in system_in(a.requests[0])
    assert "plan" not in tools_in(script.requests[0])
    assert "✗ b (self, after a)" in (await cli("sessions", "show")).out
    assert "Coded." in (await cli("sessions", "log", "--thread", "a")).out


async def test_a_person_reviews_a_plan_and_answers_a_step_while_another_runs(cli, model):
    gate = asyncio.Event()
    asks, slow = model.play(bash("echo hi"), succeed("Ran.")), model.play(Reply("Ok.", gate=gate))
    good = plan(step("a", asks, agent="coder"), step("b", slow))
    script = model.play(plan(step("z", slow)), good, SUMMARY)
    terminal = await cli.terminal("run", "-m", "mock", "--review-plan", "--ask", script.prompt)
    for shown, answer in (("z (self)", "Split it."), ("a (coder)", "y"), ("command: echo hi", "y")):
        await terminal.expect(shown)
        await terminal.expect("Allow it?")
        terminal.type(answer + "\r")
    await terminal.expect("✓ a (coder)")
    gate.set()
    await terminal.expect("Summary.")
    assert await terminal.status() == 0
    assert "Split it." in json.dumps(script.requests[1])


async def test_a_script_sees_a_childs_old_question(cli, model):
    asks = model.play(bash("echo hi"))
    busy = model.play(*(Reply(calls=[*reads(n)]) for n in range(3)), succeed("Read."))
    script = model.play(plan(step("a", asks), step("b", busy)), SUMMARY)
    await cli("run", "-m", "mock", "--plan", "--ask", "--no-browser", script.prompt, status=4)
    result = await cli.json("attach", status=4)
    assert (result["waiting_on"]["input"], result["answer"]) == ({"command": "echo hi"}, "")


def reads(round):
    return (Call("glob", {"pattern": f"{round}-{n}"}) for n in range(40))


async def test_runflow_is_imported_as_an_agent_that_plans(cli, client):
    config = '[llm]\nmodel = "m"\n[runflow]\nuse_data_analysis_agent = true\n'
    (cli.folder / "config.toml").write_text(config)
    try:
        report = await cli.json("import", "openmanus", "config.toml", "--name", "om")
    finally:
        await cli("models", "delete", "om", "--yes")
    assert ([each["name"] for each in report["flow"]], report["left"]) == (
        ["om-analyst", "om-flow"],
        {},
    )
    saved = {agent.name: agent async for agent in client.beta.agents.list()}
    assert saved["om-flow"].multiagent.agents[0].id == saved["om-analyst"].id
    assert report["flow"][1]["harness"] == "plan"


async def test_threads_and_their_records_under_oma(team, model, http):
    child = model.play(Reply("Mine."))
    await team.play(delegate(child, child), WAIT)
    path, pages, page = f"/v1/oma/sessions/{team.id}", [], {}
    while page is not None:
        body = (await http.get(f"{path}/threads", params={"limit": 1} | page)).json()
        pages += body["data"]
        page = body["next_page"] and {"page": body["next_page"]}
    assert [(one["parent"], one["reason"]) for one in pages] == [
        (parent, "completed") for parent in (None, "main", "main")
    ]

    only = {"thread": pages[1]["id"]}
    body = (await http.get(f"{path}/events", params=only)).json()
    assert {record["thread"] for record in body["data"]} == {only["thread"]}
    async with http.stream("GET", f"{path}/events/stream", params=only) as response:
        stream = frames(response)
        assert [(await anext(stream))["data"] for _ in body["data"]] == body["data"]
    assert (await http.get(f"{path}/events", params={"thread": "ghost"})).status_code == 404
