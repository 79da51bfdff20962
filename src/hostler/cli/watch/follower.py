"""What a session is doing, from its stream, with no regard to how that is shown."""

import threading
from collections.abc import Callable
from itertools import islice
from typing import Any

from hostler.cli.client import Client
from hostler.cli.lookup import SESSIONS
from hostler.cli.text import Json, age, one_line, tokens
from hostler.cli.watch.crew import Crew
from hostler.core.errors import HostlerError

HISTORY = 300  # records read again on joining: enough for context and for any open call
_OF_QUESTIONS = ("tool_call", "approval", "tool_result", "status")
_OF_EVALUATIONS = ("outcome_id", "iteration", "result", "explanation")
RESTING = ("idle", "waiting")
# The exit statuses of `run` and `attach`. Any other outcome is 1.
EXIT_STATUSES = {"completed": 0, "idle": 0, "refused": 3, "unsatisfied": 5}
EXIT_STATUSES |= dict.fromkeys(("waiting", "running", "background"), 4)
INTERRUPTED = 130


def message(text: str) -> Json:
    return {"type": "user_message", "content": [{"type": "text", "text": text}]}


def title_of(text: str) -> str:
    return one_line(text, 80)


def text_of(record: Json) -> str:
    return "\n".join(part.get("text", f"[{part['type']}]") for part in record["content"])


def outcome_of(session: Json) -> str:
    """`background` is a completed turn whose jobs will wake the agent, so not the last word."""
    outcome = str((session["status"] == "idle" and session["reason"]) or session["status"])
    return "background" if outcome == "completed" and session["jobs"] else outcome


