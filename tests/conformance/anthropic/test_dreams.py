"""Dreams."""

import asyncio

import pytest

from tests.conformance.checks import filters_by_time, hides_archived, holds, ids, pages_through
from tests.support.chat import eventually
from tests.support.model import Reply, bash, results_in


@pytest.fixture
async def inputs(beta, start):
    store = await beta.memory_stores.create(name="notes")
    await beta.memory_stores.memories.create(store.id, path="/a.md", content="old")
    await (chat := await start()).play(Reply("Tabs, never spaces."))
    return [
        {"type": "memory_store", "memory_store_id": store.id},
        {"type": "sessions", "session_ids": [chat.id]},
    ]


async def ended(beta, dream):
    async def look():
        return (now := await beta.dreams.retrieve(dream.id)).ended_at and now

    return await eventually(look)


async def contents(beta, store_id):
    return [each.content async for each in beta.memory_stores.memories.list(store_id, view="full")]


@pytest.mark.parametrize("in_place", [False, True])
async def test_a_dream_rewrites_a_store(beta, model, inputs, in_place):
    command = "cat /mnt/session/uploads/transcripts/*; cd /mnt/memory/*/ && printf new >a.md"
    script, store_id = model.play(bash(command), Reply("Done.")), inputs[0]["memory_store_id"]
    existing = {"type": "update_existing", "memory_store_id": store_id}
    given = {"inputs": inputs, "model": {"id": "mock", "speed": "standard"}}
    given |= {"instructions": script.prompt}
    given["output_behavior"] = existing if in_place else {"type": "create_new"}
    dream = await ended(beta, await beta.dreams.create(**given))

    assert holds(dream, given | {"status": "completed"}) and dream.usage.output_tokens == 40
    assert "Tabs, never spaces." in results_in(script.requests[-1])[0]
    assert await contents(beta, dream.outputs[0].memory_store_id) == ["new"]
    assert await contents(beta, store_id) == ["new" if in_place else "old"]


async def test_dreams_are_listed_cancelled_and_archived(beta, model, inputs):
    dreams, script = beta.dreams, model.play(Reply("Never.", gate=asyncio.Event()))
    older = await ended(beta, await dreams.create(inputs=inputs, model="mock"))
    dream = await dreams.create(inputs=inputs, model="mock", instructions=script.prompt)
    await script.arrived()

    assert await ids(dreams.list(statuses=["running"])) == [dream.id]
    assert (await dreams.cancel(dream.id)).status == "canceled"
    await pages_through(dreams.list, dream, older)
    await filters_by_time(dreams.list, dream, "gt", "lt")
    await hides_archived(dreams.list, await dreams.archive(dream.id))
