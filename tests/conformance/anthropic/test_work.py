"""The work queue of a self-hosted environment."""

import base64
import json
from functools import partial

import anthropic
import pytest

from tests.conformance.checks import holds, pages_through
from tests.support.chat import eventually, of_type, texts
from tests.support.model import Reply, bash, results_in


@pytest.fixture
async def environment(beta):
    return await beta.environments.create(name="mine", config={"type": "self_hosted"})


@pytest.fixture
async def queue(client, connect, environment):
    """The queue, as a worker with the environment's key has it."""
    path = f"/v1/oma/environments/{environment.id}/keys"
    made = await client.post(path, body={"name": "worker"}, cast_to=object)
    return connect(made["key"]).beta.environments.work


async def test_a_work_items_life(beta, connect, environment, queue, start):
    work, within = beta.environments.work, {"environment_id": environment.id}
    assert await queue.poll(environment.id, block_ms=1) is None
    chat = await start()
    assert holds(await work.stats(environment.id), {"depth": 1, "pending": 0})

    poll = partial(queue.poll, environment.id, anthropic_worker_id="one")
    assert (await poll()).data.id == chat.id and await poll() is None
    item = await eventually(partial(poll, reclaim_older_than_ms=1))
    assert holds(await work.stats(environment.id), {"pending": 1, "workers_polling": 1})
    assert (await queue.ack(item.id, **within)).state == "starting"

    worker = connect(json.loads(base64.urlsafe_b64decode(item.secret))["sessions_token"]).beta
    first_beat = {"expected_last_heartbeat": "NO_HEARTBEAT", "desired_ttl_seconds": 45}
    beat = partial(worker.environments.work.heartbeat, item.id, **within)
    assert holds(await beat(**first_beat), {"state": "active", "ttl_seconds": 45})
    with pytest.raises(anthropic.APIStatusError, match="412"):
        await beat(**first_beat)

    script, turn = await chat.play(bash("false"), Reply("Done."))
    result = {"type": "user.tool_result", "tool_use_id": of_type(turn, "agent.tool_use")[0].id}
    result |= {"content": [{"type": "text", "text": "It failed."}], "is_error": True}
    await worker.sessions.events.send(chat.id, events=[result])
    turn = await chat.until()
    assert holds(turn[0], result) and texts(turn, "agent.message") == ["Done."]
    assert results_in(script.requests[-1]) == ["It failed."]

    await work.update(item.id, **within, metadata={"host": "a"})
    assert (await work.retrieve(item.id, **within)).metadata == {"host": "a"}
    assert (await work.stop(item.id, **within)).state == "stopping"
    assert not (await beat()).lease_extended
    assert (await work.stop(item.id, **within, force=True)).state == "stopped"
    await pages_through(partial(queue.list, environment.id), await start(), chat)