class Follower:
    def __init__(self, client: Client, session: Json, *, replay: bool) -> None:
        self.client = client
        self.session = session
        self.path = f"{SESSIONS}/{session['id']}"
        self.cursor = max(session["seq"] - HISTORY, 0)
        self.calls: dict[str, Json] = {}  # those without a result
        self.usage: Json = session["usage"]
        self.answer = ""
        self.failure: Json | None = None
        self.grading: Json | None = None  # makes the next message an outcome
        self.evaluation: Json | None = None  # the turn's latest
        self.resting = False
        self.has_sent = False
        self.interrupted = False  # by us, since our last message
        self.turn_started: str | None = None
        self.phase: str | None = session["phase"]
        self.share: float = session["context"]["share"]  # of the window, by the latest prompt
        self.jobs: dict[str, str] = {id: id for id in session["jobs"]}  # with their commands
        self._window = 0
        self._joined_at: int = session["seq"]
        self._replay = replay
        self._may_rest = True
        self._approved: set[str] = set()
        self._crew = Crew(session)
        self._delegating = False  # whether the main thread has stopped to wait for others
        self._job_threads: dict[str, str] = {}
        self._asked: str | None = None

    def listen(self, deliver: Callable[[Json | HostlerError], object], *, deltas: bool) -> None:
        """`deliver` is called from another thread, and has to get each item to `take`."""

        self._find_old_questions()

        def read() -> None:
            try:
                for item in self.client.stream(self.session["id"], self.cursor, deltas=deltas):
                    deliver(item)
            except HostlerError as error:
                deliver(error)

        threading.Thread(target=read, daemon=True).start()

    def _find_old_questions(self) -> None:
        """Other threads may have written much since one began to wait."""
        if not (self.cursor and self.session["threads"]):
            return
        for thread in self.client.each(f"{self.path}/threads"):
            if thread["status"] == "waiting":
                latest = self.client.each(f"{self.path}/events", thread=thread["id"], order="desc")
                for record in reversed([*islice(latest, HISTORY)]):
                    if record["seq"] <= self.cursor and record["type"] in _OF_QUESTIONS:
                        self._apply(self._crew.take(record), is_new=False)

    def take(self, item: Json | HostlerError) -> Json | None:
        """Returns the item if it is to be shown. A result comes with its `call`."""
        if isinstance(item, HostlerError):
            raise item
        if item["type"] == "delta":
            return item
        self.cursor, self.resting = item["seq"], False
        is_new = self.cursor > self._joined_at
        item = self._apply(self._crew.take(item), is_new)
        return item if is_new or self._replay else None

    def _apply(self, record: Json, is_new: bool) -> Json:
        main = record["thread"] == "main"
        if main:
            self._measure(record)
        match record["type"]:
            case "turn_started" if main:
                self.answer, self.failure, self.turn_started = "", None, record["at"]
                self.evaluation = None
            case "evaluation_ended":
                self.evaluation = {key: record[key] for key in _OF_EVALUATIONS}
            case "turn_ended" if main:
                self.failure = record.get("failure")
                if self._delegating and record["reason"] != "completed":
                    self.answer = ""  # it only said that it would wait
                took = age(self.turn_started or record["at"]) - age(record["at"])
                return record | {
                    "seconds": took,
                    "jobs": list(self.jobs),
                    "short": self._fell_short,
                }
            case "job_started":
                self.jobs[record["job_id"]] = record["command"]
                self._job_threads[record["job_id"]] = record["thread"]
            case "thread_closed":
                owners = self._job_threads
                self.jobs = {
                    j: c for j, c in self.jobs.items() if owners.get(j) != record["thread"]
                }
            case "job_ended":
                self.jobs.pop(record["job_id"], None)
            case "model_started" if not record.get("aside"):
                self._may_rest = False
                self.answer = "" if main else self.answer
            case "agent_message" if main and record.get("alone"):
                self.answer = record["text"]
            case "agent_message" if main:
                self.answer = "\n\n".join(filter(None, [self.answer, record["text"]]))
            case "model_ended" if is_new:
                self.usage = _sum(self.usage, record["usage"])
            case "tool_call":
                self.calls[record["id"]] = record
                self.answer = "" if main else self.answer  # what leads up to a call is no answer
            case "approval":
                self._approved.add(record["call_id"])
                if record["remember"] and is_new:
                    self.session["allowed_commands"].append(record["remember"])
            case "tool_result":
                self._approved.discard(record["call_id"])
                return record | {"call": self.calls.pop(record["call_id"], None)}
            case "status" if record["session"]:
                self._may_rest = record["session"]["status"] in RESTING
        return record

    def _measure(self, record: Json) -> None:
        self.phase = record.get("phase") or self.phase
        if record["type"] in ("model_started", "turn_started"):
            self._delegating = False
        elif record["type"] == "status" and record["standing"]["status"] == "idle":
            self._delegating = True
        if record.get("aside"):
            return
        if record["type"] == "model_started" and record["prompt"]:
            self._window = record["prompt"]["window"]
        elif record["type"] == "model_ended" and self._window:
            prompt = tokens(record["usage"] | {"output": 0})
            self.share = prompt / self._window or self.share

    def settle(self) -> bool:
        """Whether nothing more happens without us. Only the server knows of inputs on their way."""
        if self._may_rest and not self.resting:
            self.session = self.client.get(self.path)
            self.resting = self.session["status"] in RESTING and self.session["seq"] <= self.cursor
            self.resting &= not self.session.get("awaits_worker")
        return self.resting

    @property
    def question(self) -> Json | None:
        """The first call that waits for a person."""
        waiting_on = self.session["waiting_on"] if self.resting else []
        if not (self.resting or self.interrupted) and self.cursor >= self._joined_at:
            waiting_on = [id for id in self._crew.waiting_on if self._is_for_us(id)]
        # One that has been put stays first, however the threads are ordered.
        waiting_on = sorted(waiting_on, key=lambda id: id != self._asked)
        self._asked = next(iter(waiting_on), None)
        return next((self.calls[id] for id in waiting_on if id in self.calls), None)

    def _is_for_us(self, call_id: str) -> bool:
        call = self.calls.get(call_id)
        return bool(call and (call["runner"] == "client" or self.needs_approval(call)))

    def needs_approval(self, call: Json) -> bool:
        return call["permission"] == "ask" and call["id"] not in self._approved

    def send(self, event: Json) -> None:
        sent = event
        if self.grading and event["type"] == "user_message":
            sent, self.grading = self.grading | {"description": text_of(event)}, None
        self.client.post(f"{self.path}/events", {"events": [sent]})
        self.has_sent = True
        self._crew.answered(event.get("call_id", ""))
        self.resting, self.interrupted = False, event["type"] == "interrupt"
        if event["type"] == "user_message" and not self.session["title"]:
            self.session = self.client.post(self.path, {"title": title_of(text_of(event))})

    @property
    def outcome(self) -> str:
        outcome = outcome_of(self.session) if self.resting else "running"
        return "unsatisfied" if outcome == "completed" and self._fell_short else outcome

    @property
    def _fell_short(self) -> bool:
        return self.evaluation is not None and self.evaluation["result"] != "satisfied"

    @property
    def exit_status(self) -> int:
        if self.outcome == "interrupted" or (self.interrupted and not self.resting):
            return INTERRUPTED
        return EXIT_STATUSES.get(self.outcome, 1)


def _sum(total: Json, more: Json) -> dict[str, Any]:
    return total | {name: (total.get(name) or 0) + n for name, n in more.items() if n is not None}
