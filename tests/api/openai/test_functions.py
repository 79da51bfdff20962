"""Function tools: the wait, the result, and every way to answer late."""

import openai
import pytest

from tests.api.openai.talk import (
    CANCEL,
    CLOSE,
    LOOKUP,
    NONE,
    OPEN,
    message,
    named,
    outline,
    result,
    says,
)
from tests.support.model import Call, Reply, results_in, user_texts_in

ASK = Reply(calls=[Call("lookup", {"q": "a"})])
ANSWERED = ["done function_call completed", "added function_call_output"]


async def pending(talk, *answers):
    script = await talk.begin(*answers)
    events = await talk.until("requires_action")
    return script, events, events[-1].session.required_actions


@pytest.mark.parametrize("model_id", ["mock", "mock-chat"])
async def test_a_function_call_waits_for_its_result(new_talk, model_id):
    talk = await new_talk(model=model_id)
    script, events, (call,) = await pending(talk, Reply("Looking.", ASK.calls), Reply("Done."))
    assert (call.name, call.arguments) == ("lookup", {"q": "a"})
    assert (await talk.sessions.retrieve(talk.id)).required_actions == [call]
    assert (await talk.turns())[-1].status == "waiting"
    assert (await talk.items())[-1].status == "in_progress"

    await talk.send(result(call, "42"))
    events += await talk.until()
    assert outline(events) == [
        *OPEN,
        *says("commentary"),
        *("added function_call", "requires_action", "in_progress", *ANSWERED),
        *says(),
        *CLOSE,
    ]
    assert [event.output_index for event in named(events, "done")] == [0, 1, 2]
    assert results_in(script.requests[-1]) == ["42"]
    last_seen = {e.item.id: e.item.to_dict() for e in events if hasattr(e, "item")}
    assert [item.to_dict() for item in (await talk.items())[2:]] == list(last_seen.values())


async def test_several_calls_and_a_message_that_waits_for_them(talk):
    script, _, calls = await pending(talk, Reply(calls=ASK.calls * 2), Reply("Done."))
    await talk.send(result(calls[1], None, success=False, error="No such word."))
    events = await talk.until("requires_action")
    assert outline(events) == ["done function_call failed", ANSWERED[1], "requires_action"]
    assert (events[1].item.error, events[1].item.output) == ("No such word.", None)
    assert events[-1].session.required_actions == calls[:1]

    await talk.send(message("And hurry."))
    await talk.send(result(calls[0]))
    assert outline(await talk.until()) == ["in_progress", *ANSWERED, "added user", *says(), *CLOSE]
    assert user_texts_in(script.requests[-1])[-1] == "And hurry."


async def test_the_sdks_handlers_run_on_both_streams(sessions, model):
    asked = []
    handlers = {"lookup": lambda arguments: asked.append(arguments) or {"n": len(asked)}}
    first = model.play(Reply("Looking.", ASK.calls), Reply("One."))
    stream = await sessions.create(
        agent={"model": "mock", "tools": [LOOKUP]},
        environment=NONE,
        input=first.prompt,
        stream=True,
        tool_handlers=handlers,
    )
    answer = await stream.get_final_result()
    assert answer.output_text == "One."

    second = model.play(Reply(calls=ASK.calls * 2), Reply("Two."))
    async with sessions.stream(answer.session_id, input=second.prompt, tool_handlers=handlers) as s:
        assert (await s.get_final_result()).output_text == "Two."
    assert results_in(second.requests[-1])[-2:] == ['{"n":2}', '{"n":3}']


async def test_a_call_that_the_core_refused_never_reaches_the_client(talk):
    await talk.begin(Reply(calls=[Call("bash", {}), Call("lookup", "[1]")]), Reply("Sorry."))
    assert outline(await talk.until()) == [*OPEN, *says(), *CLOSE]
    assert {item.type for item in await talk.items()} == {"message"}


async def test_only_the_same_result_can_be_sent_again(talk):
    _, _, (call,) = await pending(talk, ASK, Reply("Done."))
    with pytest.raises(openai.BadRequestError) as wrong_turn:
        await talk.send(result(call, turn_id="turn_0"))
    assert wrong_turn.value.param == "events[0].turn_id"
    with pytest.raises(openai.BadRequestError) as unknown:
        await talk.send(result(call, call_id="call_0"))
    assert unknown.value.code == "invalid_request_error"
    assert unknown.value.body["message"] == "Unknown pending tool call: call_0"
    with pytest.raises(openai.ConflictError):
        await talk.send(result(call, "one"), result(call, "another"))

    await talk.send(result(call))
    await talk.until()
    await talk.send(result(call))
    with pytest.raises(openai.ConflictError) as changed:
        await talk.send(message("Refused with its batch."), result(call, "different"))
    assert changed.value.response.headers["x-should-retry"] == "false"
    assert (await talk.sessions.retrieve(talk.id)).status == "idle"
    assert [item.output for item in await talk.items() if hasattr(item, "output")] == ["found"]


async def test_a_cancel_closes_the_pending_call(talk):
    _, _, (call,) = await pending(talk, ASK)
    await talk.send(CANCEL)
    events = await talk.until()

    assert outline(events) == ["done function_call incomplete", "turn.cancelled", "idle"]
    assert events[-1].session.required_actions == []
    assert (await talk.items())[-1].status == "incomplete"
    with pytest.raises(openai.ConflictError):
        await talk.send(result(call))
