"""The browser's start, and each kind of call: python benchmarks/browser.py"""

import json
import re
import statistics
import time

import psutil
import uvloop
from aiohttp import web
from rig import Json, Rig, closing, frame, open_rig, opening, says

TRIES = 7
PAGE = "<input aria-label=Name><button onclick='this.after(1)'>Add</button>"


async def use(rig: Rig, session: str, name: str, **given: object) -> tuple[float, str]:
    """The call's milliseconds, and its result."""
    block = {"type": "tool_use", "id": f"toolu_{time.time_ns()}", "name": name, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
    body = opening(block) + frame("content_block_delta", index=0, delta=delta) + closing("tool_use")
    answers = [says("Done."), web.Response(body=body, content_type="text/event-stream")]
    times = []

    async def answer(request: web.Request) -> web.StreamResponse:
        times.append(time.perf_counter())
        return answers.pop()

    rig.model = answer
    events: list[Json] = [event async for event in rig.turn(session)]
    (result,) = (event for event in events if event["type"] == "agent.tool_result")
    assert not result["is_error"], result
    return (times[1] - times[0]) * 1e3, result["content"][0]["text"]


async def main() -> None:
    async with open_rig() as rig:
        tools, oma = [{"type": "agent_toolset_20260401"}], {"tools": ["browser"]}
        agent = await rig.post("/v1/agents", name="b", model="wide", tools=tools, _oma=oma)
        offline = {"type": "cloud", "networking": {"type": "limited"}}
        environment = await rig.post("/v1/environments", name="b", config=offline)
        rig.recipes["browser"] = {"agent": agent["id"], "environment_id": environment["id"]}
        for label in ("The server's first start", "Another session's start"):
            session = await rig.new_session("browser")
            ms, _ = await use(rig, session, "browser_navigate", url="about:blank")
            print(f"{label}: {ms:.0f} ms")
        family = psutil.Process(rig.process.pid).children(recursive=True)
        print(f"Memory: {sum(p.memory_full_info().pss for p in family) / 2**21:.0f} MB each")

        async def report(label: str, name: str, **given: object) -> str:
            runs = [await use(rig, session, name, **given) for _ in range(TRIES)]
            print(f"  {label}: {statistics.median(ms for ms, _ in runs):.0f} ms")
            return runs[-1][1]

        for rows in (50, 5000):
            print(f"A page of {rows} links")
            content = PAGE + "".join(f"<p><a href={n}>Row {n}</a></p>" for n in range(rows))
            await use(rig, session, "write", file_path="page.html", content=content)
            shown = await report("navigate", "browser_navigate", url="/workspace/page.html")
            field, button = re.findall(r"ref=(\w+)", shown)[:2]
            await report("type", "browser_act", action="type", ref=field, text="Ada")
            await report("click", "browser_act", action="click", ref=button)
            await report("search", "browser_snapshot", search="Row 42")
            await report("screenshot", "browser_screenshot")


if __name__ == "__main__":
    uvloop.run(main())
