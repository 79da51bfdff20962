"""The pages that lists.py asks for."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import filling
from sqlalchemy import Connection

from hostler.api.anthropic.event_view import SOURCES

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
    *SOURCES,
    "agent.tool_use&types[]=agent.tool_result",
    "agent.tool_use&types[]=session.error",
    "user.message&types[]=agent.message&types[]=session.error",
    f"session.error&{PERIODS[0]}",
]


BY_HAND = """api_keys harnesses invitations mcp_servers members model_cards network/grants
presets replicas sandbox_backends settings skills users webhook_event_types webhooks workspaces"""

# Lists whose time does not depend on what the database holds.
NOT_STORED = {
    "/v1/oma/model_cards/{id:path}/models": "asks a provider",
    "/v1/oma/sessions/{id}/processes": "asks a sandbox",
    "/v1/oma/sessions/{id}/services": "asks a sandbox",
    "/v1/oma/sessions/{id}/files": "reads one folder of a sandbox or a checkpoint",
    "/openai/v1/agents/environments/{id}/files": "reads a sandbox",
    "/v1/oma/sessions/{id}/changes": "compares checkpoints: changes.py",
    "/v1/oma/sessions/{session}/notes": "reads a workspace, into the same graph as a store's",
    "/v1/oma/sessions/{session}/notes/links": "likewise",
    "/v1/oma/sessions/{session}/notes/backlinks": "likewise",
    "/v1/oma/history_stores/{id}/search": "is a search: history_stores.py",
    "/v1/oma/sessions/{id}/rewards": "is one row at most",
    "/v1/oma/deployments/times": "works out a schedule",
    "/v1/oma/skills/{id}/files": "reads one skill's archive",
    "/v1/oma/memory_search": "is a search: recall_speed.py",
}


class List(NamedTuple):
    """`keys` are in rising order, and `cursor` makes a page's parameter from one."""

    path: str
    keys: Sequence[Any] = ()
    filters: Sequence[str] = USUAL
    cursor: str = "page=after_{}"
    limit: int = 100
    orders: Sequence[str] = ("desc", "asc")
    bare: bool = True  # whether it can be asked for without a filter

    def pages(self) -> Iterator[str]:
        for only, order in product([*[""] * self.bare, *self.filters], self.orders):
            keys = self.keys if order == "asc" else self.keys[::-1]
            places = [keys[len(keys) // 2], keys[-min(self.limit, len(keys))]] if keys else []
            for page in ["", *map(self.cursor.format, places)]:
                yield "&".join(filter(None, [only, f"order={order}&limit={self.limit}", page]))


def lists(database: Connection) -> Iterator[List]:
    def keys(table: str, where: str = "1 = 1", key: str = "id") -> list[Any]:
        query = f"SELECT {key} FROM {table} WHERE {where} ORDER BY 1"
        return list(database.exec_driver_sql(query).scalars())

    names = ("long", "chat", "hosted")
    (long,), (chat,), (hosted,) = (keys("sessions", f"agent_id = 'agent_{n}'") for n in names)
    seqs = range(1, keys("heads", f"session_id = '{long}'", "seq")[0])
    sessions, agents, stores = keys("sessions"), keys("agents"), keys("memory_stores")
    of_long, of_chat = (f"session_id = '{one}' AND type = " for one in (long, chat))

    by_type = [*PERIODS, *(f"types[]={name}" for name in EVENT_TYPES)]
    children = keys("records", of_long + "'thread_opened'")
    threads = [f"threads/sthr_{children[n]}/" for n in (0, len(children) // 2, -1)]
    for thread in ("", *threads):
        yield List(f"/v1/sessions/{long}/{thread}events", seqs, by_type, "page=event_{}_0", 1000)
    yield List(f"/v1/sessions/{sessions[10]}/events", (), by_type, limit=1000)
    # In these two, the server's own tool calls are rare.
    for one in (chat, hosted):
        last = keys("heads", f"session_id = '{one}'", "seq")[0]
        yield List(f"/v1/sessions/{one}/events", range(1, last), by_type, "page=event_{}_0", 1000)
    by_status = [f"statuses[]={one}" for one in ("idle", "running", "rescheduling", "terminated")]
    yield List(f"/v1/sessions/{long}/threads", seqs, by_status, "page=thread_{}", 1000, ["asc"])
    yield List(f"/v1/sessions/{sessions[10]}/resources", filters=())
    oma = f"/v1/oma/sessions/{long}"
    some = [*PERIODS, "include_hidden=true", "thread=main", f"thread={children[0]}"]
    yield List(f"{oma}/events", seqs, some, "page={}", 1000)
    yield List(f"{oma}/threads", seqs, (), "page={}", 1000, ["asc"])
    yield List(f"{oma}/checkpoints", seqs, PERIODS, "page={}")
    yield List(f"{oma}/turns", seqs, (), "page={}_1", 100, ["asc"])
    yield List(f"{oma}/traces", seqs[: len(seqs) // 4], (), "page={}", orders=["asc"])
    yield List(f"{oma}/timeline", seqs, (), "page={}", orders=["asc"])
    for name in ("previews", "outcomes", "waiting"):
        yield List(f"{oma}/{name}", filters=())

    turns = keys("records", of_chat + "'turn_started'")
    messages = keys("records", of_chat + "'user_message'")
    yield List(f"{OPENAI}/{chat}/turns", turns, (), "after=turn_{}")
    yield List(f"{OPENAI}/{chat}/items", messages, (), "after=msg_{}")
    for turn in (turns[0], turns[-1]):
        yield List(f"{OPENAI}/{chat}/turns/turn_{turn}/items", filters=())
    yield List(f"{OPENAI}/{chat}/traces", turns, (), "after=turn_{}")
    yield List(f"{OPENAI}/{chat}/artifacts", keys("artifacts"), (), "after={}")
    outcome = keys("records", f"session_id = '{hosted}' AND type = 'outcome_set'")[0]
    yield List(f"{OPENAI}/{hosted}/outcomes/outc_{outcome}/evaluations", filters=())
    yield List(f"{OPENAI}/{long}/subagents", children, (), "after=subagent_{}")
    for child in (children[0], children[-1]):
        subagent = f"{OPENAI}/{long}/subagents/subagent_{child}"
        turn = keys("records", f"{of_long}'turn_started' AND thread = '{child}'")[0]
        for name in ("items", "turns", f"turns/turn_{turn}/items"):
            yield List(f"{subagent}/{name}", filters=())

    whose = [f"agent_id={agents[n]}" for n in (0, -1)]
    having = [f"memory_store_id={stores[n]}" for n in (0, -1)]
    narrow = [f"{whose[0]}&agent_version=2", f"deployment_id={keys('deployments')[0]}"]
    yield List("/v1/sessions", sessions, [*USUAL, *whose, *having, *by_status, *narrow])
    ours = [f"statuses[]={one}" for one in ("idle", "running", "waiting")]
    ours += [f"search={words}" for words in ("tests+pass", "nowhere", sessions[10][-12:])]
    ours += ["model=m", "model=other", "failed=true", "needs_person=true"]
    ours += [f"failed=true&{whose[0]}", f"search=nowhere&{whose[0]}", "search=nowhere&model=m"]
    yield List("/v1/oma/sessions", sessions, [*USUAL, *whose, *having, *ours])
    yield List("/v1/oma/inbox", filters=())
    week = f"start={at(0.5)}&end={at(0.57)}"
    by = [f"{week}&group_by={one}" for one in ("agent", "model", "tool")]
    yield List("/v1/oma/usage", (), by, limit=20, orders=["asc"])
    yield List(OPENAI, sessions, [*whose, "metadata[team]=none"], "after={}")

    for name in ("agents", "environments", "memory_stores", "vaults"):
        yield List(f"/v1/{name}", keys(name))
    yield List(f"/v1/agents/{agents[0]}/versions", range(1, len(agents)), (), "page=version_{}")
    yield List(f"/v1/vaults/{keys('vaults')[0]}/credentials", keys("credentials"))
    yield List("/v1/files", keys("files"), [f"scope_id={sessions[10]}"], "page=page_{}", 1000)
    ended = ["statuses[]=failed", "statuses[]=failed&statuses[]=running", "statuses[]=completed"]
    yield List("/v1/dreams", keys("dreams"), [*USUAL, *ended])
    rare = ["host=b.example", "verdict=refused", f"session_id={sessions[10]}"]
    rare.append(f"environment_id={keys('environments')[-1]}")
    yield List("/v1/oma/network/audit", keys("passages"), [*PERIODS, *rare])

    yield List("/v1/deployments", keys("deployments"), [*USUAL, whose[0], "status=paused"])
    odd = [narrow[1], "has_error=true", "trigger_type=manual"]
    yield List("/v1/deployment_runs", keys("deployment_runs"), [*PERIODS, *odd], limit=1000)
    yield List("/v1/oma/deployments", keys("deployments"))
    yield List(f"/v1/oma/deployments/{keys('deployments')[0]}/runs", keys("deployment_runs"), ())
    yield List("/v1/oma/files", keys("files"), ["role=upload", "role=output"])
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

    place = keys("work_items", key="environment_id")[0]
    yield List(f"/v1/environments/{place}/work", keys("work_items"), PERIODS)
    for one in (place, keys("environment_keys", key="environment_id")[-1]):
        yield List(f"/v1/oma/environments/{one}/keys", keys("environment_keys"), PERIODS)
    notes, first = f"/v1/oma/memory_stores/{stores[1]}/notes", "note=/0.md"
    places = sorted(f"/{n}.md".encode().hex() for n in range(len(paths) // 4))
    yield List(notes, places, (), "page={}_0", 1000, ["asc"])
    yield List(f"{notes}/links", places, [first, "problems=true"], "page={}_0", 1000, ["asc"])
    yield List(f"{notes}/backlinks", places, [first], "page={}_0", 1000, ["asc"], bare=False)
    some = "&".join(f"ids={one}" for one in keys("memories")[:100])
    yield List(f"/v1/oma/memory_stores/{stores[0]}/contents", (), [some], bare=False)
    rare = ["action=rare", "actor_id=key_rare", "action=rare&actor_id=key_usual"]
    yield List("/v1/oma/audit_log", keys("audit_entries"), [*PERIODS, *rare])
    yield List("/v1/oma/policies", keys("policies"))
    yield List(f"/v1/oma/policies/{keys('policies')[0]}/versions", keys("policy_versions"))
    for name, rare in (("loop_events", "outcome=failed"), ("loop_deliveries", "status=failed")):
        only = [rare, "connection_id=conn_rare", f"session_id={chat}", f"{rare}&session_id={chat}"]
        yield List(f"/v1/oma/{name}", keys(name), [*PERIODS, *only])
    for name in ("connectors", "connections", "loops", "notification_channels", "notifications"):
        yield List(f"/v1/oma/{name}", filters=())
    yield List("/v1/oma/rollout_groups", keys("rollout_groups"))
    yield List("/v1/oma/history_stores", keys("history_stores"))
    evals, (suite, *_, last_suite) = "/v1/oma/evals", keys("eval_suites")
    yield List(f"{evals}/suites", keys("eval_suites"), [*PERIODS, f"digest={'0' * 64}"])
    yield List(f"{evals}/runs", keys("eval_runs"), [*PERIODS, f"suite_id={last_suite}"])
    numbers = keys("eval_trials", key="number")
    yield List(f"{evals}/suites/{suite}/cases", numbers, (), "page={}", 1000, ["asc"])
    trials = f"{evals}/runs/{keys('eval_runs')[0]}/trials"
    yield List(trials, numbers, ["status=error"], "page={}", 1000, ["asc"])

    agents_api, after = "/openai/v1/agents", "after={}"
    yield List(agents_api, agents, (), after)
    yield List(f"{agents_api}/environments/templates", keys("environments"), (), after)
    yield List(f"{agents_api}/environments", [f"env_{one[5:]}" for one in sessions], (), after)
    automations = keys("deployments", "pinned = 0")
    yield List(f"{agents_api}/automations", automations, [f"session_id={chat}"], after)
    runs = keys("deployment_runs", "pinned = 0")
    yield List(f"{agents_api}/automations/{automations[0]}/invocations", runs, (), after)
    for name in ("memory_stores", "history_stores"):
        yield List(f"{agents_api}/{name}", keys(name), (), "page=page_{}", orders=["desc"])
    for one in (keys("history_stores")[n] for n in (0, -1)):
        members = f"{agents_api}/history_stores/{one}/sessions"
        yield List(members, sessions, (), "page=page_{}", orders=["desc"])
    yield List(f"{agents_api}/memory_stores/{stores[0]}/notes", keys("memories"), (), after)
    yield List("/openai/v1/files", keys("files"), ["purpose=batch"], after, 1000)
    by_status = ["status=active", "status=archived", "metadata[team]=none"]
    yield List("/openai/v1/vaults", keys("vaults"), by_status, after)
    credentials = f"/openai/v1/vaults/{keys('vaults')[0]}/credentials"
    yield List(credentials, keys("credentials"), by_status, after)

    # These hold what people make by hand, and are paged like the agents.
    for name in ("skills", "models", f"skills/{keys('skills')[0]}/versions"):
        yield List(f"/v1/{name}", filters=())
    for name in ("skills", f"skills/{keys('skills')[0]}/versions", "webhook_endpoints"):
        yield List(f"/openai/v1/{name}", filters=())
    for name in (*BY_HAND.split(), f"skills/{keys('skills')[0]}/versions"):
        yield List(f"/v1/oma/{name}", filters=())
