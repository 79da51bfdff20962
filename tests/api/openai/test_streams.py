"""Event order, phases, steering, cancelling and failures."""

import asyncio

import pytest

from tests.api.openai.talk import (
    BETA,
    CANCEL,
    CLOSE,
    NONE,
    OPEN,
    PATH,
    TEXT_BEGINS,
    TEXT_ENDS,
    Talk,
    connect,
    message,
    named,
    outline,
    result,
    says,
    streamed_text,
)
from tests.support.chat import frames
from tests.support.model import Attempts, Call, Fault, Reply, system_in, user_texts_in

both_dialects = pytest.mark.parametrize("model_id", ["mock", "mock-chat"])
AGENT = {"model": "mock"}


@both_dialects
async def test_the_creation_stream_ends_after_the_first_turn(sessions, model, model_id):
    script = model.play(Reply("Hello, world.", prompt_tokens=100, cached_tokens=60))
    agent = {"model": model_id, "instructions": "Be brief."}
    stream = await sessions.create(agent=agent, environment=NONE, input=script.prompt, stream=True)
    events = [event async for event in stream]

    assert outline(events) == ["created", *OPEN, *says(), *CLOSE]
    assert streamed_text(events) == "Hello, world."
    assert len({event.event_id for event in events}) == len(events)
    assert system_in(script.requests[0]) == "Be brief."
    assert events[0].session.status == "in_progress"
    usage = events[-2].usage
    assert (usage.input_tokens, usage.input_tokens_details.cached_tokens) == (100, 60)
    assert usage.total_tokens == 120
    assert await sessions.retrieve(events[0].session.id) == events[-1].session


async def test_frames_have_a_name_no_id_and_explicit_nulls(http, model):
    body = {"agent": AGENT, "environment": NONE, "input": "Hi", "stream": True}
    async with http.stream("POST", PATH, json=body, headers=BETA) as response:
        seen = [one async for one in frames(response)]

    assert response.status_code == 201
    assert response.headers["x-request-id"]
    assert all(one == {"event": one["data"]["type"], "data": one["data"]} for one in seen)
    turn = seen[1]["data"]["turn"]
    assert [turn[key] for key in ("subagent_id", "started_at", "error", "usage")] == [None] * 4
    assert seen[2]["data"]["output_index"] is None


@pytest.mark.parametrize("streamed", [True, False])
async def test_the_sdk_wrapper_never_gets_the_turn_before(sessions, model, streamed):
    first = model.play(Reply("Old.")).prompt
    created = await sessions.create(agent=AGENT, environment=NONE, input=first, stream=streamed)
    if streamed:
        session_id = (await created.get_final_result()).session_id
    else:
        session_id = (await Talk(sessions, model, created.id).reaches("idle")).id

    async with sessions.stream(session_id, input=model.play(Reply("New.")).prompt) as stream:
        assert (await stream.get_final_result()).output_text == "New."


@both_dialects
async def test_reasoning_is_an_item_of_its_own(new_talk, model_id):
    talk = await new_talk(model=model_id)
    await talk.begin(Reply("Yes.", thinking="Hm."))
    events = await talk.until()

    summary = "turn.reasoning_summary"
    assert outline(events) == [
        *OPEN,
        *("added reasoning", f"{summary}_part.added", f"{summary}_text.delta"),
        *TEXT_BEGINS,
        *(f"{summary}_text.done", f"{summary}_part.done", "done reasoning completed"),
        *TEXT_ENDS,
        "done assistant final_answer",
        *CLOSE,
    ]
    done = named(events, "done")
    assert [event.output_index for event in done] == [0, 1]
    assert done[0].item.summary[0].text == "Hm."
    assert [i.to_dict() for i in (await talk.items())[-2:]] == [e.item.to_dict() for e in done]


async def test_a_steering_message_joins_the_turn_and_demotes_the_reply_before(talk, model):
    gate = asyncio.Event()
    script = await talk.begin(Reply("Too early.", gate=gate))
    await script.arrived()
    await talk.send(message(model.play(Reply("Steered.")).prompt))
    gate.set()
    events = await talk.until()

    assert outline(events) == [*OPEN, *says("commentary"), "added user", *says(), *CLOSE]
    assert [i.phase for i in (await talk.items())[-3:]] == ["commentary", None, "final_answer"]


async def test_an_answer_that_hit_the_output_limit_is_whole(sessions, talk, model):
    prompt = model.play(Reply("One, ", stop="length"), Reply("two.")).prompt
    async with sessions.stream(talk.id, input=prompt) as stream:
        assert (await stream.get_final_result()).output_text == "One, two."


