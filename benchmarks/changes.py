"""Uploading a folder and summarising its changes: python benchmarks/changes.py [FILES]"""

import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import uvloop
from aiohttp import web
from rig import Rig, open_rig, runs, says

STAGES = {
    "one edit": "echo more >>d0/f0.txt",
    "a new node_modules": "mkdir node_modules && cp -r d1* node_modules",
    "a 20 MB file of two lines, shuffled": "shuf lines >mixed && mv mixed lines",
    "every file edited": 'for f in d*/*; do echo more >>"$f"; done',
    "then one more edit": "echo more >>d0/f0.txt",
}


@contextlib.contextmanager
def timed(rig: Rig, name: str) -> Iterator[None]:
    def cpu() -> float:
        return float(sum(psutil.Process(rig.process.pid).cpu_times()[:4]))

    started, used = time.perf_counter(), cpu()
    yield
    took, used = time.perf_counter() - started, cpu() - used
    print(f"{name:60} {took:7.3f} s, server CPU {used:5.2f} s, {rig.memory_mb:4.0f} MB", flush=True)


def fill(folder: Path, files: int) -> None:
    for number in range(files):
        (inner := folder / f"d{number // 50}").mkdir(exist_ok=True)
        (inner / f"f{number}.txt").write_text(os.urandom(1000).hex("\n", 25) + "\n")
    (folder / "lines").write_text("the first line\nthe other line\n" * 700_000)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)


async def main(files: int) -> None:
    replies: list[web.Response] = []

    async def model(_: web.Request) -> web.Response:
        return replies.pop(0) if replies else says("Done.")

    async with open_rig() as rig:

        async def hostler(*words: str) -> None:
            argv = [sys.executable, "-m", "hostler", *words, "--data-dir", rig.folder]
            quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
            process = await asyncio.create_subprocess_exec(*argv, env=rig.environment, **quiet)
            assert await process.wait() == 0

        async def get(path: str) -> bytes:
            async with rig.http.get(path) as response:
                assert response.ok, await response.text()
                return await response.read()

        rig.model = model
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder), files)
            with timed(rig, f"run --workspace with {files:,} files of 2 KB"):
                await hostler("run", "-w", folder, "--agent=wide", "--environment=wide", "Hello")
            async with rig.http.get("/v1/oma/sessions") as response:
                session = (await response.json())["data"][0]["id"]
            changes = f"/v1/oma/sessions/{session}/changes"
            for name, command in STAGES.items():
                replies.append(runs(command))
                await rig.count_events(session)
                for label in (f"summary after {name}", "  polled again"):
                    with timed(rig, label):
                        await get(changes)
            with timed(rig, "the patch of every file"):
                await get(f"{changes}/patch")
            with timed(rig, "applying every file"):
                await hostler("changes", "--apply", folder)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else 50_000))
