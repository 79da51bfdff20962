"""apply_patch, python and jobs, through the real server and the official SDK."""

import asyncio
import re

import anthropic
import pytest

from tests.support.chat import INTERRUPT, TOOLSET, Chat, confirm, eventually, of_type, texts
from tests.support.model import Call, Reply, bash, results_in, user_texts_in

EXTRAS = {"_oma": {"tools": ["apply_patch", "python", "jobs"]}}
WRITERS = {
    "apply_patch": {"patch": "*** Begin Patch\n*** Add File: made\n+x\n*** End Patch"},
    "python": {"code": "open('made', 'w').close()"},
    "start_job": {"command": "touch made"},
}
UNTIL_GO = "until [[ -e go ]]; do sleep 0.01; done"


def call(name, **arguments):
    return Reply(calls=[Call(name, arguments)])


def about_the_job(name, **arguments):
    def answer(request):
        return call(name, job_id=re.findall(r"job_[0-9a-f]{10}", str(request))[-1], **arguments)

    return answer


async def said(chat, text):
    async def check():
        return text in texts(await chat.history(), "agent.message")

    await eventually(check)


async def test_the_tools_work_on_the_same_files(new_chat):
    chat = await new_chat(extra_body=EXTRAS)
    _, turn = await chat.play(
        call("apply_patch", patch="--- /dev/null\n+++ b/m.py\n@@ -0,0 +1 @@\n+x = 6\n"),
        call("python", code="from m import x"),
        call("python", code="x * 7"),
        call("python", code="x / 0"),
        call("apply_patch", patch="--- a/m.py\n+++ b/m.py\n@@\n-x = 5\n"),
        call("list_jobs"),
        Reply("Done."),
    )
    results = of_type(turn, "agent.tool_result")
    assert [bool(each.is_error) for each in results] == [False, False, False, True, True, False]
    added, _, value, traceback, refusal, jobs = texts(turn, "agent.tool_result")
    assert (added, value, jobs) == ("Added m.py", "42", "There are no jobs.")
    assert "ZeroDivisionError" in traceback
    assert "m.py: hunk 1" in refusal
    await chat.still_works()


async def test_cut_output_can_be_paged_through(chat):
    def read_on(request):
        path = re.search(r"/home/agent/\.results/[\w.-]+", results_in(request)[-1])[0]
        return call("read", file_path=path, view_range=[25000, 25000])

    _, turn = await chat.play(bash("seq 50000"), read_on, Reply("Done."))
    assert texts(turn, "agent.tool_result")[-1] == "25000"


@pytest.mark.parametrize("tool", WRITERS)
async def test_they_are_off_by_default(chat, tool):
    _, turn = await chat.play(call(tool, **WRITERS[tool]), bash("echo *"), Reply("Done."))
    refusal, listing = texts(turn, "agent.tool_result")
    assert ("no tool named" in refusal, listing) == (True, "*")


@pytest.mark.parametrize("guarded", ["bash", "write", "edit"])
@pytest.mark.parametrize("tool", WRITERS)
async def test_none_gets_round_an_approval(new_chat, tool, guarded):
    configs = [{"name": guarded, "permission_policy": {"type": "always_ask"}}]
    chat = await new_chat(tools=[TOOLSET | {"configs": configs}], extra_body=EXTRAS)
    _, turn = await chat.play(call(tool, **WRITERS[tool]), call("glob", pattern="*"), Reply("OK."))
    assert turn[-1].stop_reason.type == "requires_action"
    turn = await chat.turn(confirm(of_type(turn, "agent.tool_use")[0].id, "deny"))
    assert texts(turn, "agent.tool_result")[-1] == "no matches"


@pytest.mark.parametrize(
    ("extra", "disabled"),
    [("apply_patch", "write"), ("apply_patch", "edit"), ("python", "bash"), ("jobs", "bash")],
)
async def test_none_stands_in_for_a_disabled_tool(new_chat, extra, disabled):
    tools = [TOOLSET | {"configs": [{"name": disabled, "enabled": False}]}]
    with pytest.raises(anthropic.BadRequestError, match=f"{extra} can do what {disabled} does"):
        await new_chat(tools=tools, extra_body={"_oma": {"tools": [extra]}})


async def test_a_job_wakes_an_idle_agent(server, new_chat):
    chat = await new_chat(extra_body=EXTRAS)
    job = call("start_job", command=f"{UNTIL_GO}; echo $((6 * 7)); exit 3")
    script, _ = await chat.play(job, Reply("Started."), Reply("It ended."))
    (server.data_dir / "sandboxes/sessions" / chat.id / "workspace/go").touch()
    turn = await chat.until()
    assert texts(turn, "agent.message") == ["It ended."]
    assert not of_type(turn, "user.message")
    assert re.search(r"exit code 3.*\n\| 42", user_texts_in(script.requests[-1])[-1])
    await chat.still_works()


async def test_a_job_that_ends_during_a_turn_enters_it(new_chat):
    chat = await new_chat(extra_body=EXTRAS)

    def until_told(request):
        told = "exit code 0" in user_texts_in(request)[-1]
        return Reply("Seen.") if told else bash("touch go; sleep 0.3")

    _, turn = await chat.play(call("start_job", command=UNTIL_GO), until_told)
    assert texts(turn, "agent.message") == ["Seen."]


async def test_a_job_and_python_state_outlive_an_interrupt(server, new_chat):
    chat = await new_chat(extra_body=EXTRAS)
    code = "import os, time; kept = 7; os.mkdir('up'); time.sleep(300)"
    script = chat.mock.play(call("start_job", command="sleep 300"), call("python", code=code))
    await chat.send(script.prompt)
    up = server.data_dir / "sandboxes/sessions" / chat.id / "workspace/up"
    await eventually(lambda: asyncio.to_thread(up.exists))
    await chat.turn(INTERRUPT)
    _, turn = await chat.play(
        call("python", code="kept"), call("list_jobs"), about_the_job("stop_job"), Reply("Done.")
    )
    kept, listed, stopped = texts(turn, "agent.tool_result")
    assert kept == "7"
    assert listed.endswith("is running: sleep 300")
    assert stopped.endswith("was stopped.")
    assert "Your background job" not in str(await chat.still_works())


async def test_what_a_crash_loses_is_reported(own_server, model):
    server = await own_server()
    async with server.anthropic() as client:
        chat = await (await Chat.create(client, model, extra_body=EXTRAS)).watch()
        script, _ = await chat.play(
            call("python", code="kept = 7"),
            call("start_job", command="echo up; sleep 300"),
            bash("until grep -qs up ~/.jobs/*/0.out; do sleep 0.01; done"),
            Reply("Started."),
            about_the_job("read_job"),
            call("python", code="kept"),
            Reply("Noted."),
        )
        await chat.close()
        await server.crash_and_restart()
        await said(chat, "Noted.")
        assert "restart of the server" in user_texts_in(script.requests[-1])[-1]
        output, state = texts(await chat.history(), "agent.tool_result")[-2:]
        assert output.endswith("was cut short.]\nup")
        assert state.startswith("[This is a new interpreter")
        await chat.still_works()
        await chat.close()
