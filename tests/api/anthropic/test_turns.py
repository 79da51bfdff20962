"""Event order, steering and interrupts, through the official SDK with strict validation."""

import asyncio
import os

import anthropic
import pytest
from anthropic.lib.sessions import accumulate_managed_agents_event

from tests.support.chat import (
    IDLE,
    INTERRUPT,
    RUN,
    Chat,
    eventually,
    message,
    of_type,
    request,
    texts,
    types,
)
from tests.support.model import (
    Attempts,
    Call,
    Fault,
    Reply,
    assistant_texts_in,
    bash,
    results_in,
    system_in,
    user_texts_in,
)

both_dialects = pytest.mark.parametrize("model_id", ["mock", "mock-chat"])


@both_dialects
async def test_a_plain_turn(new_chat, model_id):
    chat = await new_chat(model=model_id, system="Be brief.")
    script, turn = await chat.play(Reply("Hello.", thinking="Hm."))

    answer = request("agent.thinking", "agent.message")
    assert types(turn) == [*RUN, "user.message", *answer, *IDLE]
    assert texts(turn, "agent.message") == ["Hello."]
    assert turn[-1].stop_reason.type == "end_turn"
    assert system_in(script.requests[0]).startswith("Be brief.")
    assert await chat.history() == turn
    assert len({event.id for event in turn}) == len(turn)


@both_dialects
async def test_parallel_calls_run_in_order_and_reach_the_model(new_chat, model_id):
    chat = await new_chat(model=model_id)
    calls = [Call("bash", {"command": "X=42"}), Call("bash", {"command": "echo x=$X; false"})]
    script, turn = await chat.play(Reply("Let me see.", calls), Reply("Done."))

    assert types(turn) == [
        *RUN,
        "user.message",
        *request("agent.message", "agent.tool_use", "agent.tool_use"),
        *["agent.tool_result"] * 2,
        *request("agent.message"),
        *IDLE,
    ]
    uses, results = of_type(turn, "agent.tool_use"), of_type(turn, "agent.tool_result")
    assert [use.id for use in uses] == [result.tool_use_id for result in results]
    assert [use.evaluated_permission for use in uses] == ["allow", "allow"]
    assert [result.is_error for result in results] == [False, True]
    assert "x=42" in results_in(script.requests[1])[1]


async def test_usage_adds_up(chat):
    reply = Reply("Hi.", prompt_tokens=500_000, cached_tokens=200_000, output_tokens=100_000)
    _, first = await chat.play(reply)
    _, second = await chat.play(reply)

    spent = of_type(first, "span.model_request_end")[0].model_usage
    assert (spent.input_tokens, spent.cache_read_input_tokens) == (300_000, 200_000)
    total = (await chat.client.beta.sessions.retrieve(chat.id)).usage
    assert (total.input_tokens, total.output_tokens) == (600_000, 200_000)
    assert total.list_cost.amount == "600"  # twice $1.50 in and $1.50 out
    assert of_type(second, "session.usage")[0].usage.list_cost == total.list_cost


async def test_deltas_add_up_to_the_message_under_its_id(chat):
    await chat.watch(event_deltas=["agent.message", "agent.thinking"])
    text = "Ünïcode, line\nbreaks and 🐎. " * 10
    _, turn = await chat.play(Reply(text, thinking="Hm.", pace=0.001))

    preview = None
    for event in turn:
        if event.type in ("event_start", "event_delta"):
            preview = accumulate_managed_agents_event(preview, event)
    (final,) = of_type(turn, "agent.message")
    assert (preview.id, preview.content[0].text) == (final.id, text)
    assert len(of_type(turn, "event_delta")) > 5
    assert types(turn).index("span.model_request_start") < types(turn).index("event_start")
    assert of_type(turn, "event_start")[0].event.id == of_type(turn, "agent.thinking")[0].id
    assert not of_type(await chat.history(), "event_delta")


