"""Streaming, resuming and long sessions: python benchmarks/run.py [WORKLOAD ...]"""

import asyncio
import resource
import statistics
import subprocess
import sys
import time
from itertools import pairwise

import uvloop
from aiohttp import web
from rig import Model, Rig, closing, open_rig, opening, runs, says, text_delta

Figures = dict[str, float]


def ticking(count: int, gap: float) -> Model:
    """Each delta is the time at which it was sent."""

    async def answer(request: web.Request) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(opening({"type": "text", "text": ""}))
        for _ in range(count):
            await asyncio.sleep(gap)
            await response.write(text_delta(f"{time.perf_counter():.6f} "))
        await response.write(closing("end_turn"))
        return response

    return answer


async def delays_ms(rig: Rig, session: str) -> list[float]:
    return [
        (time.perf_counter() - float(sent)) * 1e3
        async for event in rig.turn(session)
        if event["type"] == "event_delta"
        for sent in event["delta"]["content"]["text"].split()
    ]


async def delta(rig: Rig) -> Figures:
    """From the model's write to the client's read, with deltas 5 ms apart."""
    rig.model = ticking(1000, 0.005)
    delays = await delays_ms(rig, await rig.new_session())
    return {
        "median_ms": statistics.median(delays),
        "p99_ms": statistics.quantiles(delays, n=100)[-1],
    }


async def streaming(rig: Rig) -> Figures:
    """500 sessions at once, each streaming 40 deltas a second for 10 s."""
    rig.model = ticking(400, 0.025)
    sessions = [await rig.new_session() for _ in range(500)]
    each = await asyncio.gather(*(delays_ms(rig, session) for session in sessions))
    delays = [delay for one in each for delay in one]
    return {
        "lost": 500 * 400 - len(delays),
        "median_ms": statistics.median(delays),
        "p99_ms": statistics.quantiles(delays, n=100)[-1],
    }


def working(rig: Rig, steps: int, arrivals: list[float], memory: list[float]) -> Model:
    async def answer(request: web.Request) -> web.StreamResponse:
        body = await request.read()
        if b'"tools"' not in body:
            return says("A summary.")
        arrivals.append(time.perf_counter())
        if len(arrivals) % 500 == 0:
            memory.append(rig.memory_mb)
        if len(arrivals) > steps:
            return says("Done.")
        return runs(f"printf 'n={len(arrivals)}%500s.' '' | cat", len(body) // 4)

    return answer


async def resume(rig: Rig) -> Figures:
    """From a message to the model's request, on a restarted server, after 10,000 events."""
    figures = {}
    for model in ("usual", "wide"):
        rig.model = working(rig, 2500, arrivals := [], [])
        events = await rig.count_events(session := await rig.new_session(model))
        assert events > 10_000
        times = []
        for _ in range(7):
            await rig.stop()
            await rig.start()
            await rig.count_events(await rig.new_session(model))  # the server's own first call
            await asyncio.sleep(0.5)
            started = time.perf_counter()
            await rig.count_events(session)
            times.append((arrivals[-1] - started) * 1e3)
        figures[f"{model}_window_ms"] = statistics.median(times)
    return figures


async def marathon(rig: Rig) -> Figures:
    """5,000 steps in a 32k window."""
    rig.model = working(rig, 5000, arrivals := [], memory := [])
    await rig.count_events(await rig.new_session("narrow"))
    gaps = [(later - earlier) * 1e3 for earlier, later in pairwise(arrivals)]
    return {
        "first_500_step_ms": statistics.median(gaps[:500]),
        "last_500_step_ms": statistics.median(gaps[-500:]),
        "memory_at_1000_mb": memory[1],
        "memory_at_5000_mb": memory[-1],
    }


async def newcomers(rig: Rig) -> Figures:
    """300 new sessions back to back, each with one command: far more than are kept warm."""

    async def answer(request: web.Request) -> web.StreamResponse:
        return says("Done.") if b"tool_result" in await request.read() else runs("echo hi | cat")

    rig.model, times = answer, []
    await rig.count_events(await rig.new_session())
    await asyncio.sleep(1)
    for _ in range(300):
        started = time.perf_counter()
        await rig.count_events(await rig.new_session())
        times.append((time.perf_counter() - started) * 1e3)
    return {"first_15_ms": statistics.median(times[:15]), "later_ms": statistics.median(times[50:])}


async def commands(rig: Rig) -> Figures:
    """Whole runs of the command line: with a server, and then having to start an engine."""
    for _ in range(20):
        await rig.new_session()

    def milliseconds(word: str, pause: float = 0) -> float:
        times = []
        for _ in range(7):
            argv, started = [sys.executable, "-m", "hostler", word], time.perf_counter()
            settings = {"HOSTLER_DATA_DIR": rig.folder, "HOSTLER_ENGINE_IDLE_SECONDS": "1"}
            subprocess.run(argv, env=rig.environment | settings, check=True, capture_output=True)
            times.append((time.perf_counter() - started) * 1e3)
            time.sleep(pause)
        return statistics.median(times)

    figures = {
        f"{w}_ms": milliseconds(w) for w in ("--help", "sessions", "agents", "models", "keys")
    }
    await rig.stop()
    return figures | {"sessions_with_no_owner_ms": milliseconds("sessions", pause=2.5)}


WORKLOADS = {
    each.__name__: each for each in (delta, streaming, resume, marathon, newcomers, commands)
}


async def main(names: list[str]) -> None:
    for name in names:
        async with open_rig() as rig:
            figures = await WORKLOADS[name](rig)
        print(name, {key: round(value, 2) for key, value in figures.items()}, flush=True)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    uvloop.run(main(sys.argv[1:] or list(WORKLOADS)))
