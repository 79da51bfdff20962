"""Typed answers, subagents, outcomes, async functions and budgets in one turn."""

import asyncio
import base64
import json

import openai
import pytest
from pydantic import BaseModel

from tests.api.openai.talk import CANCEL, LOOKUP, NONE, message, name, named, outline, result
from tests.openai_environments.support import HOSTED, inline
from tests.openai_teams.support import DONE, TEAM, WAIT, every, set_outcome, spawn
from tests.support.chat import eventually
from tests.support.grading import Graded, verdict
from tests.support.model import Call, Fault, Reply, bash

SLOW = LOOKUP | {"name": "slow", "async": True}
START = Reply("Starting.", calls=[Call("slow", {"q": "census"})], thinking="Hm.")
PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


class Count(BaseModel):
    n: int


def count(n, **reply):
    return Reply(json.dumps({"n": n}), **reply)


async def assert_listed(sessions, session_id, events):
    """The lists have each item as the stream left it, and the turn's trace can be read."""
    streamed = {one.item.id: one.item.to_dict() for one in named(events, ("added", "done"))}
    listed = await every(sessions.items.list(session_id, order="asc", limit=3))
    assert [one.to_dict() for one in listed] == [*streamed.values()]
    assert "in_progress" not in {one.get("status") for one in streamed.values()}
    ended = [one.turn for one in named(events, ("turn.completed", "turn.failed", "turn.cancelled"))]
    assert await every(sessions.turns.list(session_id, order="asc")) == ended
    assert [one.id for one in await every(sessions.traces.list(session_id, order="asc"))] == [
        one.id for one in ended
    ]
    assert await sessions.retrieve(session_id) == events[-1].session


@pytest.fixture
def typed(agents):
    async def answer(prompt, agent=None, **fields):
        stream = await agents.sessions.create(
            agent={"model": "mock"} | (agent or {}),
            input=prompt,
            stream=True,
            output_type=Count,
            **{"environment": NONE} | fields,
        )
        async with stream, asyncio.timeout(30):
            events = [one async for one in stream.with_result_collection()]
            final = await stream.get_final_result()
        await assert_listed(agents.sessions, final.session_id, events)
        return final

    return answer


async def test_a_typed_answer_is_the_one_after_the_subagents(typed, model):
    child = model.play(Reply("Two, in prose.", delay=0.2))
    script = model.play(spawn(child), count(1), count(2))
    assert (await typed(script.prompt, {"multi_agent": TEAM})).output_parsed.n == 2


@pytest.mark.parametrize("last", ["satisfied", "needs_revision"])
async def test_a_typed_answer_is_the_revised_one(typed, model, last):
    answers = [Reply("One."), count(1), Reply("Two."), count(2)]
    work = Graded(model, answers, verdict("needs_revision"), verdict(last))
    assert (await typed(work.prompt, events=[set_outcome(most=2)])).output_parsed.n == 2


async def test_a_typed_answer_follows_commands_and_async_results(typed, model, agents):
    async def slow(arguments):
        await script.arrived(3)
        await asyncio.sleep(0.1)
        return "2"

    script = model.play(START, bash("echo 2 >outputs/n; echo made"), count(1), count(2))
    final = await typed(
        script.prompt, {"tools": [SLOW]}, environment=HOSTED, tool_handlers={"slow": slow}
    )
    assert final.output_parsed.n == 2
    made = await agents.sessions.artifacts.for_result(final).content("/workspace/outputs/n")
    assert made.text == "2\n"


async def test_an_outcome_waits_for_async_results(begin, model, agents):
    work = Graded(model, [START, Reply("Waiting."), DONE], verdict("satisfied"))
    first = {"input": work.prompt, "events": [set_outcome()]}
    talk = await begin(tools=[SLOW], session=first)
    events = await talk.until("requires_action")
    assert not work.grading
    await talk.send(result(*events[-1].session.required_actions))
    events += await talk.until()
    assert len(work.grading) == 1
    await assert_listed(agents.sessions, talk.id, events)


