"""Subagents, through the official SDK."""

import asyncio
import json
import random

import openai
import pytest

from tests.api.openai.talk import CANCEL, CLOSE, OPEN, Talk, connect, message, name, named, outline
from tests.api.openai.talk import result as answer
from tests.openai_teams.support import DONE, TEAM, WAIT, every, spawn, to_child
from tests.support.chat import TOOLSET, eventually
from tests.support.model import Call, Reply, tools_in
from tests.support.scripts import call


@pytest.fixture
async def team(new_talk):
    return await new_talk(multi_agent=TEAM)


def subagents_of(talk, **options):
    return every(talk.sessions.subagents.list(talk.id, order="asc", **options))


async def parked(server, talk):
    async def check():
        async with server.http() as http:
            main, *_ = (await http.get(f"/v1/oma/sessions/{talk.id}/threads")).json()["data"]
        return main["status"] == "delegating"

    await eventually(check)


async def test_a_subagent_is_created_awaited_and_heard(team, model, server):
    child = model.play(Reply("Found it.", gate=(gate := asyncio.Event())))
    script = await team.begin(spawn(child), WAIT, DONE)
    events = await team.until("added wait_for_subagents_call")
    await parked(server, team)
    gate.set()
    events += await team.until()

    steps = [one for one in outline(events) if not one.startswith(("turn.con", "turn.out"))]
    assert steps == [
        *OPEN,
        *("added create_subagent_call", "subagent.created", "done create_subagent_call completed"),
        *("added wait_for_subagents_call", "done wait_for_subagents_call completed"),
        *("added agent_message", "added assistant", "done assistant final_answer"),
        *CLOSE,
    ]
    assert len(script.requests) == 3
    assert "lookup" in tools_in(script.requests[0])
    assert "lookup" not in tools_in(child.requests[0])

    root, (subagent,) = events[-1].session.agent, await subagents_of(team)
    assert root.multi_agent.to_dict() == TEAM | {"max_concurrent_subagents": 6}
    created = named(events, "subagent.created")[0].subagent
    assert created.model_dump(exclude={"usage"}) == subagent.model_dump(exclude={"usage"})
    assert (subagent.parent_agent_id, subagent.instructions[0].text) == (root.id, child.prompt)
    _, create, wait, heard, _ = (await team.items())[2:]
    assert [create, wait] == [event.item for event in named(events, "done")[:2]]
    assert (create.agent_id, create.content[0].text) == (root.id, child.prompt)
    assert (wait.sender_agent_id, wait.recipient_agent_ids) == (root.id, [subagent.id])
    assert (heard.sender_agent_id, heard.recipient_agent_id) == (subagent.id, root.id)
    assert heard.content[0].text == "Found it."

    api, where = team.sessions.subagents, {"session_id": team.id}
    assert await api.retrieve(subagent.id, **where) == subagent
    (turn,) = await every(api.turns.list(subagent.id, **where))
    assert (turn.subagent_id, turn.agent_id, turn.status) == (subagent.id, root.id, "completed")
    assert await api.turns.retrieve(turn.id, subagent_id=subagent.id, **where) == turn
    assert await team.sessions.turns.retrieve(turn.id, **where) == turn
    own = await every(api.items.list(subagent.id, order="asc", limit=1, **where))
    assert [(one.type, one.content[0].text) for one in own] == [
        ("agent_message", child.prompt),
        ("message", "Found it."),
    ]
    in_turn = api.turns.items.list(turn.id, subagent_id=subagent.id, **where)
    assert await every(in_turn) == own[::-1]
    first, second = await team.turns()
    assert (subagent.usage.output_tokens, second.usage.output_tokens) == (20, 80)
    assert events[-1].session.usage.output_tokens == 100
    with pytest.raises(openai.NotFoundError):
        await api.turns.retrieve(first.id, subagent_id=subagent.id, **where)
    with pytest.raises(openai.NotFoundError):
        await api.items.list(first.id, **where)


async def test_what_is_said_before_a_report_is_not_the_answer(team, model, server):
    child = model.play(Reply("Found it.", gate=(gate := asyncio.Event())))
    script = model.play(spawn(child), Reply("Waiting."), DONE)
    async with team.sessions.stream(team.id, input=script.prompt) as stream:
        await parked(server, team)
        gate.set()
        assert (await stream.get_final_result()).output_text == "Done."


