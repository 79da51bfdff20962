"""Threads beside the other features of a session."""

import asyncio
import json

import pytest

from tests.outcomes.test_budgets import COSTLY, DONE, SELF, budgeted, change
from tests.support.chat import (
    ASK_FIRST,
    INTERRUPT,
    Chat,
    confirm,
    eventually,
    failure,
    texts,
)
from tests.support.grading import RUBRIC, Graded, define, results, verdict
from tests.support.model import Fault, Reply, bash, results_in, system_in
from tests.support.scripts import call, is_summary_request, play_in_order
from tests.teams.test_plans import PLAN, plan, statuses, step
from tests.teams.test_threads import WAIT, all_records, delegate, heard, once_heard
from tests.teams.test_together import check_turns_nest
from tests.vaults.support import variable


async def copy_of(chat, response):
    assert response.is_success, response.text
    session = await chat.client.beta.sessions.retrieve(response.json()["id"])
    return Chat(chat.client, chat.mock, session)


async def imported(chat, http):
    archive = await http.get(f"/v1/oma/sessions/{chat.id}/export")
    return await copy_of(chat, await http.post("/v1/oma/sessions/import", content=archive.content))


async def test_a_session_whose_child_waits_can_be_moved(new_chat, model, http):
    chat = await new_chat(multiagent=SELF, tools=[ASK_FIRST])
    child = model.play(bash("echo ran"), Reply("Ran."))
    _, turn = await chat.play(delegate(child, agent="tester"), once_heard("Ran."))
    moved = await imported(chat, http)
    await moved.send(confirm(*turn[-1].stop_reason.event_ids))

    assert texts(await moved.settled(), "agent.message")[-1] == "Done."


async def test_a_childs_approval_expires_while_another_works(new_chat, model):
    oma, gate = {"approvals": {"timeout_seconds": 0.05}}, asyncio.Event()
    chat = await new_chat(multiagent=SELF, tools=[ASK_FIRST], oma=oma)
    asker, slow = model.play(bash("true"), Reply("No.")), model.play(Reply("Late.", gate=gate))
    script = model.play(delegate(asker, slow, agent="tester"), once_heard("No.", "Late."))
    await chat.send(script.prompt)
    try:
        await asker.arrived(2, timeout=5)
    finally:
        gate.set()

    assert "before its deadline" in results_in(asker.requests[1])[0]
    assert texts(await chat.until(), "agent.message")[-1] == "Done."


async def test_the_time_of_children_counts_against_the_budget(new_chat, model, worker):
    team = {"type": "coordinator", "agents": [worker.id]}
    chat = await new_chat(multiagent=team, oma={"budget": {"seconds": 0.3}})
    child = model.play(*[bash(f"echo {n}", delay=0.1) for n in range(10)], Reply("Over."))
    _, turn = await chat.play(delegate(child), WAIT)

    assert "_oma.budget.seconds" in failure(turn)
    assert len(child.requests) <= 4
    await chat.still_works()


@pytest.mark.parametrize("whom", [{"agent": "tester"}, {"agent": "aide", "instructions": "Help."}])
async def test_copies_of_an_agent_follow_a_change_of_its_tools(client, new_chat, model, whom):
    members = {"type": "enabled", "predefined_agents": [{"type": "self"}]}
    chat = await new_chat(multiagent={"type": "multiagent_20261001", "subagents": members})
    child = model.play(Reply("First."), bash("echo ran"), Reply("Second."))
    await chat.play(delegate(child, **whom), once_heard("First."))
    await client.beta.sessions.update(chat.id, agent={"tools": [ASK_FIRST]})
    _, turn = await chat.play(call("send_to_agent", thread=whom["agent"], message="Again."), WAIT)

    assert turn[-1].stop_reason.type == "requires_action"


async def test_a_member_keeps_its_own_policy(new_chat, model, worker):
    team = {"type": "coordinator", "agents": [worker.id]}
    chat = await new_chat(multiagent=team, tools=[ASK_FIRST])
    child = model.play(bash("echo ran"), Reply("Ran."))
    await chat.play(delegate(child), once_heard("Ran."))
    assert results_in(child.requests[1]) == ["ran"]


