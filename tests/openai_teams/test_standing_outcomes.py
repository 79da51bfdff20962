"""Outcomes, through the official SDK."""

import asyncio
import json
import re
import sys

import openai
import pytest

from tests.api.openai.talk import CANCEL, NONE, message, name, named, until
from tests.openai_teams.support import DONE, every, set_outcome
from tests.support.grading import Graded, heard, verdict
from tests.support.model import Fault, Reply, system_in
from tests.support.server import KEY, clean_environment
from tests.support.tools import ROOT, run

CLEAR = {"type": "agent.session.input.clear_outcome"}
PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


def story(events):
    kinds = ("outcome.", "turn.completed", "turn.cancelled", "done assistant")
    return [name(one).removeprefix("outcome.") for one in events if name(one).startswith(kinds)]


def evaluations(talk, outcome_id, **options):
    api = talk.sessions.outcome_evaluations
    return every(api.list(outcome_id, session_id=talk.id, **options))


async def test_work_is_revised_until_it_passes(sessions, model, new_model):
    work = Graded(
        model,
        [Reply("Prose."), Reply("Verse.")],
        verdict("needs_revision", "No rhyme."),
        verdict("satisfied"),
    )
    image = {"type": "input_image", "image_url": f"data:image/gif;base64,{PIXEL}"}
    criteria, judge = [{"type": "input_text", "text": "It rhymes."}, image], await new_model()
    stream = await sessions.create(
        agent={"model": "mock"},
        environment=NONE,
        events=[set_outcome(criteria, model=judge), message(work.prompt)],
        stream=True,
    )
    async with stream:
        events = await until(stream.with_result_collection())
        assert (await stream.get_final_result()).output_text == "Verse."

    graded = ["evaluation.started", "evaluation.heartbeat", "evaluation.completed"]
    assert story(events) == [
        *("set", *graded, "done assistant commentary"),
        *(*graded, "done assistant final_answer", "turn.completed"),
    ]
    session, first = await sessions.retrieve(events[0].session.id), events[0].session.outcome
    assert first.to_dict() == set_outcome(criteria, model=judge)["outcome"] | {
        "id": named(events, "outcome.set")[0].outcome_id,
        "remaining_iterations": 3,
    }
    assert session.outcome == events[-1].session.outcome
    assert session.outcome.remaining_iterations == 1
    assert "It rhymes." in system_in(work.asked[0])
    assert "No rhyme." in heard(work.asked[1])
    assert work.grading[0]["model"] != work.asked[0]["model"]
    assert PIXEL in json.dumps(work.grading[0])

    api, where = sessions.outcome_evaluations, {"session_id": session.id}
    listed = await every(api.list(first.id, order="asc", limit=1, **where))
    assert listed == [one.evaluation for one in named(events, "outcome.evaluation.completed")]
    assert [(one.iteration, one.verdict, one.usage.output_tokens) for one in listed] == [
        (1, "needs_revision", 20),
        (2, "pass", 20),
    ]
    assert await api.retrieve(listed[0].id, outcome_id=first.id, **where) == listed[0]
    assert await every(sessions.subagents.list(session.id)) == []
    with pytest.raises(openai.NotFoundError):
        await api.retrieve("eval_1", outcome_id=first.id, **where)
    with pytest.raises(openai.NotFoundError):
        await api.list("outc_1", **where)


async def test_an_outcome_stands_until_its_evaluations_are_used(talk, model):
    await talk.send(set_outcome(most=2))
    outcome_id = (await talk.until("outcome.set"))[-1].outcome_id
    assert await evaluations(talk, outcome_id) == []
    assert (await talk.sessions.retrieve(talk.id)).status == "idle"
    for said in ("satisfied", "needs_revision", "satisfied"):
        work = Graded(model, [DONE], verdict(said))
        await talk.send(message(work.prompt))
        events = await talk.until()
        assert story(events)[-2:] == ["done assistant final_answer", "turn.completed"]
        assert len(work.asked) == 1
    assert (work.grading, events[-1].session.outcome.remaining_iterations) == ([], 0)
    listed, turns = await evaluations(talk, outcome_id), await talk.turns()
    assert [(one.turn_id, one.verdict) for one in listed] == [
        (turns[2].id, "needs_revision"),
        (turns[1].id, "pass"),
    ]


