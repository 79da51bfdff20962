"""Lists whose pages an index finds."""

from datetime import timedelta

from tests.support.model import Reply


async def test_turns_can_be_paged(chat):
    for _ in range(3):
        await chat.play(Reply("Done."))
    first = await chat.oma("/turns?limit=2")
    rest = await chat.oma(f"/turns?limit=2&page={first['next_page']}")

    assert first["data"] + rest["data"] == (await chat.oma("/turns"))["data"]
    assert ([turn["number"] for turn in rest["data"]], rest["next_page"]) == ([3], None)


async def test_a_period_is_paged_both_ways(client):
    made = [await client.beta.memory_stores.create(name=str(n)) for n in range(6)]
    await client.beta.memory_stores.archive(made[2].id)
    until = made[5].created_at - timedelta(microseconds=1)
    period = {"created_at_gte": made[1].created_at, "created_at_lte": until, "limit": 2}

    for order, names in (("desc", "431"), ("asc", "134")):
        found = client.beta.memory_stores.list(**period, extra_query={"order": order})
        assert "".join([store.name async for store in found]) == names
