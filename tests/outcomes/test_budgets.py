"""A session's budget, through the official SDK."""

import asyncio

import anthropic
import pytest

from tests.support.chat import (
    IDLE,
    INTERRUPT,
    RUN,
    custom_result,
    custom_tool,
    eventually,
    of_type,
    request,
    texts,
    types,
)
from tests.support.grading import END, Graded, define, results, verdict
from tests.support.model import Call, Reply, bash
from tests.support.scripts import call

COSTLY = {"prompt_tokens": 100_000, "output_tokens": 0}  # 30 cents
DONE = Reply("Done.")
SELF = {"type": "coordinator", "agents": [{"type": "self"}]}


def limit(cents):
    return {"type": "limit", "max_list_cost": {"amount": str(cents), "currency": "USD"}}


async def budgeted(chat, cents):
    """Moves a chat to a new session of its agent."""
    chat.session = await chat.client.beta.sessions.create(
        agent=chat.session.agent.id, environment_id=chat.session.environment_id, budget=limit(cents)
    )
    chat.id = chat.session.id
    return await chat.watch() if chat.stream else chat


async def change(chat, cents):
    return await chat.client.beta.sessions.update(chat.id, budget=cents and limit(cents))


async def refusal(attempt):
    with pytest.raises(anthropic.BadRequestError) as caught:
        await attempt
    return caught.value.body["error"]["details"].get("error_code")


async def test_work_pauses_at_the_budget_and_goes_on_when_it_is_raised_or_removed(chat, model):
    await budgeted(chat, 30)
    script, turn = await chat.play(bash("echo 1", **COSTLY), bash("echo 2", **COSTLY), DONE)

    assert chat.session.budget.to_dict() == turn[-2].budget.to_dict() == limit(30)
    assert types(turn)[-4:] == ["agent.tool_result", *IDLE]
    assert turn[-3].stop_reason.type == turn[-1].stop_reason.type == "budget_reached"
    assert (turn[-2].usage.list_cost.amount, len(script.requests)) == ("30", 1)
    assert await refusal(chat.send("More.")) == "budget_reached"
    assert await refusal(chat.send(define("More."))) == "budget_reached"
    assert await chat.send(INTERRUPT) == []
    assert await refusal(change(chat, 30)) == "budget_not_raised"

    assert (await change(chat, 57)).status == "running"
    turn = await chat.until()
    step = [*request("agent.tool_use"), "agent.tool_result"]
    assert types(turn) == ["session.updated", *RUN, *step, *IDLE]
    assert (turn[0].budget.to_dict(), turn[-1].stop_reason.type) == (limit(57), "budget_reached")

    assert (await change(chat, None)).budget is None
    turn = await chat.until()
    assert turn[0].to_dict()["budget"] is turn[-2].budget is None
    assert (texts(turn, "agent.message"), turn[-1].stop_reason.type) == (["Done."], "end_turn")
    assert await refusal(change(chat, 500)) == "budget_create_only"


async def test_a_turn_that_ends_over_the_budget_takes_no_other(chat):
    await budgeted(chat, 10)
    _, turn = await chat.play(Reply("Done.", **COSTLY))

    assert turn[-1].stop_reason.type == "end_turn"
    assert await refusal(chat.send("More.")) == "budget_reached"
    assert (await change(chat, 100)).status == "idle"
    await chat.still_works()


async def test_a_budget_can_be_lowered_while_work_runs(chat, model):
    await budgeted(chat, 1000)
    script = model.play(bash("true", gate=(gate := asyncio.Event()), **COSTLY), DONE)
    await chat.send(script.prompt)
    await script.arrived()
    await change(chat, 5)
    await chat.until("session.updated")
    gate.set()

    assert (await chat.until())[-1].stop_reason.type == "budget_reached"


async def test_answers_are_taken_at_the_budget(new_chat):
    chat = await budgeted(await new_chat(tools=[custom_tool("lookup")]), 10)
    script, turn = await chat.play(Reply(calls=[Call("lookup", {})], **COSTLY), DONE)
    turn = await chat.turn(custom_result(*turn[-1].stop_reason.event_ids, "forty-two"))

    assert turn[-1].stop_reason.type == "budget_reached"
    await change(chat, 100)
    await chat.until()
    assert "forty-two" in str(script.requests[1])


async def test_all_threads_share_it(new_chat, model):
    chat = await budgeted(await new_chat(multiagent=SELF), 50)
    gate = asyncio.Event()
    children = [model.play(bash("true", gate=gate, **COSTLY), Reply("Helped.")) for _ in "ab"]
    calls = [Call("send_to_agent", {"agent": "tester", "message": c.prompt}) for c in children]
    await chat.send(model.play(Reply(calls=calls), DONE).prompt)
    await chat.until("session.thread_status_idle")
    await asyncio.gather(*(child.arrived() for child in children))
    gate.set()

    assert (await chat.until())[-1].stop_reason.type == "budget_reached"
    await change(chat, 200)
    turn = await chat.until()
    assert turn[-1].stop_reason.type == "end_turn"
    assert texts(await chat.history(), "agent.thread_message_received") == ["Helped."] * 2


