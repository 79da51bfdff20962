"""No request gets a 500 or no answer, and nothing that was accepted breaks a later read."""

import asyncio
import json
import os
import re
from collections import Counter
from urllib.parse import quote, urlencode

import httpx2
import pytest
from msgspec import inspect

from hostler.api.routing import WEBSOCKET
from tests.accounts import routes
from tests.accounts.test_every_route import ROUTES
from tests.fuzzing import odd

pytestmark = [pytest.mark.long, pytest.mark.timeout(7200)]

# They change what every later request may do.
_LAST = re.compile(r"/(limits|settings|members|users|me|auth|workspaces?)(/|$)")
_ENDS = re.compile(r"/(archive|cancel|stop|kill|redact|rewind|erase)$")
# They wait for as long as they are asked to.
_WAITS = re.compile(r"/work/poll$")


def usual(world):
    ids = {name: world[kind] for name, kind in routes.QUERY_FIELDS.items() if kind}
    ids |= {"agent": world["agents"], "file_id": world["files"], "skill_id": world["skills"]}
    ids |= {"suite": world["suites"], "model": world["models"], "policy": world["policies"]}
    urls = dict.fromkeys(("url", "server_url", "mcp_server_url", "token_endpoint"), world.mcp.url)
    times = {"expression": "0 0 1 1 *", "timezone": "UTC"}
    return ids | urls | times | {"path": "/workspace/a.md", "email": "a@a.test", "data": "YQ=="}


def requests(route, world):
    """Each is a path, a query and a body."""

    def path_of(ids):
        return re.sub(r"{[^}]*}", "{}", route.path).format(*ids)

    ids, maker, given = list(route.ids(world)), odd.Odd(usual(world)), {}
    for name, special in routes.requests(world).items():
        method, end = name.split()
        given |= special if method == route.method and route.path.endswith(end) else {}
    path, query, body = path_of(ids), given.get("params", {}), given.get("json")
    if query_type := route.operation.query_type and inspect.type_info(route.operation.query_type):
        query = maker.right(query_type) | query
    if body_type := route.operation.body_type and inspect.type_info(route.operation.body_type):
        body = world.bodies.get(path) or body or maker.right(body_type)
    right = b"" if body is None else json.dumps(body).encode()

    for at in range(len(ids)):
        for text in (*odd.TEXTS[1:7], str(2**63), str(2**31)):
            yield path_of([*ids[:at], quote(text, safe=""), *ids[at + 1 :]]), query, right
    for one in maker.values(query_type, query) if query_type else ():
        yield path, one, right
    if route.method == "POST":
        yield from ((path, query, raw) for raw in odd.RAW)
        for one in maker.values(body_type, body) if body_type else odd.within(body):
            yield path, query, json.dumps(one).encode()
    yield path, query, right


async def status_of(client, method, path, query, body):
    words = {name: one for name, one in query.items() if one is not None}
    url, headers = f"{path}?{urlencode(words, True)}", {"content-type": "application/json"}
    try:
        async with client.stream(method, url, content=body, headers=headers) as answer:
            if "event-stream" not in answer.headers.get("content-type", ""):
                await answer.aread()
            return answer.status_code
    except httpx2.TransportError as error:
        return type(error).__name__


def order(route):
    ends = route.method == "DELETE" or bool(_ENDS.search(route.path))
    last = route.method != "GET" and bool(_LAST.search(route.path))
    return last, ends, route.method == "GET", -len(route.path)


def chosen_routes():
    only = re.compile(os.environ.get("FUZZ_ROUTES", ".*"))
    answering = [one for one in ROUTES if one.method != WEBSOCKET and not _WAITS.search(one.path)]
    return sorted((route for route in answering if route.is_(only)), key=order)


async def test_odd_requests(world):
    wrong, total = [], Counter()
    for route in chosen_routes():
        client = world.admin if "/oma/me" in route.path else world.http
        waiting, statuses = requests(route, world), Counter()

        async def send(route=route, client=client, waiting=waiting, statuses=statuses):
            for path, query, body in waiting:
                statuses[status := await status_of(client, route.method, path, query, body)] += 1
                if isinstance(status, str) or status >= 500:
                    said = re.sub(r"(.{1,5}?)\1{20,}", r"\1\1…", f"{path} {query} {body}")
                    wrong.append(f"{status}: {route.method} {said[:1000]}")
                    print(wrong[-1], flush=True)

        await asyncio.gather(*(send() for _ in range(4)))
        print(route.method, route.path, dict(statuses), flush=True)
        total += statuses
        if route.method == "POST" and "/evals/runs" in route.path:  # some have the most trials
            for run in (await client.get("/v1/oma/evals/runs?limit=100")).json()["data"]:
                await client.post(f"/v1/oma/evals/runs/{run['id']}/cancel")
    print(dict(total))
    assert not wrong, "\n".join(wrong)
    assert "Traceback" not in world.server.output, f"See {world.server.folder}/server.log"
