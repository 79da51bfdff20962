"""Memory stores, memories and their versions."""

from functools import partial

import anthropic
import pytest

from tests.conformance.checks import filters_by_time, hides_archived, holds, ids, pages_through
from tests.support.model import Reply, bash, system_in


@pytest.fixture
async def store(beta):
    return await beta.memory_stores.create(name="Notes")


async def test_a_stores_life(beta, store):
    stores = beta.memory_stores
    given = {"name": "one", "description": "First.", "metadata": {"a": "1"}}
    changes = {"name": "two", "description": "Second.", "metadata": {"b": "2"}}

    made = await stores.create(**given)
    assert holds(made, given)
    changed = await stores.update(made.id, **changes)
    assert holds(changed, changes)
    assert await stores.retrieve(made.id) == changed
    await pages_through(stores.list, made, store)
    await filters_by_time(stores.list, made, "gte", "lte")
    await hides_archived(stores.list, await stores.archive(made.id))
    assert (await stores.delete(made.id)).id == made.id
    with pytest.raises(anthropic.NotFoundError):
        await stores.retrieve(made.id)


async def test_a_memorys_life(beta, store):
    memories, within = beta.memory_stores.memories, {"memory_store_id": store.id}
    listing = partial(memories.list, store.id)
    first = await memories.create(store.id, path="/a.md", content="one", view="full")
    other = await memories.create(store.id, path="/z/b.md", content="other")
    assert (first.content, other.content) == ("one", None)
    assert (await memories.retrieve(first.id, **within)).content == "one"
    assert (await memories.retrieve(first.id, **within, view="basic")).content is None

    unchanged = {"type": "content_sha256", "content_sha256": first.content_sha256}
    update = partial(memories.update, first.id, **within, precondition=unchanged, view="full")
    second = await update(path="/c.md", content="two")
    assert holds(second, {"path": "/c.md", "content": "two"})
    with pytest.raises(anthropic.ConflictError):
        await update(content="three")

    await pages_through(listing, first, other)
    assert holds((await listing(path_prefix="/z/", view="full")).data, [{"content": "other"}])
    assert holds((await listing(depth=1)).data, [{"path": "/c.md"}, {"type": "memory_prefix"}])
    with pytest.raises(anthropic.ConflictError):
        await memories.delete(first.id, **within, expected_content_sha256=first.content_sha256)
    await memories.delete(first.id, **within, expected_content_sha256=second.content_sha256)
    assert await ids(listing()) == [other.id]


async def test_versions_name_who_wrote_them(beta, store, start):
    versions, within = beta.memory_stores.memory_versions, {"memory_store_id": store.id}
    listing = partial(versions.list, store.id)
    memory = await beta.memory_stores.memories.create(store.id, path="/a.md", content="one")
    mount = {"type": "memory_store", "access": "read_write", "instructions": "Keep it.", **within}
    chat = await start(resources=[mount])
    script, _ = await chat.play(bash("printf two >/mnt/memory/notes/a.md"), Reply("Done."))
    assert "Keep it." in system_in(script.requests[0])
    assert await ids(beta.sessions.list(**within)) == [chat.id]

    second, first = (await listing(memory_id=memory.id, view="full")).data
    assert (first.content, second.content) == ("one", "two")
    await pages_through(listing, second, first)
    await filters_by_time(listing, first, "gte", "lte")
    assert (
        await ids(listing(session_id=chat.id))
        == await ids(listing(operation="modified"))
        == [second.id]
    )
    assert await ids(listing(api_key_id=first.created_by.api_key_id)) == [first.id]
    assert (
        await ids(listing(service_account_id="svac_1"))
        == await ids(listing(memory_id="mem_1"))
        == []
    )
    assert (await versions.retrieve(first.id, **within, view="basic")).content is None
    assert (await versions.redact(first.id, **within)).redacted_at
    assert holds(await versions.retrieve(first.id, **within), {"content": None, "path": None})
