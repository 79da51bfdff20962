"""Outcomes, teams and budgets together, under steering that comes at any moment."""

import asyncio
import contextlib
import random

import anthropic

from tests.outcomes.test_budgets import DONE, SELF, budgeted, change
from tests.support.chat import INTERRUPT, Chat, of_type
from tests.support.grading import END, Graded, define, verdict
from tests.support.model import Reply
from tests.support.scripts import call

SEEDS = range(8)


async def steer(client, model, seed):
    chance = random.Random(seed)
    chat = await budgeted(await Chat.create(client, model, multiagent=SELF), 1)

    def outcome():
        child = model.play(call("list_agents"), Reply("Helped.", delay=chance.random() / 50))
        graders = [[Reply("Hm."), verdict("needs_revision")], verdict("satisfied", delay=0.01)]
        agent = [call("send_to_agent", agent="tester", message=child.prompt), DONE]
        return define(Graded(model, agent, *graders * 3).prompt)

    async def add_a_cent():
        spent = (await chat.oma())["usage"]["cost"] or 0
        await change(chat, int(spent * 100) + 1)

    moves = [add_a_cent] * 5 + [lambda: chat.send(outcome())] * 2
    moves += [lambda: chat.send(INTERRUPT), lambda: chat.send("Go on.")]
    await chat.send(outcome())
    for _ in range(20):
        await asyncio.sleep(chance.random() / 30)
        with contextlib.suppress(anthropic.BadRequestError):
            await chance.choice(moves)()
    await change(chat, None)
    history = await chat.settled()

    defined = [each.outcome_id for each in of_type(history, "user.define_outcome")]
    ends = of_type(history, END)
    assert [each.outcome_id for each in ends if each.result != "needs_revision"] == defined
    assert {each.result for each in ends} <= {"needs_revision", "satisfied", "interrupted"}
    starts = [each.id for each in of_type(history, "span.outcome_evaluation_start")]
    assert [*filter(None, (each.outcome_evaluation_start_id for each in ends))] == starts
    statuses = [each.type for each in history if each.type.startswith("session.status_")]
    assert "running,session.status_running" not in ",".join(statuses)
    assert of_type(history, "session.status_idle")[-1].stop_reason.type == "end_turn"
    await chat.still_works()
    await chat.close()


async def test_every_outcome_and_evaluation_ends_once(client, model):
    await asyncio.gather(*(steer(client, model, seed) for seed in SEEDS))
