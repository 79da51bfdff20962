"""Follows a session with nobody at a keyboard. Progress goes to standard error."""

import contextlib
import json
import queue
import signal
import sys
from time import monotonic

from hostler.cli.text import Json, note
from hostler.cli.watch.blocks import draw, new_console
from hostler.cli.watch.calls import whole_call
from hostler.cli.watch.follower import Follower, message
from hostler.cli.watch.render import render
from hostler.core.errors import HostlerError

TICK_SECONDS = 0.1
JOB_GRACE_SECONDS = 1  # the end of a job may be on its way as the turn ends
_MORE_TO_COME = ("tool_call", "model_started", "reminder", "job_ended", "message_received")


class Plain:
    """With `events`, each record is printed as a line of JSON in place of progress."""

    def __init__(self, follower: Follower, *, events: bool, wait: bool) -> None:
        self._follower = follower
        self._events = events
        self._console = new_console(stderr=True)
        self._held: list[Json] = []
        self._interrupts = 0
        self._wait = wait
        self._heard_at = monotonic()

    def run(self, text: str) -> None:
        """Returns once the session rests, or at a second Ctrl-C."""
        follower = self._follower
        items: queue.SimpleQueue[Json | HostlerError] = queue.SimpleQueue()
        follower.listen(items.put, deltas=False)
        signal.signal(signal.SIGINT, self._on_interrupt)
        with contextlib.suppress(KeyboardInterrupt):
            if text:
                follower.send(message(text))
            while not (items.empty() and follower.settle() and not self._awaits_jobs()):
                if self._interrupts and not follower.interrupted:
                    note("Interrupting. Press Ctrl-C again to leave at once.")
                    follower.send({"type": "interrupt"})
                with contextlib.suppress(queue.Empty):
                    item, self._heard_at = items.get(timeout=TICK_SECONDS), monotonic()
                    if record := follower.take(item):
                        self._show(record)
        if follower.question and not self._events:
            print(*draw(self._console, whole_call(follower.question)), sep="\n", file=sys.stderr)

    def _awaits_jobs(self) -> bool:
        """A job may be a server that never ends, so a script waits only if it says so."""
        if self._follower.outcome != "background" or self._interrupts:
            return False
        return self._wait or monotonic() - self._heard_at < JOB_GRACE_SECONDS

    def _on_interrupt(self, *_: object) -> None:
        self._interrupts += 1
        if self._interrupts > 1:
            raise KeyboardInterrupt

    def _show(self, record: Json) -> None:
        if self._events:
            print(json.dumps(record), flush=True)
        elif record["type"] == "agent_message" and "who" not in record:
            self._held.append(record)  # if it is the answer, it belongs on standard output alone
        elif record["type"] != "user_message":
            shown = "who" in record and not record.get("quiet") and render(record)
            if shown or ("who" not in record and record["type"] in _MORE_TO_COME):
                while self._held:
                    self._print(self._held.pop(0))
            self._print(record)

    def _print(self, record: Json) -> None:
        if block := render(record):
            print(*draw(self._console, block), sep="\n", file=sys.stderr, flush=True)
