"""Tool confirmation and custom tools."""

import asyncio

import anthropic
import pytest

from tests.support.chat import (
    ASK_FIRST,
    IDLE,
    INTERRUPT,
    RUN,
    TOOLSET,
    confirm,
    custom_result,
    custom_tool,
    of_type,
    request,
    texts,
    types,
)
from tests.support.model import Call, Reply, bash, results_in, tools_in


def waiting_on(turn):
    assert turn[-1].stop_reason.type == "requires_action"
    return turn[-1].stop_reason.event_ids


def lookups(count):
    return Reply(calls=[Call("lookup", {"q": str(n)}) for n in range(count)])


async def test_an_allowed_call_runs_after_its_confirmation(new_chat):
    chat = await new_chat(tools=[ASK_FIRST])
    _, asked = await chat.play(bash("echo ran"), Reply("Done."))
    assert types(asked) == [*RUN, "user.message", *request("agent.tool_use"), *IDLE]
    (use,) = of_type(asked, "agent.tool_use")
    assert (use.evaluated_permission, use.evaluation.type) == ("ask", "always_ask")
    assert waiting_on(asked) == [use.id]

    rest = await chat.turn(confirm(use.id))
    ending = [*request("agent.message"), *IDLE]
    assert types(rest) == ["user.tool_confirmation", *RUN, "agent.tool_result", *ending]
    assert texts(rest, "agent.tool_result")[0].strip() == "ran"
    assert await chat.send(confirm(use.id)) == []


async def test_a_denied_call_runs_nothing_and_the_model_hears_why(new_chat):
    only_bash = [{"name": "bash", "permission_policy": {"type": "auto"}}]
    chat = await new_chat(tools=[TOOLSET | {"configs": only_bash}])
    look = Reply(calls=[Call("glob", {"pattern": "*"})])
    script, asked = await chat.play(bash("touch made"), look, Reply("Fine."))
    (use,) = of_type(asked, "agent.tool_use")
    assert use.evaluation.evaluated_permission.reason_code == "indeterminate"

    await chat.turn(confirm(use.id, "deny", deny_message="Not today."))
    denial, listing = results_in(script.requests[-1])
    assert "Not today." in denial
    assert "made" not in listing
    with pytest.raises(anthropic.BadRequestError, match="not waiting"):
        await chat.send(confirm(use.id))


async def test_no_call_runs_ahead_of_one_that_awaits_approval(new_chat):
    chat = await new_chat(tools=[ASK_FIRST])
    calls = [Call("bash", {"command": f"echo {n} >> f; cat f"}) for n in (1, 2)]
    script, asked = await chat.play(Reply(calls=calls), Reply("Done."))
    first, second = waiting_on(asked)

    partial = await chat.turn(confirm(second))
    assert types(partial) == ["user.tool_confirmation", *IDLE]
    assert waiting_on(partial) == [first]
    await chat.turn(confirm(first))
    assert results_in(script.requests[-1])[1].split() == ["1", "2"]


async def test_a_disabled_tool_is_neither_offered_nor_run(new_chat):
    chat = await new_chat(tools=[TOOLSET | {"configs": [{"name": "bash", "enabled": False}]}])
    script, turn = await chat.play(bash("echo ran"), Reply("Oh."))

    assert list(tools_in(script.requests[0])) == [
        *("read", "write", "edit", "glob", "grep", "web_fetch", "web_search")
    ]
    assert of_type(turn, "agent.tool_use")[0].evaluated_permission == "deny"
    assert of_type(turn, "agent.tool_result")[0].is_error


async def test_custom_results_come_in_any_order_and_reach_the_model_in_call_order(new_chat):
    chat = await new_chat(tools=[custom_tool("lookup")])
    script, asked = await chat.play(lookups(2), Reply("Done."))
    assert types(asked) == [*RUN, "user.message", *request(*["agent.custom_tool_use"] * 2), *IDLE]
    first, second = waiting_on(asked)

    assert waiting_on(await chat.turn(custom_result(second, "B"))) == [first]
    rest = await chat.turn(custom_result(first, "A"))
    assert types(rest) == ["user.custom_tool_result", *RUN, *request("agent.message"), *IDLE]
    assert results_in(script.requests[-1]) == ["A", "B"]
    assert await chat.send(custom_result(first, "again")) == []


