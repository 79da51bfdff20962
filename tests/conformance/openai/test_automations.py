"""Automations and webhooks."""

from functools import partial

import openai
import pytest

from tests.api.openai.talk import NONE
from tests.conformance.checks import holds, ids, pages_by_id
from tests.conformance.openai.ways import FAR_OFF, by_automation
from tests.support.chat import eventually
from tests.support.model import Reply


async def test_an_automations_life(agents, start):
    automations, talk = agents.automations, await start()
    script = talk.mock.play(Reply("Woken."))
    target = {"type": "existing_session", "session_id": talk.id, "instructions": "Wake."}
    once = await automations.create(name="once", type="once", run_at=FAR_OFF, target=target)
    given = {"name": "one", "metadata": {"a": "1"}, "expression": "0 9 29 2 *", "timezone": "UTC"}
    made = await automations.create(type="periodic", target=target, **given)
    changes = {"name": "two", "metadata": {"b": "2"}, "expression": "0 8 29 2 *"}
    changes |= {"timezone": "Europe/Paris", "target": target | {"instructions": script.prompt}}
    changed = await automations.update(made.id, **changes)

    assert holds(made, given) and holds(changed, changes)
    assert await automations.retrieve(made.id) == changed
    assert (await automations.update(once.id, run_at=FAR_OFF + 1)).run_at == FAR_OFF + 1
    await pages_by_id(partial(automations.list, session_id=talk.id), once, made)
    assert (await automations.pause(made.id)).status == "paused"
    assert (await automations.resume(made.id)).status == "active"

    invocations, runs = automations.invocations, []
    for _ in range(2):
        runs.append(await invocations.create(made.id))
        await talk.until()
    assert len(script.requests) == 2
    assert (await invocations.retrieve(runs[0].id, automation_id=made.id)).session_id == talk.id
    await pages_by_id(partial(invocations.list, made.id), *runs)
    assert (await automations.delete(made.id)).deleted
    assert await ids(automations.list(session_id=talk.id)) == [once.id]


async def test_a_new_session_gets_the_targets_metadata(agents, model):
    fields = {"agent": {"model": "mock"}, "environment": NONE, "metadata": {"by": "clock"}}
    session = await by_automation(agents, model.play(Reply("Done.")).prompt, **fields)

    assert session.metadata["by"] == "clock"


async def test_a_webhooks_life(client, world, start):
    webhooks, inbox = client.webhooks, world.receiver.requests
    url, kinds = f"http://{world.receiver.address}", (await webhooks.event_types.list()).data
    older = await webhooks.create(
        name="old", url=f"{url}/old", event_types=["agent.session.failed"]
    )
    given = {"name": "one", "url": f"{url}/one", "event_types": ["agent.session.failed"]}
    made = await webhooks.create(**given)
    changes = {"name": "two", "url": f"{url}/two", "event_types": ["agent.session.idle"]}
    changed = await webhooks.update(made.id, **changes)
    rotated = await webhooks.rotate_secret(made.id, keep_old_secret_active_for_24_hours=True)

    assert len(kinds) == 10 and holds(made, given) and holds(changed, changes)
    assert holds(await webhooks.retrieve(made.id), changes)
    assert await ids(webhooks.list(limit=1, after=made.id)) == [older.id]
    assert (await webhooks.test(made.id, event_type="agent.session.idle")).status_code == 204
    talk = await start()

    async def delivered():
        return [one for one in inbox["two"] if talk.id in one.body]

    (request,) = await eventually(delivered)
    for secret in (made.signing_secret, rotated.signing_secret):
        event = webhooks.unwrap(request.body, request.headers, secret=secret)
        assert (event.type, event.data.id) == ("agent.session.idle", talk.id)
    for each in (older, made):
        assert (await webhooks.delete(each.id)).deleted
    with pytest.raises(openai.NotFoundError):
        await webhooks.retrieve(made.id)