async def test_a_childs_job_outlasts_the_turn(new_chat, model, http):
    chat = await new_chat(multiagent=SELF, oma={"tools": ["jobs"]})
    wait = "until [ -e /tmp/go ]; do sleep 0.02; done; sleep 0.2"
    job = call("start_job", command=f"{wait}; echo made >a; exec sleep 300")
    child = model.play(job, Reply("Started."), Reply("It ended."))
    await chat.play(delegate(child, agent="tester"), WAIT)
    await chat.play(bash("touch /tmp/go"), once_heard("It ended."))

    async def last_command():
        running = (await chat.oma("/processes"))["data"]
        return [each["pid"] for each in running if each["command"] == "sleep 300"]

    (pid,) = await eventually(last_command)
    fork = await copy_of(chat, await http.post(f"/v1/oma/sessions/{chat.id}/fork"))
    _, turn = await (await fork.watch()).play(bash("cat a"), DONE)
    await fork.close()
    assert texts(turn, "agent.tool_result")[0].endswith("made")

    await chat.watch()
    await http.post(f"/v1/oma/sessions/{chat.id}/processes/{pid}/kill", json={})
    assert texts(await chat.until(), "agent.thread_message_received") == ["It ended."]


@pytest.mark.parametrize("last", [DONE, Fault(400)])
async def test_no_turn_ends_above_a_child_that_its_job_has_just_woken(new_chat, model, http, last):
    """The job ends while the turn's files are being saved."""
    chat = await new_chat(multiagent=SELF, oma={"tools": ["jobs"]})
    job = call("start_job", command="until [ -e /tmp/go ]; do sleep 0.01; done; sleep 0.03")
    child = model.play(job, Reply("Started."), Reply("It ended.", delay=0.5))
    await chat.play(delegate(child, agent="tester"), WAIT)
    await chat.play(bash("head -c 40M /dev/urandom >big; touch /tmp/go"), last)
    await eventually(lambda: chat.records("job_ended"))
    await chat.settled()

    check_turns_nest(await all_records(http, chat))


async def test_a_plan_that_is_loaded_only_to_be_interrupted(new_chat, model, http):
    chat = await new_chat(oma=PLAN, tools=[ASK_FIRST])
    await chat.play(plan(step("a", model.play(bash("true")))))
    moved = await imported(chat, http)
    await moved.send(INTERRUPT)
    await moved.settled()

    assert await statuses(moved) == {"a": "failed"}


async def test_erasing_reaches_threads_and_outcomes(client, new_chat, model, http):
    secret = "hunter2-hunter2"
    worker = await client.beta.agents.create(name="worker", model="mock", system=f"Use {secret}.")
    chat = await new_chat(multiagent={"type": "coordinator", "agents": [worker.id]})
    child = model.play(Reply(f"It is {secret}."))
    graders = verdict("needs_revision", f"Hide {secret}."), verdict("satisfied")
    play = Graded(model, [delegate(child), WAIT], *graders)
    await chat.turn(define(play.prompt, f"- Has {secret}"))
    erased = await http.post(f"/v1/oma/sessions/{chat.id}/erase", json={"secret": secret})
    assert erased.is_success, erased.text

    session = await client.beta.sessions.retrieve(chat.id)
    kept = json.dumps([await all_records(http, chat), session.to_dict(mode="json")])
    assert secret not in kept
    assert results(await chat.history()) == [(0, "needs_revision"), (1, "satisfied")]
    await (await imported(chat, http)).still_works()