@pytest.mark.parametrize("step", ["list_agents", None])
async def test_the_budget_ends_a_turn_with_an_async_call(begin, agents, step):
    costly = Reply("Hm.", calls=[Call(step, {})] if step else [], prompt_tokens=100_000)
    limit = {"spend_control": {"limit": 20}}
    talk = await begin(START, costly, DONE, tools=[SLOW], multi_agent=TEAM, session=limit)
    events = await talk.until("added function_call")
    call = events[-1].item
    if step is None:
        events += await talk.until("requires_action")
        await talk.send(result(call))
    events += await talk.until("budget_reached")
    assert outline(events)[-2:] == ["turn.failed", "budget_reached"]
    await assert_listed(agents.sessions, talk.id, events)

    await agents.sessions.update(talk.id, spend_control=None)
    await talk.until()
    await talk.begin(DONE)
    assert outline(await talk.until())[-2:] == ["turn.completed", "idle"]


async def test_a_cancel_ends_async_calls_and_subagents(begin, agents, model):
    child = model.play(Reply("Never.", gate=(gate := asyncio.Event())))
    talk = await begin(START, spawn(child), WAIT, tools=[SLOW], multi_agent=TEAM)
    events = await talk.until("added wait_for_subagents_call")
    await child.arrived()
    await talk.send(CANCEL)
    events += await talk.until()
    gate.set()
    assert outline(events)[-2:] == ["turn.cancelled", "idle"]
    await assert_listed(agents.sessions, talk.id, events)
    with pytest.raises(openai.ConflictError):
        await talk.send(result(named(events, "added function_call")[0].item))


async def test_an_async_result_reaches_an_agent_that_has_a_subagent_at_work(begin, agents, model):
    child = model.play(Reply("Found.", gate=(gate := asyncio.Event())))
    talk = await begin(START, spawn(child), Reply("Waiting."), DONE, tools=[SLOW], multi_agent=TEAM)
    events = await talk.until("added function_call")
    await talk.script.arrived(3)
    await asyncio.sleep(0.1)
    await talk.send(result(events[-1].item))
    await talk.script.arrived(4)
    gate.set()
    events += await talk.until()
    assert len(named(events, "done assistant final_answer")) == 1
    await assert_listed(agents.sessions, talk.id, events)


async def test_a_function_is_required_while_a_subagent_works(begin, agents, model):
    child = model.play(Reply("Found.", gate=(gate := asyncio.Event())))
    ask = Reply(calls=[Call("lookup", {})])
    talk = await begin(spawn(child), ask, DONE, tools=[LOOKUP], multi_agent=TEAM)
    events = await talk.until("added function_call")
    call = events[-1].item
    gate.set()
    events += await talk.until("requires_action")
    assert [one.call_id for one in events[-1].session.required_actions] == [call.call_id]
    await talk.send(result(call))
    events += await talk.until()
    await assert_listed(agents.sessions, talk.id, events)


async def test_a_cancel_and_a_message_in_one_batch_are_two_turns(begin, agents, model):
    talk = await begin(START, Reply("Waiting."), tools=[SLOW])
    events = await talk.until("requires_action")
    await talk.send(CANCEL, message(model.play(DONE).prompt))
    events += await talk.until("turn.completed") + await talk.until()
    story = [name(one) for one in named(events, ("turn.cr", "turn.ca", "turn.com", "idle"))]
    assert story == [
        "turn.created",
        "turn.cancelled",
        "idle",
        "turn.created",
        "turn.completed",
        "idle",
    ]
    await assert_listed(agents.sessions, talk.id, events)


async def test_a_failed_turn_ends_async_calls_and_subagents(begin, agents, model):
    child = model.play(Reply("Never.", gate=(gate := asyncio.Event())))
    talk = await begin(START, spawn(child), Fault(400), tools=[SLOW], multi_agent=TEAM)
    async with asyncio.timeout(15):
        events = await talk.until()
    gate.set()
    assert outline(events)[-3:] == ["turn.failed", "error", "idle"]
    await assert_listed(agents.sessions, talk.id, events)


async def test_files_and_images_in_a_message_reach_the_model(begin, agents, model):
    image = await agents._client.files.create(
        file=("a.gif", base64.b64decode(PIXEL)), purpose="user_data"
    )
    pdf, script = base64.b64encode(b"%PDF-1.4\n%%EOF\n").decode(), model.play(DONE)
    parts = [
        {"type": "input_text", "text": script.prompt},
        {"type": "input_image", "file_id": image.id},
        {"type": "input_file", "file_data": f"data:application/pdf;base64,{pdf}"},
        {"type": "input_file", "file_url": "https://files.example/a.pdf"},
    ]
    talk = await begin(session={"input": [{"role": "user", "content": parts}]})
    assert outline(await talk.until())[-2] == "turn.completed"
    sent = script.requests[0]["messages"][0]["content"]
    sources = [one["source"] for one in sent if "source" in one]
    assert [one.get("data") or one["url"] for one in sources] == [PIXEL, pdf, parts[3]["file_url"]]


