import pytest
from openai import BadRequestError, ConflictError, NotFoundError

from tests.api.openai.talk import NONE
from tests.support.chat import Chat
from tests.support.model import Reply, bash, results_in, system_in
from tests.support.scripts import call


def memory(store=None, **fields):
    return {"type": "memory", "store_id": store and store.id} | fields


async def test_notes_are_memories_and_revisions_guard_them(agents, client):
    notes, store = agents.memory_stores.notes, await agents.memory_stores.create()
    within, theirs = {"store_id": store.id}, client.beta.memory_stores.memories
    note = await notes.create(store.id, path="tack/bits.md", content="Snaffle")
    rooted = await theirs.create(store.id, path="/hay.md", content="Dry")

    assert (store.name, note.path, note.revision) == (None, "tack/bits.md", 1)
    changed = await theirs.update(note.id, memory_store_id=store.id, content="Pelham")
    assert changed.path == "/tack/bits.md"
    with pytest.raises(ConflictError, match="at revision 2, not 1"):
        await notes.update(note.id, **within, content="Pelham", expected_revision=1)
    with pytest.raises(ConflictError):
        await notes.delete(note.id, **within, expected_revision=1)
    with pytest.raises(ConflictError):
        await notes.create(store.id, path="/tack/bits.md", content="")
    with pytest.raises(BadRequestError):
        await notes.create(store.id, path="../up.md", content="")
    assert (await notes.update(note.id, **within, content="Gag", expected_revision=2)).revision == 3

    gone = []
    async for one in notes.list(store.id, limit=1):
        await notes.delete(one.id, **within, expected_revision=one.revision)
        gone.append(one.path)
    assert gone == [rooted.path, note.path]
    assert (await theirs.list(store.id)).data == []


@pytest.mark.parametrize("environment", [NONE, {"type": "openai_hosted"}], ids=["bare", "hosted"])
async def test_sessions_share_notes(agents, start, environment):
    store = await agents.memory_stores.create(name="stable")
    tools = [memory(store, instructions="Note each horse's feed.")]
    first = await start(
        tools, call("memory_write", path="ada.md", content="Eats oats."), environment=environment
    )
    assert "Note each horse's feed." in system_in(first.first.requests[0])

    second = await start(tools, environment=environment)
    found, listed, blind, read, written = await second.results(
        call("memory_search", query="what is she eating?"),
        call("memory_list"),
        call("memory_write", path="ada.md", content="Eats barley."),
        call("memory_read", path="/ada.md"),
        call("memory_write", path="ada.md", content="Eats oats and barley.", revision=1),
    )

    assert "Eats oats." in found and listed == "ada.md (revision 1), 10 bytes"
    assert "Read it" in blind and "(revision 1):\nEats oats." in read
    assert written == "Saved ada.md (revision 2)."
    (note,) = (await agents.memory_stores.notes.list(store.id)).data
    assert (note.path, note.revision) == ("ada.md", 2)
    await first.results(call("memory_delete", path="ada.md", revision=2))
    assert (await agents.memory_stores.notes.list(store.id)).data == []


async def test_an_agent_reaches_only_its_own_stores(agents, start):
    mine, second, other = [await agents.memory_stores.create() for _ in range(3)]
    visit = await start([memory(mine), memory(second)])

    saved, refused = await visit.results(
        *(call("memory_write", path="a", content="x", store=one.id) for one in (second, other))
    )

    assert saved.startswith("Saved") and refused.endswith(f"{mine.id}, {second.id}.")
    with pytest.raises(NotFoundError) as caught:
        await start([{"type": "memory", "store_id": "memstore_0"}])
    assert caught.value.param == "agent.tools[0].store_id"
    with pytest.raises(BadRequestError, match="each only once"):
        await start([memory(mine), memory(mine)])


async def test_a_session_keeps_the_store_that_was_made_for_it(agents, start):
    one, other = await start([memory()]), await start([memory()])
    (made,) = one.tools

    updated = await agents.sessions.update(one.id, agent={"tools": [memory(instructions="New")]})

    assert made.store_id == updated.agent.tools[0].store_id != other.tools[0].store_id
    assert made.store_id in [store.id async for store in agents.memory_stores.list(limit=1)]


async def test_a_saved_agent_takes_its_tools_to_the_other_api(agents, client, model):
    store = await agents.memory_stores.create(name="shared")
    saved = await agents.create(model="mock", tools=[memory(store), {"type": "history"}])
    session = await client.beta.sessions.create(
        agent=saved.id,
        environment_id=(await client.beta.environments.create(name="tests")).id,
        resources=[{"type": "memory_store", "memory_store_id": store.id}],
    )
    chat = await Chat(client, model, session).watch()

    script, _ = await chat.play(
        call("memory_write", path="gate.md", content="Shut it."),
        bash("cat /mnt/memory/shared/gate.md"),
        call("history_list"),
        Reply("Done."),
    )
    await chat.close()

    assert results_in(script.requests[-1])[1:] == ["Shut it.", "No earlier sessions."]
    assert (await agents.retrieve(saved.id)).tools[1].store_id is None