async def test_mail_holds_no_secret(client, model, http, worker):
    vault, secret = await client.beta.vaults.create(display_name="keys"), "hunter2-hunter2"
    await client.beta.vaults.credentials.create(vault.id, auth=variable("KEY", secret))
    chat = await Chat.create(client, model, multiagent={"type": "multiagent_20261001"})
    session = await client.beta.sessions.create(
        agent=chat.session.agent.id,
        environment_id=chat.session.environment_id,
        vault_ids=[vault.id],
    )
    chat = await Chat(client, model, session).watch()
    tell = call("send_to_agent", thread="parent", message=secret)
    child = model.play(bash(f"echo {secret}"), tell, Reply(f"Over with {secret}."))
    child.prompt += f" Use {secret}."
    script, _ = await chat.play(delegate(child, agent="aide", instructions=secret), WAIT)
    await chat.close()

    assert "Over with [masked]." in heard(script.requests[-1])
    assert secret not in json.dumps([await all_records(http, chat), child.requests])


async def test_a_parent_is_compacted_while_it_waits(new_chat, new_model, model):
    chat = await new_chat(multiagent=SELF, model=await new_model(context_window=16_000))
    gates = [asyncio.Event() for _ in range(5)]

    def child(report):  # a request for a summary quotes its task
        return model.play(
            lambda asked: script.answer(0, asked) if is_summary_request(asked) else report
        )

    children = [child(Reply(f"Part {n}. " + "word " * 2500, gate=g)) for n, g in enumerate(gates)]
    script = play_in_order(model, delegate(*children, agent="tester"), WAIT)
    await chat.send(script.prompt)
    for number, gate in enumerate(gates):
        await chat.until("session.thread_status_idle")
        gate.set()
        await chat.until("agent.thread_message_received")
        await chat.until("agent.message")
        assert f"Part {number}." in heard(script.steps[-1])
        assert script.prompt in heard(script.steps[-1])

    assert (await chat.until())[-1].stop_reason.type == "end_turn"
    assert script.summaries


async def test_a_plan_under_an_outcome_pauses_and_is_revised(new_chat, model):
    chat = await budgeted(await new_chat(oma=PLAN), 10)

    def work(request):
        text = heard(request)
        if system_in(request).startswith("You grade"):
            return verdict("satisfied" if "Mended." in text else "needs_revision", "Mend it.")
        if "Your step is" in text:
            assert RUBRIC in text
            return Reply("Did it.", **COSTLY if "Your step is a" in text else {})
        if "Did it." not in text:
            return call("make_plan", goal="G", steps=[task("a"), task("b", "a")])
        if "Mend it." not in text:
            return Reply("First.")
        if text.count("Did it.") == 2:
            return call("make_plan", goal="G", steps=[task("c", "b")])
        return Reply("Mended.")

    def task(id, *after):
        return {"id": id, "step": "Work.", "after": after}

    model.unscripted = work
    assert (await chat.turn(define("Do it.")))[-1].stop_reason.type == "budget_reached"
    assert await statuses(chat) == {"a": "completed", "b": "in_progress"}
    await change(chat, 100)
    turn = await chat.until()

    assert results(turn) == [(0, "needs_revision"), (1, "satisfied")]
    assert await statuses(chat) == {"b": "completed", "c": "completed"}


async def test_after_an_idle_event_the_session_reads_as_idle(client, model):
    """However it came to rest, and whichever thread was the last."""

    async def rests(chat, reason):
        assert (await chat.until())[-1].stop_reason.type == reason
        assert (await client.beta.sessions.retrieve(chat.id)).status == "idle"

    async def one_session():
        chat = await Chat.create(client, model, multiagent=SELF, tools=[ASK_FIRST])
        await (await budgeted(chat, 10)).watch()
        asking = model.play(bash("true"), Reply("Over.", **COSTLY))
        quick = model.play(Reply("Over."))
        held = verdict("satisfied", gate=asyncio.Event())
        play = Graded(model, [delegate(asking, quick, agent="tester"), WAIT], held)
        await chat.send(define(play.prompt))
        await rests(chat, "requires_action")
        await chat.send(confirm(f"sevt_{(await chat.oma())['waiting_on'][0]}"))
        await rests(chat, "budget_reached")
        await change(chat, 100)
        await chat.until("span.outcome_evaluation_ongoing")
        await chat.send(INTERRUPT)
        await rests(chat, "end_turn")
        await chat.close()

    await asyncio.gather(*(one_session() for _ in range(8)))