async def test_a_closed_subagent_resumes_with_its_memory_after_a_restart(own_server, model):
    server = await own_server()
    child, again = model.play(Reply("The code is 7.")), model.play(Reply("Still 7."))
    async with connect(server) as client:
        team = await Talk.create(client.beta.agents.sessions, model, multi_agent=TEAM)
        await team.begin(spawn(child), WAIT, to_child("stop_agent", close=True), DONE)
        (closed,) = named(await team.until(), "subagent.closed")
        assert await subagents_of(team) == [closed.subagent]
        assert closed.subagent.status == "closed"
        await team.close()
    await server.crash_and_restart()
    async with connect(server) as client:
        team = await Talk(client.beta.agents.sessions, model, team.id).watch()
        resume, send = to_child("resume_agent"), to_child("send_to_agent", message=again.prompt)
        await team.begin(resume, send, WAIT, to_child("stop_agent"), DONE)
        events = await team.until()
        calls = [one.item for one in named(events, "done")][:-1]
        assert [one.type.partition("_")[0] for one in calls] == [
            *("resume", "send", "wait", "interrupt")
        ]
        assert {one.status for one in calls} == {"completed"}
        assert "The code is 7." in json.dumps(again.requests[0])
        (active,), (subagent,) = named(events, "subagent"), await subagents_of(team)
        assert (name(active), active.subagent.opened_at) == ("subagent.active", subagent.opened_at)
        assert (subagent.status, subagent.closed_at) == ("active", None)
        assert {calls[n].recipient_agent_id for n in (0, 1, 3)} == {subagent.id}

        await team.begin(to_child("stop_agent", close=True), DONE)
        await team.until()
        for order in ("asc", "desc"):
            (subagent,) = await every(team.sessions.subagents.list(team.id, order=order))
            assert (subagent.status, subagent.usage.output_tokens) == ("closed", 40)
        turns = team.sessions.subagents.turns.list(subagent.id, session_id=team.id)
        assert len(await every(turns)) == 2
        await team.close()


async def test_subagents_nest_and_keep_to_their_limit(new_talk, model):
    limit = TEAM | {"max_concurrent_subagents": 2}
    team = await new_talk(multi_agent=limit, _oma={"threads": {"depth": 2}})
    leaf = model.play(Reply("Leaf.", gate=(gate := asyncio.Event())))
    middle = model.play(spawn(leaf, leaf), WAIT, Reply("Middle."))
    await team.begin(spawn(middle), WAIT, DONE)
    await middle.arrived(2)
    gate.set()
    await team.until()

    upper, lower = await subagents_of(team, limit=1)
    assert await every(team.sessions.subagents.list(team.id, limit=1)) == [lower, upper]
    assert lower.parent_agent_id == upper.id
    items = await every(team.sessions.subagents.items.list(upper.id, session_id=team.id))
    creations = [one for one in items if one.type == "create_subagent_call"]
    assert [(one.agent_id, one.status) for one in creations] == [
        (upper.id, "failed"),
        (upper.id, "completed"),
    ]
    with pytest.raises(openai.BadRequestError, match="max_concurrent_subagents"):
        await new_talk(multi_agent=TEAM | {"max_concurrent_subagents": 0})


async def test_a_message_or_a_cancel_ends_a_wait(team, model, server):
    child = model.play(Reply("Never.", gate=asyncio.Event()))
    await team.begin(spawn(child), WAIT)
    await parked(server, team)
    await team.begin(WAIT)
    events = await team.until("done wait_for_subagents_call completed")
    await team.until("added wait_for_subagents_call")
    await team.send(CANCEL)
    assert outline(await team.until()) == [
        *("done wait_for_subagents_call incomplete", "turn.cancelled", "idle")
    ]
    subagent = named(events, "subagent.created")[0].subagent
    (turn,) = await every(team.sessions.subagents.turns.list(subagent.id, session_id=team.id))
    assert turn.status == "cancelled"


