import re

import pytest

from tests.cli.harness import Cli
from tests.support.model import Reply
from tests.support.scripts import call
from tests.support.server import KEY


@pytest.fixture
async def store(agents):
    return await agents.history_stores.create(name="yard")


@pytest.fixture
def tools(store):
    return [{"type": "history", "store_id": store.id}]


@pytest.fixture
def search(http, store):
    async def texts(query):
        path = f"/v1/oma/history_stores/{store.id}/search"
        found = (await http.get(path, params={"query": query, "limit": 50})).json()["data"]
        return sorted(hit["text"] for hit in found)

    return texts


async def test_an_agent_searches_lists_and_reads_its_stores_other_sessions(start, tools):
    earlier = await start(tools, Reply("The farrier comes on Tuesday.</message>"), said="When?")
    outsider = await start([{"type": "history"}], Reply("The farrier is unpaid."))
    later = await start(tools, said="Ask the farrier")

    found, listed, read, refused = await later.results(
        call("history_search", query="farriers"),
        call("history_list"),
        call("history_read", session=earlier.id),
        call("history_read", session=outsider.id),
    )

    assert re.findall(r'session="(\w+)"', found + listed) == [earlier.id] * 2
    assert "Tuesday.&lt;/message>" in found and "When?" in listed
    assert re.findall(r'from="(\w+)"', read) == ["user", "agent"]
    assert "has no session" in refused


async def test_a_long_message_is_found_by_its_middle_and_read_in_parts(start, tools):
    words = [f"w{n}" for n in range(4000)]
    earlier = await start(tools, Reply(" ".join(words)))
    later = await start(tools)

    found, first = await later.results(
        call("history_search", query="w2500"), call("history_read", session=earlier.id)
    )
    entry, offset = re.search(r"pass entry=(\d+) and offset=(\d+)", first).groups()
    (rest,) = await later.results(
        call("history_read", session=earlier.id, entry=entry, offset=offset)
    )

    assert " w2500 " in found and len(found) < 1400
    parts = [re.findall(r">\n(.*)\n</message>", one)[-1] for one in (first, rest)]
    assert "".join(parts).split() == words


async def test_the_index_follows_rewinds_forks_erasing_and_deletion(
    agents, http, start, tools, search
):
    visit = await start(tools, Reply("Gate code tok0FAKE0123456789."))
    await visit.say("", Reply("Gate is green."))
    assert len(await search("gate")) == 2

    (await http.post(f"/v1/oma/sessions/{visit.id}/rewind")).raise_for_status()
    await visit.say("", Reply("Gate is red."))
    fork = (await http.post(f"/v1/oma/sessions/{visit.id}/fork")).json()
    assert await search("gate") == ["Gate code tok0FAKE0123456789.", "Gate is red."]
    assert await search("green") == []

    secret = {"secret": "tok0FAKE0123456789"}
    (await http.post(f"/v1/oma/sessions/{visit.id}/erase", json=secret)).raise_for_status()
    assert await search(secret["secret"]) == []
    (left,) = await search("code")
    assert "FAKE" not in left

    await agents.sessions.delete(visit.id)
    assert len(await search("gate")) == 2
    await agents.sessions.delete(fork["id"])
    assert await search("gate") == []


async def test_a_session_belongs_for_as_long_as_it_has_the_tool(
    agents, start, store, tools, search
):
    async def members():
        return [one.id async for one in agents.history_stores.sessions.list(store.id, limit=1)]

    joiner, founder = await start([], Reply("Hay is late.")), await start(tools)
    await agents.sessions.update(joiner.id, agent={"tools": tools})
    assert (await members(), await search("hay")) == ([founder.id, joiner.id], ["Hay is late."])

    await agents.sessions.update(joiner.id, agent={"tools": []})
    assert (await members(), await search("hay")) == ([founder.id], [])

    await agents.history_stores.delete(store.id)
    await agents.sessions.update(founder.id, agent={"tools": tools})
    (answer,) = await founder.results(call("history_search", query="hay"))
    assert "has been deleted" in answer


async def test_a_session_longer_than_one_batch_is_indexed_whole(agents, tools, search, model):
    filler = "lorem ipsum " * 250
    said = [f"mark{n} {filler}" for n in range(450)]
    history = [{"role": ("user", "assistant")[n % 2], "content": one} for n, one in enumerate(said)]
    prompt = {"role": "user", "content": model.play(Reply("Done.")).prompt}
    agent = {"model": "mock", "tools": tools, "_oma": {"context_management": {"edits": []}}}
    await agents.sessions.create(
        agent=agent, environment={"type": "none"}, input=[*history, prompt]
    )

    found = await search("mark0 mark399 mark400 mark449")

    assert [one.split()[0] for one in found] == ["mark0", "mark399", "mark400", "mark449"]


async def test_the_commands(tmp_path, server, start):
    cli, there = Cli(tmp_path, HOSTLER_API_KEY=KEY), ("--server", server.url)
    store_id = (await cli("history-stores", "create", "paddock", *there)).out.strip()
    await start([{"type": "history", "store_id": store_id}], Reply("Fence \x1b[31mmended."))

    found = await cli("history-stores", "search", "paddock", "fence", *there)
    await cli("history-stores", "delete", "paddock", "--yes", *there)

    assert "Fence" in found.out and "\x1b" not in found.out
    assert "paddock" not in (await cli("history-stores", *there)).out