async def test_a_message_sent_during_a_call_enters_at_the_next_step(chat, model):
    gate = asyncio.Event()
    script = model.play(bash("echo one", gate=gate), Reply("Done."))
    await chat.send(script.prompt)
    await script.arrived()
    (queued,) = await chat.send("Also this.")

    assert queued.processed_at is None
    assert (await chat.history())[-1] == queued
    gate.set()
    turn = await chat.until()
    assert types(turn) == [
        *RUN,
        "user.message",
        *request("agent.tool_use"),
        "agent.tool_result",
        "user.message",
        *request("agent.message"),
        *IDLE,
    ]
    assert of_type(turn, "user.message")[1].id == queued.id
    assert user_texts_in(script.requests[1]) == [script.prompt, "Also this."]


async def test_a_message_sent_during_the_last_call_is_answered_without_an_idle(chat, model):
    gate = asyncio.Event()
    first, second = model.play(Reply("A.", gate=gate)), model.play(Reply("B."))
    await chat.send(first.prompt)
    await first.arrived()
    await chat.send(second.prompt)
    gate.set()

    assert texts(await chat.until(), "agent.message") == ["A.", "B."]


async def test_a_message_sent_just_before_a_failure_is_still_answered(chat, model):
    second = model.play(Reply("B."))
    first = model.play(Attempts(Fault(500, headers={"retry-after": "1"}), Fault(400)))
    await chat.send(first.prompt)
    await chat.until("session.status_rescheduled")
    await chat.send(second.prompt)

    assert (await chat.until())[-1].stop_reason.type == "retries_exhausted"
    assert texts(await chat.until(), "agent.message") == ["B."]
    assert user_texts_in(second.requests[0]) == [first.prompt, second.prompt]


async def test_many_messages_at_once_each_reach_the_model_once_and_in_order(chat):
    await asyncio.gather(*(chat.send(f"note {n}") for n in range(40)))
    logged = texts(await chat.settled(), "user.message")

    assert sorted(logged) == sorted(f"note {n}" for n in range(40))
    assert user_texts_in(await chat.still_works())[:-1] == logged


async def test_a_system_message_joins_the_system_prompt_for_good(chat, model):
    script = model.play(Reply("Oui."))
    system = {"type": "system.message", "content": [{"type": "text", "text": "Speak French."}]}
    await chat.turn(script.prompt, system)

    assert system_in(script.requests[0]).endswith("Speak French.")
    assert system_in(await chat.still_works()).endswith("Speak French.")
    with pytest.raises(anthropic.BadRequestError, match="must come last"):
        await chat.send(system)


async def test_an_interrupt_drops_the_reply_in_flight(chat, model):
    script = model.play(Reply("Never.", gate=asyncio.Event()))
    await chat.send(script.prompt)
    await script.arrived()
    await chat.send("Queued.")
    turn = await chat.turn(INTERRUPT)

    expected = [*RUN, "user.message", *request(), "user.message", "user.interrupt", *IDLE]
    assert types(turn) == expected
    assert turn[-1].stop_reason.type == "end_turn"
    assert assistant_texts_in(await chat.still_works()) == []


async def test_an_interrupt_stops_a_command_and_those_behind_it(chat, model):
    calls = [Call("bash", {"command": c}) for c in ("sleep 300; touch a", "touch b")]
    await chat.send(model.play(Reply(calls=calls)).prompt)
    await chat.until("span.model_request_end")
    turn = await chat.turn(INTERRUPT)

    assert types(turn) == ["agent.tool_result", "agent.tool_result", "user.interrupt", *IDLE]
    cut_short, not_run = texts(turn, "agent.tool_result")
    assert "may have had effects" in cut_short
    assert "not run" in not_run
    _, after = await chat.play(bash("echo files=$(ls | wc -l)"), Reply("Done."))
    assert "files=0" in texts(after, "agent.tool_result")[0]


