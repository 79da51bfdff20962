"""`hostler run` with a person at a terminal."""

import asyncio

from tests.cli.harness import CTRL_C, CTRL_D, eventually, finish
from tests.support.model import Call, Reply, bash, results_in, user_texts_in
from tests.support.scripts import call

ASKER = """
name: asker
model: claude-sonnet-5-6
tools: [{type: custom, name: weather, description: Looks outside, input_schema: {type: object}}]
"""


async def test_a_conversation_has_turns_and_ends_at_ctrl_d(cli, model):
    first, second = model.play(Reply("Alpha.")), model.play(Reply("Omega."))
    terminal = await cli.terminal("run")
    await terminal.expect("Enter sends")
    for script, answer in ((first, "Alpha."), (second, "Omega.")):
        terminal.type(f"{script.prompt}\r")
        await terminal.expect(answer)
        await terminal.expect("Enter sends")
    terminal.type(CTRL_D)
    assert await terminal.status() == 0
    assert user_texts_in(second.requests[0]) == [first.prompt, second.prompt]
    assert (await cli.json("sessions"))[0]["title"] == first.prompt


async def test_text_shows_before_its_reply_is_complete_and_ctrl_c_stops_it(cli, model):
    script = model.play(Reply("One.\n\nTwo and so on", cut="pings", delay=0.5))
    terminal = await cli.terminal("run", script.prompt)
    await terminal.expect("One.")
    terminal.type(CTRL_C)
    await terminal.expect("Interrupted")
    assert await terminal.status() == 130


async def test_typing_steers_a_running_turn(cli, model):
    script = model.play(bash("true", gate=(gate := asyncio.Event())))
    steer = model.play(Reply("Changed course."))
    terminal = await cli.terminal("run", script.prompt)
    await terminal.expect("type to steer")
    await script.arrived()
    terminal.type(f"{steer.prompt}\r")
    await terminal.expect("(queued)")
    gate.set()
    await terminal.expect("Changed course.")
    assert await terminal.status() == 0


async def test_calls_are_allowed_denied_with_a_reason_or_always_allowed(cli, model):
    script = model.play(*(bash(f"echo ran-{n}") for n in range(4)), Reply("Finished."))
    terminal = await cli.terminal("run", "--ask", script.prompt)
    for n, answer in enumerate(["y", "use make", "a"]):
        await terminal.expect(f"command: echo ran-{n}")
        await terminal.expect("a always `echo *`")
        terminal.type(f"{answer}\r")
    assert await terminal.status() == 0
    allowed, denied, *rest = results_in(script.requests[-1])
    assert (allowed, rest) == ("ran-0", ["ran-2", "ran-3"])
    assert "use make" in denied
    assert (await cli.json("sessions", "show"))["allowed_commands"] == ["echo *"]


async def test_text_typed_to_steer_never_answers_an_approval(cli, model):
    script = model.play(bash("echo ran", gate=(gate := asyncio.Event())), Reply("Left it."))
    terminal = await cli.terminal("run", "--ask", script.prompt)
    await terminal.expect("type to steer")
    terminal.type("keep the dat")
    await terminal.expect("dat")
    gate.set()
    await terminal.expect("Enter sends your text")
    terminal.type("a\ra\r")  # the end of one steer, and at once another
    await terminal.expect("Allow it?")
    session = await cli.json("sessions", "show")
    assert (session["status"], session["allowed_commands"]) == ("waiting", [])
    terminal.type("n\r")
    await terminal.expect("Done")
    assert await terminal.status() == 0
    log = (await cli("sessions", "log")).out
    assert "keep the data" in log
    assert "└ ran" not in log


async def test_a_tall_command_loses_its_padding_and_says_how_long_it_is(cli, model):
    padded, tall = "echo start" + "\n \n" * 50 + "echo end", "true\n" * 60
    script = model.play(bash(padded), bash(tall), Reply("Done."))
    terminal = await cli.terminal("run", "--ask", script.prompt)
    await terminal.expect("⋯ 99 blank lines")
    await terminal.expect("Allow it?")
    assert "Scroll up" not in terminal.text
    terminal.type("n\r")
    await terminal.expect("This call has 62 lines")
    await terminal.expect("Allow it?")
    terminal.type("n\r")
    assert await terminal.status() == 0


