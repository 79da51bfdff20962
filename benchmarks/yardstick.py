"""Hostler beside the floor and a peer: python benchmarks/yardstick.py GENERATOR [--peer COMMAND]

GENERATOR is the folder with the load generator's bench.py and floor.py. COMMAND starts the peer,
drives it with that generator, to which it passes its arguments, and prints the figures as a last
line of JSON. The servers take turns.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from start import free_port, wait_until_healthy

Figures = dict[str, float]
TITLES = {
    "reply_ms": "Message to answer, ms",
    "cold_turn_ms": "New session to first command's answer, ms",
    "step_ms": "Step, ms",
    "step_after_400_ms": "Step after 400 calls, ms",
    "steps_per_s": "Steps a second, 50 sessions",
    "cpu_ms_per_step": "CPU per step, ms",
    "crowd_p95_added_ms": "500 sessions: added delay at p95, ms",
    "crowd_memory_mb": "500 sessions: memory, MB",
    "memory_at_start_mb": "Memory at start, MB",
    "start_to_healthy_s": "Start to healthy, s",
}
# These last a fraction of a second, so one busy moment on the machine would decide them.
BRIEF = ("reply", "cold", "step")
BRIEF_REPEATS = 4


def figures_of(argv: list[str] | str, cwd: Path | None = None) -> Figures:
    done = subprocess.run(argv, cwd=cwd, shell=isinstance(argv, str), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return dict(json.loads(done.stdout.splitlines()[-1]))


def measure(generator: Path, workloads: Sequence[str], floor: bool) -> Figures:
    port, variables = free_port(), {"HOSTLER_API_KEY": "key", "HOSTLER_FIND_LOCAL_MODELS": "0"}
    with tempfile.TemporaryDirectory() as folder:
        argv = ["-m", "hostler", "serve", "--data-dir", folder, "--port", str(port)]
        argv = [str(generator / "floor.py"), str(port), folder] if floor else argv
        started, figures = time.perf_counter(), {}
        server = subprocess.Popen(
            [sys.executable, *argv], env=os.environ | variables, stdout=subprocess.DEVNULL
        )
        try:
            if not floor:
                wait_until_healthy(server, port)
                figures["start_to_healthy_s"] = time.perf_counter() - started
            time.sleep(1)
            options = [
                "--url",
                f"http://127.0.0.1:{port}",
                "--key",
                "key",
                "--pid",
                str(server.pid),
                *workloads,
            ]
            return figures | figures_of([sys.executable, "-B", "bench.py", *options], generator)
        finally:
            server.terminate()
            server.wait()


def shown(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 20 else f"{value:.{digits}g}"


def main(generator: Path, peer: str | None, rounds: int) -> None:
    runs: list[list[Figures]] = [[], [], []]
    for workloads in [(), *[BRIEF] * BRIEF_REPEATS] * rounds:
        runs[0].append(measure(generator, workloads, floor=False))
        runs[1].append(figures_of(" ".join([peer, *workloads])) if peer else {})
        runs[2].append(measure(generator, workloads, floor=True))
        print(*(each[-1] for each in runs), sep="\n", file=sys.stderr)
    print("| Figure | Hostler | Peer | Floor | Better than the peer | Times the floor |")
    print("|---" * 6 + "|")
    for name, title in TITLES.items():
        values = ([run[name] for run in each if name in run] for each in runs)
        ours, theirs, floor = (statistics.median(each) if each else None for each in values)
        assert ours
        gain = theirs and (ours / theirs if name == "steps_per_s" else theirs / ours)
        cells = [*(shown(each, 3) for each in (ours, theirs, floor))]
        cells += [shown(gain) + "x" * bool(gain), shown(floor and ours / floor, 3)]
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("generator", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    main(arguments.generator.resolve(), arguments.peer, arguments.rounds)