async def test_a_cancel_leaves_the_previewed_message_incomplete(talk):
    await talk.begin(Reply("Half a thought", cut="pings"))
    events = await talk.until("turn.output_text.delta")
    await talk.send(CANCEL)
    events += await talk.until()

    assert outline(events) == [*OPEN, *says("incomplete"), "turn.cancelled", "idle"]
    assert named(events, "done")[0].item.content[0].text == streamed_text(events)

    await talk.send(CANCEL)  # at rest it makes no event
    await talk.begin(Reply("Again."))
    assert outline(await talk.until()) == [*OPEN, *says(), *CLOSE]


async def test_a_retry_shows_no_error(talk):
    await talk.begin(Attempts(Reply("Lost words", cut="clean"), Reply("Kept.")))
    events = await talk.until()

    assert outline(events) == [*OPEN, *says("incomplete"), *says(), *CLOSE]
    assert [event.output_index for event in named(events, "done")] == [0, 0]


@pytest.mark.parametrize(
    ("answer", "code"),
    [(Fault(401), "authentication_error"), (Reply(stop="refusal"), "invalid_request")],
)
async def test_a_failed_turn_leaves_the_session_usable(talk, answer, code):
    await talk.begin(answer)
    events = await talk.until()

    assert outline(events) == [*OPEN, "turn.failed", "error", "idle"]
    assert events[-3].turn.error.code == events[-2].error.code == code
    assert (await talk.turns())[-1] == events[-3].turn
    await talk.begin(Reply("Better."))
    assert outline(await talk.until()) == [*OPEN, *says(), *CLOSE]


async def test_a_stream_that_opens_in_mid_turn_counts_from_the_turns_start(talk):
    gate = asyncio.Event()
    script = await talk.begin(
        Reply("Looking.", [Call("lookup", {})], thinking="Hm."), Reply("Found.", gate=gate)
    )
    call = (await talk.until("requires_action"))[-1].session.required_actions[0]
    await talk.watch()
    await talk.send(result(call))
    resumed = await talk.until("added function_call_output")
    assert named(resumed, "done")[0].output_index == 2

    await script.arrived(2)
    await talk.watch()
    gate.set()
    events = await talk.until()
    assert outline(events) == [*says(), *CLOSE]
    assert streamed_text(events) == "Found."
    assert {(e.output_index, e.turn_id) for e in events[:-2]} == {(3, call.turn_id)}
    assert events[-2].turn == (await talk.turns())[-1]


async def test_deleting_a_session_ends_its_stream(talk):
    await talk.sessions.delete(talk.id)
    assert [event async for event in talk.stream] == []


async def test_the_same_session_is_a_neutral_log_under_oma(talk, http):
    assert (await http.get(f"/v1/sessions/{talk.id}")).status_code == 404
    path = f"/v1/oma/sessions/{talk.id}/events"
    log = (await http.get(path)).json()["data"]
    assert [record["type"] for record in log] == [
        *("turn_started", "status", "user_message", "model_started"),
        *("agent_message", "model_ended", "turn_ended", "status"),
    ]
    assert [(i.id, i.turn_id) for i in await talk.items()] == [
        (f"msg_{record['id']}", f"turn_{record['turn']}") for record in (log[2], log[4])
    ]

    sent = {"type": "user_message", "content": [{"type": "text", "text": "From elsewhere"}]}
    await http.post(path, json={"events": [sent]})
    assert outline(await talk.until()) == [*OPEN, *says(), *CLOSE]


async def test_a_turn_finishes_after_a_kill_in_its_middle(own_server, model):
    server, gate = await own_server(), asyncio.Event()
    async with connect(server) as client:
        talk = await Talk.create(client.beta.agents.sessions, model)
        script = await talk.begin(
            Reply("Looking.", [Call("lookup", {})]), Reply("Survived.", gate=gate)
        )
        call = (await talk.until("requires_action"))[-1].session.required_actions[0]
        await talk.send(result(call))
        await talk.until("added function_call_output")
        await script.arrived(2)
        await server.crash_and_restart()
        await talk.watch()
        await script.arrived(3)
        gate.set()
        events = await talk.until()
        await talk.close()

        assert outline(events) == [*says(), *CLOSE]
        assert (events[0].output_index, events[0].turn_id) == (2, call.turn_id)
        assert [turn.status for turn in await talk.turns()] == ["completed", "completed"]
        assert user_texts_in(script.requests[-1]).count(script.prompt) == 1
