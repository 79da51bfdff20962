"""Listing and ending a sandbox's processes."""

import time
from datetime import datetime

from tests.controls.box import Box
from tests.support.chat import eventually, texts
from tests.support.model import Reply, bash, user_texts_in
from tests.support.scripts import call


async def test_the_list_has_ports_and_protects_the_sandbox(box, chat):
    await chat.play(bash("export KEPT=yes; ( (sleep 100; :) & )"), Reply("Done."))
    web = await box.serve("::1", 8123)

    assert (web["command"], web["ports"]) == ("python3 website.py ::1 8123", [8123])
    assert web["memory_bytes"] > 2**20 and web["cpu_seconds"] > 0
    assert abs(datetime.fromisoformat(web["started_at"]).timestamp() - time.time()) < 60
    own = [each for each in await box.processes() if each["protected"]]
    assert [each["command"] for each in own] == ["init", "bash (the agent's shell)"]
    for each in own:
        assert (await box.post(f"/processes/{each['pid']}/kill", tree=True)).status_code == 403
    for pid, status in [(99999, 404), (0, 404), (-1, 400), ("²", 400)]:
        assert (await box.post(f"/processes/{pid}/kill")).status_code == status

    assert (await box.post(f"/processes/{web['pid']}/kill")).json() == {"pids": [web["pid"]]}
    assert web["command"] not in await box.commands()
    _, turn = await chat.play(bash("echo $KEPT"), Reply("Done."))
    assert texts(turn, "agent.tool_result")[0].strip() == "yes"


async def test_a_tree_is_ended_even_if_it_ignores_sigterm(box):
    await box.run("sleep 100 & bash -c 'trap \"\" TERM; while :; do sleep 101; done' &")

    async def child():
        return [each for each in await box.processes() if each["command"] == "sleep 101"]

    parent = (await eventually(child))[0]["parent"]
    await box.post(f"/processes/{parent}/kill", signal="STOP")
    assert [each["state"] for each in await box.processes() if each["pid"] == parent] == ["stopped"]
    assert len((await box.post(f"/processes/{parent}/kill", tree=True)).json()["pids"]) == 2
    assert [each for each in await box.commands() if "sleep 10" in each] == ["sleep 100"]


async def test_the_agent_is_told_when_its_job_is_stopped(server, http, web, new_chat):
    chat = await new_chat(oma={"tools": ["jobs"]})
    box = Box(server, http, web, chat.id)
    script, _ = await chat.play(call("start_job", command="sleep 100"), Reply("On."), Reply("Oh."))
    found = (await box.get("/processes")).json()
    (job,) = found["jobs"]

    assert job["command"] == "sleep 100"
    assert {each["job_id"] for each in found["data"] if not each["protected"]} == {job["id"]}
    assert (await box.post(f"/jobs/{job['id']}/stop")).json()["stopped"]
    await chat.until()
    assert f"{job['id']} (sleep 100) was stopped" in user_texts_in(script.requests[-1])[-1]
    assert "sleep 100" not in await box.commands()
    assert (await box.post("/jobs/job_0/stop")).status_code == 404
