"""Subagents and outcomes."""

import asyncio
from functools import partial

from tests.api.openai.talk import CANCEL, message, named
from tests.conformance.checks import pages_from_its_end
from tests.openai_teams.support import DONE, TEAM, WAIT, set_outcome, spawn, to_child
from tests.support.grading import Graded, verdict
from tests.support.model import Fault, Reply, system_in


async def test_subagents(agents, start, model):
    talk = await start(agent={"model": "mock", "multi_agent": TEAM})
    first, second, again = (model.play(Reply(word)) for word in ("One.", "Two.", "Three."))
    await talk.begin(spawn(first), WAIT, spawn(second), WAIT, DONE)
    events = await talk.until()
    reopen = [to_child("stop_agent", close=True), to_child("resume_agent")]
    await talk.begin(*reopen, to_child("send_to_agent", message=again.prompt), WAIT, DONE)
    events += await talk.until()

    subagents, within = agents.sessions.subagents, {"session_id": talk.id}
    _, created, closed, resumed = (event.subagent for event in named(events, "subagent."))
    assert (closed.status, resumed.status) == ("closed", "active")
    assert (await subagents.retrieve(created.id, **within)).id == resumed.id
    await pages_from_its_end(partial(subagents.list, talk.id))
    for resource in (subagents.items, subagents.turns):
        await pages_from_its_end(partial(resource.list, created.id, **within))
    turn = (await subagents.turns.list(created.id, **within)).data[0]
    within["subagent_id"] = created.id
    assert await subagents.turns.retrieve(turn.id, **within) == turn
    items = partial(subagents.turns.items.list, turn.id, **within)
    await pages_from_its_end(items)
    assert (await items()).data[0].content[0].text == "Three."


async def test_an_outcome_is_graded_until_it_is_cleared(agents, start, model):
    talk, held = await start(), verdict("satisfied", gate=asyncio.Event())
    graders = [verdict("needs_revision"), verdict("satisfied"), Fault(400), held]
    work = Graded(model, [DONE], *graders)
    await talk.send(set_outcome("It rhymes.", most=10), message(work.prompt))
    events = await talk.until()
    outcome, evaluations = events[-1].session.outcome, agents.sessions.outcome_evaluations
    graded = [event.evaluation for event in named(events, "outcome.evaluation.completed")]
    within = {"session_id": talk.id}

    assert "It rhymes." in system_in(work.asked[0])
    assert [one.verdict for one in graded] == ["needs_revision", "pass"]
    assert await evaluations.retrieve(graded[0].id, outcome_id=outcome.id, **within) == graded[0]
    await pages_from_its_end(partial(evaluations.list, outcome.id, **within))

    await talk.send(set_outcome(), message(work.prompt))
    assert named(await talk.until(), "outcome.evaluation.failed")
    await talk.send(set_outcome(), message(work.prompt))
    await talk.until("outcome.evaluation.started")
    await talk.send(CANCEL)
    assert named(await talk.until(), "outcome.evaluation.interrupted")
    await talk.send({"type": "agent.session.input.clear_outcome"})
    await talk.until("outcome.cleared")
    assert (await agents.sessions.retrieve(talk.id)).outcome is None
