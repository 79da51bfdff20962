"""Syncing a large vault, and asking its graph: python benchmarks/notes.py

Each sync is timed as a whole command.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hostler.cli.client import connect
from hostler.cli.local.address import is_owned

IDLE_SECONDS = 3


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(top: Path, count: int) -> None:
    chance, data = random.Random(0), top / "data"
    for number in range(count):
        (folder := top / "vault" / f"topic {number // 100}").mkdir(parents=True, exist_ok=True)
        lines = (f"{'Some words. ' * 20}[[Note {chance.randrange(count)}]]\n" for _ in range(5))
        (folder / f"Note {number}.md").write_text(f"# Note {number}\n\n" + "\n".join(lines))

    def sync(name: str = "vault", *options: str) -> None:
        words = ["notes", "sync", str(top / name), "--data-dir", str(data), *options]
        subprocess.run([sys.executable, "-m", "hostler", *words], check=True, capture_output=True)

    def after_edit(before: Callable[[], object] = lambda: None) -> float:
        with open(top / "vault/topic 0/Note 0.md", "a") as file:
            file.write("[[Note 1]]\n")
        before()
        return timed(sync)

    def engine_gone() -> None:
        while is_owned(data):
            time.sleep(0.1)

    print(f"First sync of {count:,} notes: {timed(sync):.2f} s")
    print(f"After one edit: {statistics.median(after_edit() for _ in range(5)):.2f} s")
    client = connect(data, None)
    store = next(client.each("/v1/memory_stores"))["id"]
    ask = partial(client.get, f"/v1/oma/memory_stores/{store}/notes/backlinks", note="Note 1")
    print(f"Backlinks, the first time: {timed(ask):.2f} s")
    after_edit()
    print(f"Backlinks after one edit: {timed(ask) * 1000:.1f} ms")
    (top / "copy").mkdir()
    print(f"Into an empty folder: {timed(lambda: sync('copy', '--store', store)):.2f} s")
    cold = statistics.median(after_edit(engine_gone) for _ in range(3))
    print(f"After one edit, with no engine running: {cold:.2f} s")
    engine_gone()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=10_000)
    os.environ["HOSTLER_FIND_LOCAL_MODELS"] = "false"
    os.environ["HOSTLER_ENGINE_IDLE_SECONDS"] = str(IDLE_SECONDS)
    with tempfile.TemporaryDirectory() as temporary:
        measure(Path(temporary), parser.parse_args().notes)