async def test_a_custom_tool_under_ask_takes_a_confirmation_and_then_a_result(new_chat):
    chat = await new_chat(tools=[custom_tool("lookup", permission_policy={"type": "always_ask"})])
    script, asked = await chat.play(lookups(2), Reply("Done."))
    allowed, denied = waiting_on(asked)

    with pytest.raises(anthropic.BadRequestError, match="confirmed"):
        await chat.send(custom_result(allowed, "early"))
    assert waiting_on(await chat.turn(confirm(allowed))) == [allowed, denied]
    await chat.turn(confirm(denied, "deny"), custom_result(allowed, "A"))
    assert results_in(script.requests[-1]) == ["A", "The user denied this call."]


async def test_an_answer_may_beat_the_idle(new_chat, model):
    chat = await new_chat(tools=[TOOLSET, custom_tool("lookup")])
    calls = [Call("bash", {"command": "sleep 1"}), Call("lookup", {"q": "x"})]
    await chat.send(model.play(Reply(calls=calls), Reply("Done.")).prompt)
    use = (await chat.until("agent.custom_tool_use"))[-1]
    await asyncio.gather(*(chat.send(custom_result(use.id, "A")) for _ in range(5)))

    assert len(of_type(await chat.settled(), "user.custom_tool_result")) == 1
    assert "A" in results_in(await chat.still_works())


async def test_a_message_to_a_waiting_session_must_answer_or_interrupt(new_chat):
    chat = await new_chat(tools=[custom_tool("lookup")])
    script, asked = await chat.play(lookups(2), Reply("Done."))
    first, second = waiting_on(asked)

    with pytest.raises(anthropic.BadRequestError) as refusal:
        await chat.send(custom_result(first, "A"), "Hello?")
    assert f"waiting on responses to events [{second}]" in refusal.value.message
    turn = await chat.turn(custom_result(first, "A2"), custom_result(second, "B"), "Hello!")
    assert texts(turn, "user.message") == ["Hello!"]
    assert results_in(script.requests[-1]) == ["A2", "B"]


async def test_an_interrupt_closes_an_approval_and_a_late_one_runs_nothing(new_chat):
    chat = await new_chat(tools=[ASK_FIRST])
    _, asked = await chat.play(bash("touch made"))

    assert types(await chat.turn(INTERRUPT)) == ["agent.tool_result", "user.interrupt", *IDLE]
    assert "not run" in results_in(await chat.still_works())[0]
    with pytest.raises(anthropic.BadRequestError, match="not waiting"):
        await chat.send(confirm(*waiting_on(asked)))


async def test_wrong_answers_are_refused_as_a_batch(new_chat):
    chat = await new_chat(tools=[ASK_FIRST, custom_tool("lookup")])
    calls = [Call("bash", {"command": "true"}), Call("lookup", {})]
    _, asked = await chat.play(Reply(calls=calls), Reply("Done."))
    server_call, client_call = waiting_on(asked)

    for wrong in (
        custom_result("sevt_unknown", "x"),
        custom_result(server_call, "x"),
        custom_result(client_call, ""),
        confirm(client_call),
        confirm(server_call, "deny"),
        confirm(server_call, deny_message="x"),
        {"type": "user.tool_result", "tool_use_id": client_call},
    ):
        with pytest.raises(anthropic.BadRequestError):
            await chat.send(confirm(server_call), wrong)
    assert await chat.history() == asked


async def test_new_tools_reach_the_next_turn(chat):
    await chat.play(Reply("Hi."))
    await chat.client.beta.sessions.update(chat.id, agent={"tools": [custom_tool("lookup")]})
    (updated,) = await chat.until("session.updated")

    assert [tool.name for tool in updated.agent.tools] == ["lookup"]
    assert list(tools_in(await chat.still_works())) == ["lookup"]