async def test_an_interrupt_with_a_message_starts_a_fresh_turn(chat, model):
    stuck, next_one = model.play(Reply(gate=asyncio.Event())), model.play(Reply("New."))
    await chat.send(stuck.prompt)
    await stuck.arrived()

    assert types(await chat.turn(INTERRUPT, next_one.prompt))[-4:] == ["user.interrupt", *IDLE]
    assert types(await chat.until()) == [*RUN, "user.message", *request("agent.message"), *IDLE]


async def test_an_interrupt_does_nothing_to_a_finished_turn(chat):
    await chat.play(Reply("Done."))
    await chat.send(INTERRUPT)
    _, turn = await chat.play(Reply("Again."))

    assert types(turn) == ["user.interrupt", *RUN, "user.message", *request("agent.message"), *IDLE]


async def test_a_retry_is_visible(chat):
    _, turn = await chat.play(Attempts(Fault(529), Reply("Half a sen", cut=True), Reply("Whole.")))

    waiting = ["session.error", "session.thread_status_rescheduled", "session.status_rescheduled"]
    failure = [*request(), *waiting, *RUN]
    assert types(turn) == [*RUN, "user.message", *failure * 2, *request("agent.message"), *IDLE]
    error = of_type(turn, "session.error")[0].error
    assert (error.type, error.retry_status.type) == ("model_overloaded_error", "retrying")
    assert assistant_texts_in(await chat.still_works()) == ["Whole."]


@pytest.mark.parametrize(
    ("fault", "attempts", "kind"),
    [
        (Fault(500), 3, "model_request_failed_error"),
        (Fault(401), 1, "model_request_failed_error"),
        (Fault(429, headers={"retry-after": "18000"}), 1, "model_rate_limited_error"),
    ],
)
async def test_retries_are_bounded_and_the_session_stays_usable(chat, fault, attempts, kind):
    script, turn = await chat.play(fault)

    assert len(script.requests) == attempts
    assert types(turn)[-4:] == ["session.error", *IDLE]
    assert (turn[-4].error.type, turn[-4].error.retry_status.type) == (kind, "exhausted")
    assert turn[-1].stop_reason.type == "retries_exhausted"
    await chat.still_works()


async def test_a_model_that_is_not_set_up_says_how_to_add_it(new_chat):
    turn = await (await new_chat(model="claude-unheard-of")).turn("Hello.")

    assert "model_cards" in of_type(turn, "session.error")[0].error.message


async def test_a_refusal_is_the_stop_reason(chat):
    _, turn = await chat.play(Reply("No.", stop="refusal"))

    assert turn[-1].stop_reason.type == "refusal"


async def test_a_reply_cut_by_the_output_limit_is_never_a_plain_success(chat):
    _, turn = await chat.play(Reply("One, ", stop="length"), Reply("two."))
    assert texts(turn, "agent.message") == ["One, ", "two."]

    _, turn = await chat.play(Reply(thinking="Hm.", stop="length"))
    assert "output limit" in of_type(turn, "session.error")[0].error.message
    assert turn[-1].stop_reason.type == "retries_exhausted"
    await chat.still_works()


async def test_calls_that_cannot_run_are_denied_and_explained(chat):
    calls = [Call("teleport", {}), Call("write", '{"file_path": "a.txt", "content": "hel')]
    script, turn = await chat.play(Reply(calls=calls), bash("echo n=$(ls | wc -l)"), Reply("Oh."))

    denied = of_type(turn, "agent.tool_use")[:2]
    assert [(use.evaluated_permission, use.evaluation) for use in denied] == [("deny", None)] * 2
    unknown, _, listing = results_in(script.requests[-1])
    assert "no tool named 'teleport'" in unknown
    assert "n=0" in listing


async def test_only_the_first_stream_replays_a_send_that_nobody_watched(client, model):
    chat = await Chat.create(client, model)
    await chat.send(model.play(Reply("Quick.")).prompt)
    await chat.watch()
    assert texts(await chat.until(), "agent.message") == ["Quick."]

    await chat.close()
    await chat.send(model.play(Reply("Unseen.")).prompt)
    await chat.still_works()
    await chat.close()


