"""The first, a middle and the last page of every list, over HTTP, with a full database.

    python benchmarks/lists.py [--scale 0.1] [--keep DIR] [--only WORD] [--cpu] [--database-url URL]

To add a list, give it rows in filling.py and a line in `lists`.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import filling
import uvloop
from rig import Rig
from sqlalchemy import Connection, create_engine

from hostler.core.access import FIRST_TENANT
from hostler.store.database import Database

TARGET_MS = 20
REPEATS = 5  # of a page that comes near the target; its median counts
OPENAI = "/openai/v1/agents/sessions"


def at(share: float) -> str:
    return f"{filling.START + filling.LENGTH * share:%Y-%m-%dT%H:%M:%SZ}"


PERIODS = [
    f"created_at[gte]={at(0.99)}",
    f"created_at[lt]={at(0.01)}",
    f"created_at[gt]={at(0.5)}&created_at[lte]={at(0.5001)}",
]
USUAL = [*PERIODS, "include_archived=true"]
EVENT_TYPES = [
    "user.message",
    "agent.message",
    "agent.tool_use",
    "agent.thinking",
    "agent.custom_tool_use",
    "user.custom_tool_result",
    "agent.mcp_tool_use",
    "session.error",
    "session.status_idle",
    "session.status_rescheduled",
    "session.thread_created",
    "user.message&types[]=agent.message&types[]=session.error",
    f"session.error&{PERIODS[0]}",
]


class List(NamedTuple):
    """`keys` are in rising order, and `cursor` makes a page's parameter from one."""

    path: str
    keys: Sequence[Any] = ()
    filters: Sequence[str] = USUAL
    cursor: str = "page=after_{}"
    limit: int = 100
    orders: Sequence[str] = ("desc", "asc")

    def pages(self) -> Iterator[str]:
        for only, order in product(["", *self.filters], self.orders):
            keys = self.keys if order == "asc" else self.keys[::-1]
            places = [keys[len(keys) // 2], keys[-min(self.limit, len(keys))]] if keys else []
            for page in ["", *map(self.cursor.format, places)]:
                yield "&".join(filter(None, [only, f"order={order}&limit={self.limit}", page]))


def lists(database: Connection) -> Iterator[List]:
    def keys(table: str, where: str = "1 = 1", key: str = "id") -> list[Any]:
        query = f"SELECT {key} FROM {table} WHERE {where} ORDER BY 1"
        return list(database.exec_driver_sql(query).scalars())

    (long,), (chat,) = (keys("sessions", f"agent_id = 'agent_{n}'") for n in ("long", "chat"))
    seqs = range(1, keys("heads", f"session_id = '{long}'", "seq")[0])
    sessions, agents, stores = keys("sessions"), keys("agents"), keys("memory_stores")
    of_long, of_chat = (f"session_id = '{one}' AND type = " for one in (long, chat))

    by_type = [*PERIODS, *(f"types[]={name}" for name in EVENT_TYPES)]
    children = keys("records", of_long + "'thread_opened'")
    threads = [f"threads/sthr_{children[n]}/" for n in (0, len(children) // 2, -1)]
    for thread in ("", *threads):
        yield List(f"/v1/sessions/{long}/{thread}events", seqs, by_type, "page=event_{}_0", 1000)
    yield List(f"/v1/sessions/{sessions[9]}/events", (), by_type, limit=1000)
    by_status = [f"statuses[]={one}" for one in ("idle", "running", "rescheduling", "terminated")]
    yield List(f"/v1/sessions/{long}/threads", seqs, by_status, "page=thread_{}", 1000, ["asc"])
    yield List(f"/v1/sessions/{sessions[9]}/resources", filters=())
    oma = f"/v1/oma/sessions/{long}"
    some = [*PERIODS, "include_hidden=true", "thread=main", f"thread={children[0]}"]
    yield List(f"{oma}/events", seqs, some, "page={}", 1000)
    yield List(f"{oma}/threads", seqs, (), "page={}", 1000, ["asc"])
    yield List(f"{oma}/checkpoints", seqs, PERIODS, "page={}")
    yield List(f"{oma}/turns", seqs, (), "page={}_1", 100, ["asc"])
    yield List(f"{oma}/previews", filters=())

    turns = keys("records", of_chat + "'turn_started'")
    messages = keys("records", of_chat + "'user_message'")
    yield List(f"{OPENAI}/{chat}/turns", turns, (), "after=turn_{}")
    yield List(f"{OPENAI}/{chat}/items", messages, (), "after=msg_{}")
    for turn in (turns[0], turns[-1]):
        yield List(f"{OPENAI}/{chat}/turns/turn_{turn}/items", filters=())

    whose = [f"agent_id={agents[n]}" for n in (0, -1)]
    having = [f"memory_store_id={stores[n]}" for n in (0, -1)]
    narrow = [f"{whose[0]}&agent_version=2", f"deployment_id={keys('deployments')[0]}"]
    yield List("/v1/sessions", sessions, [*USUAL, *whose, *having, *by_status, *narrow])
    ours = [f"statuses[]={one}" for one in ("idle", "running", "waiting")]
    yield List("/v1/oma/sessions", sessions, [*USUAL, *whose, *having, *ours])
    yield List(OPENAI, sessions, whose, "after={}")

    for name in ("agents", "environments", "memory_stores", "vaults"):
        yield List(f"/v1/{name}", keys(name))
    yield List(f"/v1/agents/{agents[0]}/versions", range(1, len(agents)), (), "page=version_{}")
    yield List(f"/v1/vaults/{keys('vaults')[0]}/credentials", keys("credentials"))
    yield List("/v1/files", keys("files"), [f"scope_id={sessions[9]}"], "page=page_{}", 1000)
    ended = ["statuses[]=failed", "statuses[]=failed&statuses[]=running", "statuses[]=completed"]
    yield List("/v1/dreams", keys("dreams"), [*USUAL, *ended])
    rare = ["host=b.example", "verdict=refused", f"session_id={sessions[9]}"]
    rare.append(f"environment_id={keys('environments')[-1]}")
    yield List("/v1/oma/network/audit", keys("passages"), [*PERIODS, *rare])

    yield List("/v1/deployments", keys("deployments"), [*USUAL, whose[0], "status=paused"])
    odd = [narrow[1], "has_error=true", "trigger_type=manual"]
    yield List("/v1/deployment_runs", keys("deployment_runs"), [*PERIODS, *odd], limit=1000)
    deliveries = f"/v1/oma/webhooks/{keys('webhooks')[0]}/deliveries"
    yield List(deliveries, keys("webhook_deliveries"), [*PERIODS, "status=failed"])

    store = f"/v1/memory_stores/{stores[0]}"
    paths = [bytes(path).hex() for path in keys("memories", "path IS NOT NULL", "path")]
    folders = ["depth=1", "path_prefix=/7/", "view=full"]
    yield List(f"{store}/memories", paths, folders, "page=path_{}", orders=["asc"])
    versions = keys("memory_versions", key="seq")
    kinds = ["operation=deleted", "session_id=sesn_7", f"memory_id={keys('memories')[0]}"]
    yield List(
        f"{store}/memory_versions", versions, [*PERIODS, *kinds], "page=seq_{}", 100, ["desc"]
    )
    yield List(f"/v1/oma/memory_stores/{stores[0]}/changes", versions, (), "after={}", 100, ["asc"])

    # These hold what people make by hand, and are paged like the agents.
    for name in ("skills", "models", "oma/skills", "oma/model_cards", "oma/api_keys"):
        yield List(f"/v1/{name}", filters=())


async def fill(url: str, scale: float) -> None:
    database, started = Database(url), time.perf_counter()
    for filler in filling.fillers(scale):
        await database.write(FIRST_TENANT, filler)
    await database.close()
    print(f"Filled in {time.perf_counter() - started:.0f} s", flush=True)


async def measure(rig: Rig, one: List, cpu: bool) -> int:
    """Prints its slowest page, and each filter that misses. Returns how many pages miss."""
    found: dict[str, float] = {}
    clock = ~rig.process.pid << 3 | 2 if cpu else time.CLOCK_MONOTONIC  # clock_getcpuclockid(3)
    for query in one.pages():
        times: list[float] = []
        while len(times) < REPEATS and not (times and times[0] < TARGET_MS / 2):
            started = time.clock_gettime(clock)
            headers = {"openai-beta": "agents=v1"}
            async with rig.http.get(f"{one.path}?{query}", headers=headers) as response:
                body = await response.read()
            times.append((time.clock_gettime(clock) - started) * 1000)
            assert response.ok, (one.path, query, body)
        found[query] = statistics.median(times)
    ranked = sorted(found, key=found.__getitem__)
    print(f"{found[ranked[-1]]:7.1f} ms  {one.path}, {len(found)} pages", flush=True)
    misses = [query for query in ranked if found[query] >= TARGET_MS]
    for query in {query.partition("order=")[0]: query for query in misses}.values():
        print(f"        misses: {found[query]:7.1f} ms  {query}")
    return len(misses)


async def main(options: argparse.Namespace, folder: str) -> None:
    Path(folder).mkdir(exist_ok=True)
    url, rig = options.database_url or f"sqlite:///{folder}/lists.db", Rig(folder)
    rig.environment |= {"HOSTLER_DATABASE_URL": url, "HOSTLER_WARM_SANDBOXES": "0"}
    if not (filled := Path(folder, "filled")).exists():
        await fill(url, options.scale)
        filled.touch()
    with create_engine(url.replace("postgresql:", "postgresql+psycopg:")).begin() as database:
        if options.database_url:
            database.exec_driver_sql("ANALYZE")  # as autovacuum would have by now
        wanted = [one for one in lists(database) if options.only in one.path]
    await rig.start()
    try:
        misses = [await measure(rig, one, options.cpu) for one in wanted]
    finally:
        await rig.stop()
    print(f"{sum(misses)} pages took {TARGET_MS} ms or more")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of a million events")
    parser.add_argument("--keep", help="a folder to fill once and use again")
    parser.add_argument("--only", default="", help="lists whose path holds this")
    parser.add_argument("--database-url", help="of an empty PostgreSQL database")
    parser.add_argument(
        "--cpu", action="store_true", help="time the server's CPU, on a busy machine"
    )
    with tempfile.TemporaryDirectory() as scratch:
        arguments = parser.parse_args()
        uvloop.run(main(arguments, arguments.keep or scratch))