async def test_a_question_is_answered_the_model_switched_and_a_job_waited_for(cli, model):
    job = call("start_job", command="until [ -e go ]; do sleep 0.05; done; echo built")
    script = model.play(call("ask_human", question="Which colour?"), job, Reply("Started."))
    release = model.play(bash("touch go"), Reply("Released."))
    terminal = await cli.terminal("run", script.prompt)
    await terminal.expect("? Which colour?")
    await terminal.expect("Type your answer.")
    terminal.type("/model claude-haiku-5-5\r")
    await terminal.expect("Going on with claude-haiku-5-5")
    terminal.type("blue\r")
    await terminal.expect("Waiting for the job: until")
    terminal.type(f"{release.prompt}\r")
    await terminal.expect("ended with exit code 0")
    assert await terminal.status() == 0
    assert results_in(script.requests[1]) == ["blue"]
    assert script.requests[1]["model"] == "claude-haiku-5-5"


async def test_a_client_tool_is_answered_at_the_prompt(cli, model):
    await cli("apply", "-f", "-", stdin=ASKER)
    script = model.play(Reply(calls=[Call("weather", {"city": "Oslo"})]), Reply("Take a coat."))
    terminal = await cli.terminal("run", "--agent", "asker", script.prompt)
    await terminal.expect("city: Oslo")
    await terminal.expect("Type your answer.")
    terminal.type("sleet\r")
    assert await terminal.status() == 0
    assert results_in(script.requests[-1]) == ["sleet"]


async def test_leaving_or_losing_the_terminal_leaves_the_turn_running(cli, model):
    script = model.play(Reply("Still here.", gate=(gate := asyncio.Event())))
    terminal = await cli.terminal("run", script.prompt)
    await terminal.expect("Ctrl-D detaches")
    terminal.type(CTRL_D)
    assert await terminal.status() == 4
    assert "attach sesn_" in terminal.text

    terminal = await cli.terminal("attach")
    await terminal.expect(script.prompt)
    terminal.hang_up()
    await terminal.status()
    gate.set()
    assert (await cli("attach")).out == "Still here.\n"


async def test_a_redirected_answer_is_alone_and_the_terminal_gets_no_escape(cli, model):
    text = "List<T> [bold] &#27;]0;x \x1b]0;title\x07 [a](http://b/\x1b]8)"
    script = model.play(bash(r"printf '\033]52;c;eA==\a'"), Reply(text, pace=0.01))
    terminal = await cli.terminal("run", script.prompt, stdout=asyncio.subprocess.PIPE, columns=30)
    assert (await terminal.process.stdout.read()).decode().startswith("List<T> [bold]")
    assert await terminal.status() == 0
    assert "List<T> [bold]" in terminal.text
    assert b"\x1b]" not in terminal.raw


async def test_with_no_model_run_offers_the_tour_but_does_not_claim_success(fresh):
    terminal = await fresh.terminal("run", "write a poem")
    await terminal.expect("Take the tour now")
    terminal.type("\n")
    await terminal.expect("This tour is scripted")
    await terminal.expect("I am a script")
    terminal.type(CTRL_C)
    assert await terminal.status() == 1
    assert await fresh.json("models") == []


async def test_serve_answers_while_it_offers_the_tour(fresh):
    terminal = await fresh.terminal("serve", "--port", "0")
    await terminal.expect("Press Enter to take the tour")
    assert (await finish(await fresh.start("sessions"))).status == 0
    terminal.type("\n")
    await terminal.expect("I am a script")
    terminal.type(CTRL_C)
    await terminal.expect("Still serving")
    terminal.process.terminate()
    assert await terminal.status() == 0


async def test_a_key_is_asked_for_and_not_echoed(cli):
    terminal = await cli.terminal(
        "models", "add", "typed", "--provider", "anthropic", start_new_session=True
    )
    await terminal.expect("API key")
    await eventually(lambda: not terminal.echoes)  # what is typed before that is thrown away
    terminal.type("sk-typed-0123456789-wxyz\n")
    assert await terminal.status() == 0
    assert "sk-typed" not in terminal.text
    assert (await cli.json("models", "show", "typed"))["api_key_preview"] == "wxyz"
    await cli("models", "delete", "typed", "--yes")