async def test_a_wait_outlasts_a_child_that_needs_a_person_and_a_restart(own_server, model):
    """An agent from the other API, whose children keep their functions."""
    server = await own_server()
    lookup = {"type": "custom", "name": "lookup", "description": "Looks."}
    async with server.anthropic() as other:
        agent = await other.beta.agents.create(
            name="self",
            model="mock",
            tools=[TOOLSET, lookup | {"input_schema": {"type": "object"}}],
            multiagent={"type": "coordinator", "agents": [{"type": "self"}]},
        )
    script = model.play(spawn(model.play(call("lookup"), Reply("Found it."))), WAIT, DONE)
    async with connect(server) as client:
        api = client.beta.agents.sessions
        made = await api.create(
            agent_id=agent.id, environment={"type": "none"}, input=script.prompt
        )
        (action,) = (await Talk(api, model, made.id).reaches("requires_action")).required_actions
    await server.crash_and_restart()
    async with connect(server) as client:
        team = Talk(client.beta.agents.sessions, model, made.id)
        await team.send(answer(action))
        await team.reaches("idle")
        assert [one.type for one in await team.items()][2:] == [
            *("wait_for_subagents_call", "agent_message", "message")
        ]
    assert len(script.requests) == 3


@pytest.mark.parametrize("seed", range(4))
async def test_no_mix_of_team_calls_jams(new_talk, model, seed):
    chance = random.Random(seed)
    team = await new_talk(multi_agent=TEAM | {"max_concurrent_subagents": 2})
    child = model.play(lambda _: Reply("Helped.", delay=chance.random() / 50))
    moves = [
        lambda _: spawn(child),
        lambda _: WAIT,
        lambda _: Reply(calls=[Call("wait_for_agents", {"threads": [7, "nobody"]})]),
        to_child("send_to_agent", message="More."),
        to_child("stop_agent"),
        *[to_child("stop_agent", close=True), to_child("resume_agent")] * 2,
    ]

    def several(request):
        picked = [move(request) for move in chance.choices(moves, k=chance.randint(1, 3))]
        return Reply(calls=[one for reply in picked for one in reply.calls])

    await team.begin(spawn(child), *[several] * 12, DONE)
    await asyncio.sleep(chance.random() / 10)
    await team.send(chance.choice([message("Go on."), CANCEL]))
    await team.reaches("idle")
    await team.begin(DONE)
    await eventually(lambda: _ends_well(team))
    assert "in_progress" not in {getattr(one, "status", "") for one in await team.items()}
    listed = await subagents_of(team)
    assert listed[::-1] == await every(team.sessions.subagents.list(team.id))
    assert sum(one.status == "active" for one in listed) <= 2


async def _ends_well(team):
    turns = await team.turns()
    return len(turns) >= 3 and turns[-1].status == "completed"


async def test_the_other_api_waits_and_resumes_too_but_not_what_a_person_closed(new_chat, model):
    chat = await new_chat(
        name="self", multiagent={"type": "coordinator", "agents": [{"type": "self"}]}
    )
    close, resume = to_child("stop_agent", close=True), to_child("resume_agent")
    _, turn = await chat.play(spawn(model.play(Reply("Found it."))), WAIT, close, resume, DONE)
    assert not [event for event in turn if "tool" in event.type]
    threads = chat.client.beta.sessions.threads
    _, child = await every(threads.list(chat.id))
    assert (child.status, child.archived_at) == ("idle", None)
    await threads.archive(child.id, session_id=chat.id)
    script, _ = await chat.play(resume, DONE)
    assert "closed this thread for good" in json.dumps(script.requests[-1])


async def test_a_resumed_subagent_lacks_a_tool_that_was_taken_away(new_talk, model):
    team = await new_talk(multi_agent=TEAM, tools=[{"type": "web_search"}])
    child, again = model.play(Reply("Found it.")), model.play(Reply("Again."))
    await team.begin(spawn(child), WAIT, to_child("stop_agent", close=True), DONE)
    await team.until()
    await team.sessions.update(team.id, agent={"tools": []})
    send = to_child("send_to_agent", message=again.prompt)
    await team.begin(to_child("resume_agent"), send, WAIT, DONE)
    await team.until()
    assert ["web_search" in tools_in(one.requests[0]) for one in (child, again)] == [True, False]