async def test_the_first_turns_items_begin_with_the_history_that_has_its_id(begin, agents, model):
    past = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    asked = {"role": "user", "content": model.play(DONE, DONE).prompt}
    talk = await begin(session={"input": [*past, asked]})
    await talk.until()
    (turn,), items = await talk.turns(), await talk.items()
    pages = agents.sessions.turns.items.list(turn.id, session_id=talk.id, order="asc", limit=1)
    assert [one.turn_id for one in items] == [turn.id] * 4
    assert await every(pages) == items


async def test_new_vaults_cannot_leave_a_servers_credential_in_doubt(agents, model):
    url = f"{model.url}/mcp"  # no turn runs, so it is not called
    vault, auth = await agents.vaults.create(), {"type": "static_bearer", "mcp_server_url": url}
    for label in "ab":
        await agents.vaults.credentials.create(vault.id, name=label, auth=auth | {"token": "t" * 9})
    tool = {"type": "mcp", "server_label": "s", "transport": {"type": "http", "server_url": url}}
    made = await agents.sessions.create(
        agent={"model": "mock", "tools": [tool]}, environment=HOSTED
    )
    with pytest.raises(openai.ConflictError, match="credential_id"):
        await agents.sessions.update(made.id, vault_ids=[vault.id])


@pytest.mark.parametrize("tool", ["plan", "terminate"])
async def test_an_answer_that_was_sent_back_is_not_part_of_the_result(agents, model, tool):
    steps = [{"step": "Count", "status": "pending"}]
    work = Reply(calls=[Call("plan", {"steps": steps})]) if tool == "plan" else bash("true")
    async with await agents.sessions.create(
        agent={"model": "mock", "_oma": {"tools": [tool]}},
        environment=HOSTED,
        input=(script := model.play(work, Reply("Too early."), DONE)).prompt,
        stream=True,
    ) as stream:
        assert (await stream.get_final_result()).output_text == "Done."
    assert len(script.requests) == 3


async def test_a_jobs_end_demotes_the_reply_before_it(begin, agents, http):
    job = Reply(calls=[Call("start_job", {"command": "until [ -e go ]; do sleep 0.05; done"})])
    early = Reply("Too early.", gate=asyncio.Event())
    talk = await begin(job, early, DONE, _oma={"tools": ["jobs"]}, session={"environment": HOSTED})
    await talk.script.arrived(2)
    environment = (await talk.sessions.retrieve(talk.id)).environment
    await agents.environments.files.create(environment.id, **inline("/workspace/go"))

    async def is_queued():
        return (await http.get(f"/v1/oma/sessions/{talk.id}/events")).json()["queued"]

    await eventually(is_queued)
    early.gate.set()
    events = await talk.until()
    assert [one.item.phase for one in named(events, "done assistant")] == [
        "commentary",
        "final_answer",
    ]


async def test_a_rewind_ends_a_waiting_turn_and_its_calls_on_an_open_stream(begin, http):
    talk = await begin(ask := Reply(calls=[Call("lookup", {})]), tools=[LOOKUP])
    await talk.until("requires_action")
    (await http.post(f"/v1/oma/sessions/{talk.id}/rewind")).raise_for_status()
    assert outline(await talk.until()) == ["turn.cancelled", "idle"]
    await talk.begin(ask, DONE)
    events = await talk.until("requires_action")
    (action,) = events[-1].session.required_actions
    assert action.turn_id == events[0].turn_id


async def test_a_message_with_an_unknown_file_is_refused(begin):
    asked = [{"role": "user", "content": [{"type": "input_image", "file_id": "file_none"}]}]
    with pytest.raises(openai.NotFoundError, match="file_none"):
        await begin(session={"input": asked})
    talk = await begin(DONE)
    with pytest.raises(openai.NotFoundError, match="file_none"):
        await talk.send(message("") | {"input": asked})