async def test_initial_events_start_the_session(chat, client, model):
    session = await client.beta.sessions.create(
        agent=chat.session.agent.id,
        environment_id=chat.session.environment_id,
        initial_events=[message(model.play(Reply("Begun.")).prompt)],
    )

    assert session.status == "running"
    assert texts(await Chat(client, model, session).settled(), "agent.message") == ["Begun."]


async def test_the_primary_thread_has_the_sessions_events(chat, client):
    threads = client.beta.sessions.threads
    (primary,) = [thread async for thread in threads.list(chat.id)]
    async with await threads.events.stream(primary.id, session_id=chat.id) as stream:
        _, turn = await chat.play(Reply("Hi."))
        assert [await anext(stream) for _ in turn] == turn

    assert turn[1].session_thread_id == primary.id
    assert [e async for e in threads.events.list(primary.id, session_id=chat.id)] == turn
    assert (await threads.retrieve(primary.id, session_id=chat.id)).usage.output_tokens == 20
    with pytest.raises(anthropic.NotFoundError):
        await threads.retrieve("sthr_other", session_id=chat.id)
    with pytest.raises(anthropic.BadRequestError):
        await threads.archive(primary.id, session_id=chat.id)


async def test_event_lists_page_and_filter(chat):
    await chat.play(bash("true"), Reply("One."))
    await chat.play(Reply("Two."))
    everything = await chat.history()

    for limit in (1, 2, 3, 7):
        assert await chat.history(limit=limit) == everything
        assert await chat.history(limit=limit, order="desc") == everything[::-1]
    wanted = ["agent.message", "session.status_idle"]
    assert await chat.history(types=wanted, limit=1) == [e for e in everything if e.type in wanted]
    middle = of_type(everything, "agent.message")[0].processed_at
    later = [event for event in everything if event.processed_at > middle]
    assert await chat.history(created_at_gt=middle) == later
    assert await chat.history(created_at_lte=middle) == everything[: -len(later)]


async def test_a_running_session_cannot_be_archived_deleted_or_given_other_tools(chat, model):
    sessions = chat.client.beta.sessions
    await chat.send(model.play(Reply(gate=asyncio.Event())).prompt)

    assert (await sessions.retrieve(chat.id)).status == "running"
    for change in (sessions.archive, sessions.delete):
        with pytest.raises(anthropic.BadRequestError, match="running"):
            await change(chat.id)
    with pytest.raises(anthropic.BadRequestError, match="running"):
        await sessions.update(chat.id, agent={"tools": []})
    await sessions.update(chat.id, title="Renamed")
    assert (await chat.until("session.updated"))[-1].title == "Renamed"
    await chat.turn(INTERRUPT)


async def test_archiving_ends_streams_and_adds_no_event(chat):
    _, turn = await chat.play(Reply("Hi."))
    archived = await chat.client.beta.sessions.archive(chat.id)

    assert archived.status == "terminated"
    assert [event.type async for event in chat.stream] == ["session.status_terminated"]
    assert await chat.history() == turn
    with pytest.raises(anthropic.BadRequestError, match="archived"):
        await chat.send("More.")


async def test_deleting_ends_streams_and_removes_the_files(chat, server):
    await chat.play(bash(f"touch {chat.id}.txt"), Reply("Hi."))
    assert list(server.data_dir.rglob(f"{chat.id}.txt"))
    await chat.client.beta.sessions.delete(chat.id)

    assert [event.type async for event in chat.stream] == ["session.deleted"]
    with pytest.raises(anthropic.NotFoundError):
        await chat.history()

    async def gone():
        return not any(f"{chat.id}.txt" in files for _, _, files in os.walk(server.data_dir))

    await eventually(gone)
