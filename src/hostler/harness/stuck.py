"""Tells an agent that goes in circles from one that polls or makes progress."""

import re
from datetime import timedelta
from typing import Literal

import msgspec

from hostler.core.records import ToolCall, ToolResult

LONGEST_CYCLE = 8
# How many rounds of the same steps with the same results earn a nudge, and then a stop.
# Steps that succeed get more, since a command can have an effect and print nothing.
FAILING_ROUNDS = (3, 6)
OTHER_ROUNDS = (5, 25)

_WAITS = re.compile(r"(?:\\[nt]|\b)(?:sleep|wait)(?![a-z])", re.IGNORECASE)
_SHORTEST_WAIT = timedelta(milliseconds=200)
# Timings and addresses differ between two runs of the same failure.
_NOISE = re.compile(r"(?<![\d.])\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b|0x[0-9a-f]+|\d\d:\d\d:\d\d")
_encode = msgspec.json.Encoder(order="sorted").encode


class Repeats:
    """A step is its calls with their results. One that waited on purpose is a poll, and resets."""

    def __init__(self) -> None:
        self.nudged = False
        self._calls: dict[str, ToolCall] = {}
        self._step = 0
        self._failed = self._waited = False
        self._recent: list[int] = []
        self._failures: list[bool] = []
        # For each cycle length, how many steps in a row equalled the one that far before them.
        self._runs = [0] * LONGEST_CYCLE

    def called(self, call: ToolCall) -> None:
        self._calls[call.id] = call

    def answered(self, result: ToolResult) -> None:
        if (asked := self._calls.pop(result.call_id, None)) is None:
            return
        call, output = _encode((asked.name, asked.input)), _encode(result.content)
        self._step += hash((call, _NOISE.sub("", output.decode()) if result.is_error else output))
        self._failed |= result.is_error
        if result.at - asked.at >= _SHORTEST_WAIT and result.error != "timeout":
            self._waited |= bool(_WAITS.search(call.decode()))
        if not self._calls:
            self._end_step()

    def _end_step(self) -> None:
        if self._waited:
            self._recent, self._failures = [], []
        if self._step in self._recent:
            matches = [self._step == earlier for earlier in self._recent]
            matches += [False] * (LONGEST_CYCLE - len(matches))
            self._runs = [n + 1 if same else 0 for n, same in zip(self._runs, matches, strict=True)]
        else:
            self._runs, self.nudged = [0] * LONGEST_CYCLE, False
        self._recent = [self._step, *self._recent[: LONGEST_CYCLE - 1]]
        self._failures = [self._failed, *self._failures[: LONGEST_CYCLE - 1]]
        self._step, self._failed, self._waited = 0, False, False

    def verdict(self) -> Literal["nudge", "stop"] | None:
        for length, run in enumerate(self._runs if any(self._runs) else (), start=1):
            nudge, stop = FAILING_ROUNDS if any(self._failures[:length]) else OTHER_ROUNDS
            rounds = 1 + run // length
            if rounds >= stop and self.nudged:
                return "stop"
            if rounds >= nudge and not self.nudged:
                return "nudge"
        return None