async def test_an_advisor_pauses_with_the_agent_that_waits_for_it(new_chat, model):
    team = {"type": "coordinator", "agents": [{"type": "advisor", "model": "mock"}]}
    chat = await budgeted(await new_chat(multiagent=team), 10)
    advice = model.play(Reply("Look first."))
    asking = Reply(calls=[Call("advisor", {"question": advice.prompt})], **COSTLY)
    script, turn = await chat.play(asking, DONE)

    assert (turn[-1].stop_reason.type, advice.requests) == ("budget_reached", [])
    await change(chat, 100)
    assert (await chat.until())[-1].stop_reason.type == "end_turn"
    assert "Look first." in str(script.requests[-1])


async def test_a_grader_pauses_too_and_a_message_waits_for_it(chat, model):
    await budgeted(chat, 10)
    look = Reply(calls=call("glob", pattern="*").calls, gate=(gate := asyncio.Event()), **COSTLY)
    play = Graded(model, [DONE, Reply("Noted.")], [look, verdict("satisfied")])
    await chat.send(define(play.prompt))
    await play.script.arrived(2)
    await chat.send("One more thing.")
    gate.set()

    turn = await chat.until()
    assert (turn[-1].stop_reason.type, results(turn)) == ("budget_reached", [])
    await change(chat, 100)
    turn = await chat.until()
    assert types(turn)[:3] == ["session.updated", *RUN]
    assert (results(turn), texts(turn, "agent.message")) == ([(0, "satisfied")], ["Noted."])
    assert of_type(turn, END)[0].usage.input_tokens > 100_000


async def test_every_model_needs_prices(new_chat, new_model, client):
    unpriced = await new_model(prices=None)
    member = await client.beta.agents.create(name="member", model=unpriced)
    team = {"type": "coordinator", "agents": [member.id]}
    for agent in ({"model": unpriced}, {"model": "none"}, {"multiagent": team}):
        assert await refusal(budgeted(await new_chat(**agent), 10)) == "model_not_budgetable"


async def test_so_does_a_graders(chat, new_model, http):
    await budgeted(chat, 10)
    outcome = {"type": "define_outcome", "description": "Do.", "rubric": "Done."}
    body = {"events": [outcome | {"model": await new_model(prices=None)}]}
    new = body | {"agent": chat.session.agent.id, "budget_usd": 1}
    for path, given in ((f"/{chat.id}/events", body), ("", new)):
        refused = await http.post(f"/v1/oma/sessions{path}", json=given)
        assert refused.json()["error"]["details"]["error_code"] == "model_not_budgetable"


async def test_and_that_of_an_open_outcome_when_a_limit_comes_later(chat, model, new_model, http):
    script, grader = model.play(bash("sleep 60")), await new_model(prices=None)
    outcome = {"type": "define_outcome", "description": script.prompt, "rubric": "Done."}
    events = f"/v1/oma/sessions/{chat.id}/events"
    await http.post(events, json={"events": [outcome | {"model": grader}]})
    await script.arrived()
    path, body = f"/openai/v1/agents/sessions/{chat.id}", {"spend_control": {"limit": 100}}
    beta = {"openai-beta": "agents=v1"}
    assert f"prices of {grader}" in (await http.post(path, json=body, headers=beta)).text
    await http.post(events, json={"events": [{"type": "interrupt"}]})
    await chat.settled()
    assert (await http.post(path, json=body, headers=beta)).is_success


async def test_a_cost_that_cannot_be_measured_pauses_the_work(chat, server, model, http):
    card = await server.add_card(name := f"priced-{chat.id}", model)
    await budgeted(chat, 1000)
    await chat.switch(name)
    (await http.post(f"/v1/oma/model_cards/{card['id']}", json={"prices": None})).raise_for_status()
    _, turn = await chat.play(bash("true"), DONE)

    assert turn[-1].stop_reason.type == "budget_reached"
    assert await refusal(change(chat, 2000)) == "model_not_budgetable"
    await change(chat, None)
    assert (await chat.until())[-1].stop_reason.type == "end_turn"


async def test_a_rewind_gives_up_paused_work_and_a_fork_spends_anew(chat, http, client):
    await budgeted(chat, 10)
    await chat.play(bash("true", **COSTLY), DONE)
    fork = (await http.post(f"/v1/oma/sessions/{chat.id}/fork")).json()
    rewound = (await http.post(f"/v1/oma/sessions/{chat.id}/rewind")).json()

    assert (fork["budget_usd"], fork["usage"]["cost"], fork["over_budget"]) == (0.1, None, False)
    assert (rewound["status"], rewound["over_budget"]) == ("idle", False)
    assert await refusal(chat.send("More.")) == "budget_reached"


async def test_a_paused_outcome_can_be_exported_and_goes_on_after_its_import(chat, model, http):
    await budgeted(chat, 10)
    await chat.turn(define(Graded(model, [Reply("Done.", **COSTLY)], verdict("satisfied")).prompt))
    archive = await http.get(f"/v1/oma/sessions/{chat.id}/export")
    imported = await http.post("/v1/oma/sessions/import", content=archive.content)
    path = f"/v1/oma/sessions/{imported.raise_for_status().json()['id']}"
    (await http.post(path, json={"budget_usd": 1})).raise_for_status()

    async def ended():
        [outcome] = (await http.get(f"{path}/outcomes")).json()["data"]
        return outcome["completed_at"] and outcome["result"]

    assert await eventually(ended) == "satisfied"


@pytest.mark.parametrize("amount", ["0", "-1", "1.5", "01", "1\n", "", "9" * 20])
async def test_bad_amounts_are_refused(chat, amount):
    with pytest.raises(anthropic.BadRequestError, match="amount"):
        await budgeted(chat, amount)
