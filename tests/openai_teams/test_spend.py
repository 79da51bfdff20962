"""Spend control, through the official SDK."""

import openai
import pytest

from tests.api.openai.talk import NONE, message, named, outline, until
from tests.openai_teams.support import DONE, TEAM, WAIT, spawn
from tests.support.model import Call, Reply

COSTLY = {"prompt_tokens": 100_000, "output_tokens": 0}  # 30 cents
STEP = Reply(calls=[Call("list_agents", {})], **COSTLY)


def warnings(events):
    crossed = named(events, "budget_consumed_percentage")
    return [(one.threshold_percentage, one.spend_control.limit) for one in crossed]


async def test_the_turn_fails_at_the_limit_and_the_session_goes_on_above_it(new_talk, model):
    talk = await new_talk(multi_agent=TEAM)
    session = await talk.sessions.update(talk.id, spend_control={"limit": 75})
    assert session.spend_control.to_dict() == {"limit": 75, "consumed": 0}
    script = model.play(spawn(model.play(STEP)), WAIT, DONE)
    async with talk.sessions.stream(talk.id, input=script.prompt) as stream:
        events = [event async for event in stream]

    assert outline(events)[-2:] == ["turn.failed", "budget_reached"]
    assert events[-2].turn.error.code == "session_budget_exceeded"
    assert warnings(events) == [(75, 75), (100, 75)]
    others = named(await talk.until("budget_reached"), "budget_consumed")
    assert others == named(events, "budget_consumed")
    session = await talk.sessions.retrieve(talk.id)
    assert (session.status, session.spend_control) == (
        "budget_reached",
        events[-1].session.spend_control,
    )
    assert session.spend_control.consumed == int(session.usage.input_tokens * 3e-4 + 0.3)
    with pytest.raises(openai.BadRequestError, match="budget"):
        await talk.send(message("More."))

    for limit, status in ((200, "idle"), (10, "budget_reached"), (None, "idle")):
        session = await talk.sessions.update(talk.id, spend_control={"limit": limit})
        (event,) = await talk.until(status)
        assert (session.status, session.spend_control) == (status, event.session.spend_control)
    await talk.begin(DONE)
    assert outline(await talk.until())[-2:] == ["turn.completed", "idle"]


async def test_a_turn_that_needs_no_more_keeps_its_answer(sessions, model):
    prompt = model.play(Reply("Done.", **COSTLY)).prompt
    stream = await sessions.create(
        agent={"model": "mock"},
        environment=NONE,
        input=prompt,
        spend_control={"limit": 30},
        stream=True,
    )
    async with stream:
        events = await until(stream.with_result_collection(), "budget_reached")
        assert (await stream.get_final_result()).output_text == "Done."
    assert (warnings(events), events[-1].session.spend_control.consumed) == ([(100, 30)], 30)


async def test_a_limit_needs_prices(new_talk, new_model, sessions):
    unpriced, limit = await new_model(prices=None), {"spend_control": {"limit": 100}}
    free, limited = await new_talk(model=unpriced), await new_talk()
    assert (await sessions.retrieve(free.id)).spend_control.consumed is None
    await sessions.update(limited.id, **limit)
    for attempt in (
        sessions.create(agent={"model": unpriced}, environment=NONE, input="Hi.", **limit),
        sessions.update(free.id, **limit),
        sessions.update(limited.id, agent={"model": unpriced}),
    ):
        with pytest.raises(openai.BadRequestError, match="prices") as caught:
            await attempt
        assert (caught.value.code, caught.value.param) == ("unsupported_feature", "spend_control")
    with pytest.raises(openai.BadRequestError, match=r"spend_control\.limit"):
        await sessions.update(limited.id, spend_control={"limit": 0})