@pytest.mark.parametrize(
    ("event", "rest", "left"),
    [
        (CLEAR, ["cleared", "done assistant final_answer", "turn.completed"], None),
        (CANCEL, ["done assistant commentary", "turn.cancelled"], 2),
        (
            set_outcome("It is short.", 1),
            [
                *("set", "evaluation.started", "evaluation.heartbeat", "evaluation.completed"),
                *("done assistant final_answer", "turn.completed"),
            ],
            0,
        ),
    ],
)
async def test_an_evaluation_is_interrupted(talk, model, event, rest, left):
    work = Graded(model, [DONE], verdict("satisfied", gate=asyncio.Event()), verdict("satisfied"))
    await talk.send(set_outcome(), message(work.prompt))
    started = (await talk.until("outcome.evaluation.heartbeat"))[-1].evaluation
    await work.script.arrived(2)
    assert await evaluations(talk, started.outcome_id) == [started]
    await (await talk.watch()).send(event)
    events = await talk.until()
    assert story(events) == ["evaluation.interrupted", *rest]
    outcome = (await talk.sessions.retrieve(talk.id)).outcome
    assert (outcome and outcome.remaining_iterations) == left
    assert [one.status for one in await evaluations(talk, started.outcome_id)] == ["interrupted"]
    assert "Done." in heard(work.grading[-1])


async def test_a_grader_that_fails_leaves_the_turn_its_answer(talk, model):
    work = Graded(model, [DONE], Fault(401))
    await talk.send(set_outcome(), message(work.prompt))
    events = await talk.until()
    assert story(events)[-3:] == [
        *("evaluation.failed", "done assistant final_answer", "turn.completed")
    ]
    failed = named(events, "outcome.evaluation.failed")[0].evaluation
    assert (failed.error.code, failed.verdict) == ("authentication_error", None)


@pytest.mark.parametrize(
    ("event", "field"),
    [
        (set_outcome(" "), "input"),
        (set_outcome(most=11), "max_iterations"),
        (set_outcome(model="nobody"), "model"),
    ],
)
async def test_a_bad_outcome_is_refused(talk, event, field):
    with pytest.raises(openai.APIStatusError) as caught:
        await talk.send(event)
    assert caught.value.param == f"events[0].outcome.{field}"


async def test_a_rewind_gives_back_the_evaluations_that_it_hides(talk, model, http):
    await talk.send(set_outcome())
    for _ in range(2):
        await talk.send(message(Graded(model, [DONE], verdict("satisfied")).prompt))
        await talk.until()
    (await http.post(f"/v1/oma/sessions/{talk.id}/rewind", json={})).raise_for_status()
    outcome = (await talk.sessions.retrieve(talk.id)).outcome
    assert (outcome.remaining_iterations, len(await evaluations(talk, outcome.id))) == (2, 1)


async def test_the_manuals_example_runs(server, model):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/openai-teams.md").read_text(), re.S)[
        1
    ]
    model.unscripted = lambda request: (
        verdict("satisfied") if system_in(request).startswith("You grade") else Reply("Scattering.")
    )
    pointed = clean_environment(OPENAI_BASE_URL=f"{server.url}/openai/v1", OPENAI_API_KEY=KEY)
    program = example.replace("claude-sonnet-4-6", "mock")
    answer, trace = (await run(sys.executable, "-c", program, env=pointed)).splitlines()
    assert (answer, "evaluate outcome" in trace) == ("Scattering.", True)
