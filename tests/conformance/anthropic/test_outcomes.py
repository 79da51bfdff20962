"""Outcomes and budgets."""

import json

import anthropic
import pytest

from tests.conformance.checks import holds
from tests.support.chat import of_type, texts
from tests.support.model import Reply, bash


def verdict(result):
    return Reply(json.dumps({"explanation": f"It is {result}.", "result": result}))


def cents(amount):
    return {"type": "limit", "max_list_cost": {"amount": str(amount), "currency": "USD"}}


@pytest.mark.parametrize(
    ("rubric_in", "said", "result"),
    [("text", "satisfied", "satisfied"), ("file", "needs_revision", "max_iterations_reached")],
)
async def test_work_is_graded_by_its_rubric(beta, start, model, rubric_in, said, result):
    grader, chat = model.play(verdict(said)), await start()
    as_text = rubric = {"type": "text", "content": grader.prompt}
    if rubric_in == "file":
        file = await beta.files.upload(file=("rubric.md", grader.prompt.encode()))
        rubric = {"type": "file", "file_id": file.id}
    outcome = {"type": "user.define_outcome", "description": "Make it.", "max_iterations": 1}
    turn = await chat.turn(outcome | {"rubric": rubric})

    assert holds(of_type(turn, "user.define_outcome"), [outcome | {"rubric": as_text}])
    assert holds(of_type(turn, "span.outcome_evaluation_end"), [{"iteration": 0, "result": result}])
    assert holds((await beta.sessions.retrieve(chat.id)).outcome_evaluations, [{"result": result}])


async def test_a_budget_pauses_work_until_it_is_raised(beta, start):
    chat = await start(budget=cents(1))
    _, turn = await chat.play(bash("true", output_tokens=2000), Reply("Done."))
    assert turn[-1].stop_reason.type == "budget_reached"
    with pytest.raises(anthropic.BadRequestError):
        await chat.send("More.")

    assert holds(await beta.sessions.update(chat.id, budget=cents(100)), {"budget": cents(100)})
    assert texts(await chat.until(), "agent.message") == ["Done."]
