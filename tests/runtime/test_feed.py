"""However commits, publishing and reading interleave, a subscriber sees each record once."""

import asyncio
import random
from functools import partial

import pytest

from hostler.core.records import AgentMessage, Delta
from hostler.runtime import feed
from hostler.store import heads, log
from hostler.store.database import Database
from tests.store.test_store import new_session


@pytest.mark.parametrize("seed", range(30))
async def test_records_come_once_and_deltas_are_a_prefix(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(feed, "BACKLOG", chance.choice([2, 10, 1000]))
    monkeypatch.setattr(feed, "CATCH_UP_PAGE", 3)
    database = Database(f"sqlite:///{tmp_path}/test.db")
    session_id = await new_session(database)
    state = (await database.read("t", lambda tx: heads.get(tx, session_id))).state.encode()
    hub, seen = feed.Feed(database), []

    async def read_sometimes():
        if chance.random() < 0.25:
            asyncio.get_running_loop().call_soon(hub.publish, session_id, ())  # a heartbeat
            seen.extend(await subscription.next())

    with hub.subscribe("t", session_id, deltas=True) as subscription:
        subscription.start(0, 0)
        for seq in range(1, 21):
            record = AgentMessage(seq=seq, text="abc")
            for letter in record.text:
                delta = Delta(record.id, "text", letter, letter == "a", "main", None, seq - 1)
                hub.publish(session_id, [delta])
                await read_sometimes()
            lease = log.Lease(session_id, 0, seq - 1)
            await database.write(
                "t", partial(log.append, lease=lease, batch=[record], state=state, status=None)
            )
            await read_sometimes()
            hub.publish(session_id, [record])
        hub.end(session_id, "archived")
        while (items := await subscription.next()) is not None:
            seen += items
    await database.close()

    assert [item.seq for item in seen if not isinstance(item, Delta)] == list(range(1, 21))
    previews = {}
    for item in seen:
        if isinstance(item, Delta):
            previews[item.record_id] = previews.get(item.record_id, "") + item.text
        else:
            assert item.text.startswith(previews.pop(item.id, ""))
    assert previews == {}
