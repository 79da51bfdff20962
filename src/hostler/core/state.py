"""A session's state, as a pure fold of its records.

It stays small however long the log grows, so every commit stores it as the snapshot.
"""

from copy import copy
from datetime import datetime, timedelta
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from hostler.core import records as r
from hostler.core.cards import ENDLESS_WINDOW
from hostler.core.memory import PlanStep
from hostler.core.outcomes import MOST_KEPT, Goal, Outcome
from hostler.core.record_rules import is_input, phase_of
from hostler.core.records import MAIN, ContextState, Phase, PromptSize, Record, Runner, Standing
from hostler.core.setups import SandboxStatus
from hostler.core.specs import ModelChoice, Session
from hostler.core.usage import Usage


class OpenCall(Struct):
    """A call without a result. One that `awaits_client` is an open action."""

    runner: Runner
    needs_approval: bool
    denied: bool = False
    denial: str | None = None  # what the person who denied it said
    started: bool = False
    approve_within: float | None = None
    expires_at: datetime | None = None
    mcp_server: str | UnsetType = UNSET
    quiet: Literal[True] | UnsetType = UNSET
    reported: Literal[True] | UnsetType = UNSET

    @property
    def awaits_client(self) -> bool:
        return self.needs_approval or (self.runner != "server" and not self.denied)


class Stopwatch(Struct):
    seconds: float = 0
    since: datetime | None = None

    def read(self, at: datetime) -> float:
        return self.seconds + (max((at - self.since).total_seconds(), 0) if self.since else 0)

    def set(self, running: bool, at: datetime) -> None:
        self.seconds, self.since = self.read(at), at if running else None


class Spent(Struct):
    """Since a person last started a turn."""

    steps: int = 0
    usage: Usage = Usage()
    since_seconds: float = 0  # what its `SessionState.clock` read back then


class Birth(Struct):
    parent: str
    name: str | None
    role: r.Role

    @property
    def is_consultant(self) -> bool:
        """It answers once and is closed, and its parent waits for that."""
        return self.role in ("advisor", "grader")


class ThreadState(Struct, omit_defaults=True):
    standing: Standing = field(default_factory=Standing)
    turn: str | None = None
    phase: Phase | None = None
    request: str | None = None  # the model request in flight
    request_is_aside: bool = False
    calls: dict[str, OpenCall] = {}
    async_calls: dict[str, str] = {}  # open too, but holding nothing up; with their tools' names
    held_model: ModelChoice | None = None  # the turn's, if the agent's has changed since it began
    jobs: dict[str, str] = {}  # those that have not ended, with their watchers
    plan: list[PlanStep] = []
    kits: dict[str, Any] = {}
    birth: Birth | None = None
    mail: list[str] = []
    goals: list[Goal] = []
    standing_goal: Goal | None = None
    closing: bool = False  # it has been told to, so it no longer counts against the limit
    spent: Spent = field(default_factory=Spent)
    context: ContextState = field(default_factory=ContextState)
    turn_usage: Usage = Usage()
    usage: Usage = Usage()
    active: Stopwatch = field(default_factory=Stopwatch)

    def apply(self, record: Record) -> None:
        self.phase = phase_of(record) or self.phase
        match record:
            case r.ModelStarted():
                self.request, self.request_is_aside = record.id, record.aside
                if record.prompt:
                    self.context.prompt, self.context.counted = record.prompt, False
                if record.framing:
                    self.context.framing = record.framing.checksum
            case r.ModelEnded(usage=usage):
                self.request = None
                self.usage += usage
                self.turn_usage += usage
                self.spent.usage += usage
                if record.stop and not record.aside:
                    self.spent.steps += 1
                    self.context.last_usage, self.context.counted = usage, True
                    if self.standing_goal:
                        self.standing_goal.stage = "running"
            case r.ToolCall(is_async=True):
                self.async_calls[record.id] = record.name
            case r.ToolCall(permission=permission):
                self.calls[record.id] = OpenCall(
                    record.runner,
                    needs_approval=permission == "ask",
                    denied=permission == "deny",
                    approve_within=record.approve_within,
                    mcp_server=record.mcp_server,
                    quiet=record.quiet,
                    reported=record.reported,
                )
            case r.CallStarted():
                self.calls[record.call_id].started = True
            case r.ToolResult():
                self.calls.pop(record.call_id, None)
                self.async_calls.pop(record.call_id, None)
            case r.StatusChanged():
                self.standing = record.standing
                self.active.set(record.standing.status == "running", record.at)
                for waiting in map(self.calls.get, record.standing.waiting_on):
                    if waiting and waiting.needs_approval and waiting.approve_within:
                        due = record.at + timedelta(seconds=waiting.approve_within)
                        waiting.expires_at = waiting.expires_at or due
            case r.TurnStarted():
                self.turn, self.turn_usage = record.turn, Usage()
            case r.TurnEnded():
                self.turn = self.held_model = None
            case r.SessionUpdated() if self.turn and record.agent:
                held = record.held_model or None
                self.held_model = held and (self.held_model or held)
            # An interrupt or a deadline may have closed the call after its approval was accepted.
            case r.Approval() if call := self.calls.get(record.call_id):
                call.needs_approval, call.expires_at = False, None
                call.denied, call.denial = not record.allow, record.message
            case r.JobStarted():
                self.jobs[record.job_id] = record.watcher
            case r.JobEnded():
                self.jobs.pop(record.job_id, None)
            case r.MessageReceived(sent_id=sent_id) | r.Interrupt(sent_id=str(sent_id)):
                self.mail = [other for other in self.mail if other != sent_id]
            case r.UserMessage(outcome=Outcome() as outcome):
                self.goals = [*self.goals, Goal(outcome.id, record.id, "running")][-MOST_KEPT:]
            case r.OutcomeSet(outcome=new):
                self.standing_goal = (
                    Goal(new.id, record.id, "running", most=new.max_iterations) if new else None
                )
            case r.EvaluationStarted() if goal := self.goal:
                goal.stage, goal.started_in, goal.grader = "evaluating", record.id, record.grader
            case r.EvaluationEnded() if goal := self.goal:
                goal.end_evaluation(record.id, record.result, record.at)
            case r.KitNoted():
                self.kits[record.kit] = record.value
            case r.PlanUpdated():
                self.plan = record.steps
            case r.ResultCut(path=None):
                self.context.shortened = True
            case r.Compacted():
                self.context.start, self.context.shortened = record.keep_from, True
                self.context.compactions += 1
            case r.Rewound():
                self.standing = Standing("idle", record.reason)
                self.turn, self.phase = None, "done" if record.reason else None
                self.async_calls, self.held_model = {}, None
                self.calls, self.plan, self.context = {}, record.plan, copy(record.context)
                self.kits, self.goals = dict(record.kits), [*map(copy, record.goals)]
                self.standing_goal = copy(record.standing_goal)

    def figures(self) -> dict[str, Any]:
        """How full the window is. The provider's count of the last prompt is split by estimate."""
        context = self.context
        size, counted = context.prompt or PromptSize(0, 0, 0, 0), context.last_usage.prompt
        parts = {"system": size.system, "tools": size.tools, "history": size.history}
        estimated = sum(parts.values())
        total = (counted if context.counted else 0) or estimated
        parts = {name: round(n * total / (estimated or 1)) for name, n in parts.items()}
        return {
            "window": size.window if 0 < size.window < ENDLESS_WINDOW else None,
            "requested_window": size.requested_window,
            "received_window": size.received_window,
            "prompt_tokens": total,
            "share": round(total / (size.window or 1), 4),
            "parts": {
                name: {"tokens": n, "share": round(n / (size.window or 1), 4)}
                for name, n in parts.items()
            },
            "cache_read_tokens": context.last_usage.cache_read,
            "cache_hit_rate": round(self.usage.cache_read / (self.usage.prompt or 1), 4),
            "compactions": context.compactions,
        }

    @property
    def waiting_on(self) -> list[str]:
        return [call_id for call_id, call in self.calls.items() if call.awaits_client]

    @property
    def awaits_async_calls(self) -> bool:
        """Whether it has said that it waits for them, having nothing else to do."""
        return any(call_id in self.async_calls for call_id in self.standing.waiting_on)

    @property
    def next_call(self) -> str | None:
        """The call that the server can settle now. None runs ahead of an earlier one."""
        is_behind = False
        for call_id, call in self.calls.items():
            if call.reported and call.started and self.waiting_on:
                continue  # it may be waiting for one of those, as a subagent's call does
            if call.denied or not (is_behind or call.awaits_client):
                return call_id
            is_behind = True
        return None

    @property
    def goal(self) -> Goal | None:
        """The outcome that it works towards. A message's own goes before a standing one."""
        standing = self.standing_goal
        if self.goals and self.goals[-1].is_open and not (standing and standing.grader):
            return self.goals[-1]
        return standing if standing and standing.is_due else None

    @property
    def is_grader(self) -> bool:
        return self.birth is not None and self.birth.role == "grader"

    @property
    def busy(self) -> bool:
        return bool(self.turn or self.mail)

    @property
    def parked(self) -> bool:
        """A turn stays open, with its thread idle, until the threads below have finished."""
        return bool(self.turn) and self.standing.status == "idle"

    @property
    def blocked(self) -> bool:
        waits = self.standing.over_budget or self.standing.needs_worker
        return bool(waits or (self.calls and self.next_call is None))


class FilesState(Struct, omit_defaults=True):
    """None stands for no files. A sandbox of another `generation` must be put back to `root`."""

    root: str | None = None
    baseline: str | None = None
    generation: str = ""
    on_disk: bool = False  # whether a sandbox is expected to hold them, so that a miss is a loss


class SessionState(Struct):
    threads: dict[str, ThreadState] = field(default_factory=lambda: {MAIN: ThreadState()})
    standing: Standing = field(default_factory=Standing)
    usage: Usage = Usage()
    active: Stopwatch = field(default_factory=Stopwatch)
    inputs_taken: int = 0
    updated_at: datetime | None = None
    allowed_commands: list[str] = []  # patterns that a person approved for good
    files: FilesState = field(default_factory=FilesState)
    sandbox: SandboxStatus | UnsetType = UNSET
    setup_error: str | UnsetType = UNSET  # the session has failed for good
    sandboxes_lost: int | UnsetType = UNSET
    had_threads: Literal[True] | UnsetType = UNSET  # even if they were closed or rewound
    unpriced: Literal[True] | UnsetType = UNSET  # whether `usage.cost` leaves some reply out

    def apply(self, record: Record) -> None:
        if thread := self.threads.get(record.thread):  # an input may come after it has closed
            thread.apply(record)
        if type(record) is not r.SandboxChanged:  # which must not put off an expiry
            self.updated_at = record.at
        self.inputs_taken += is_input(record)
        match record:
            case r.ModelEnded():
                self.usage += record.usage
                if record.usage.cost is None and record.stop:
                    self.unpriced = True
                if record.thread != MAIN:
                    self._charge_the_tree(record)
            case r.TurnStarted(woken=False) if thread:
                thread.spent = Spent(since_seconds=self.clock(record.thread).read(record.at))
            case r.StatusChanged(session=Standing() as standing):
                self.standing = standing
                self.active.set(standing.status == "running", record.at)
            case r.Approval(remember=str(pattern)) if pattern not in self.allowed_commands:
                self.allowed_commands.append(pattern)
            case r.ThreadOpened():
                birth = Birth(record.thread, record.agent.spec.name, record.role)
                self.threads[record.id] = ThreadState(birth=birth)
                self.had_threads = True
            case r.MessageSent() if record.to in self.threads:
                self.threads[record.to].mail.append(record.id)
                self.threads[record.to].closing |= record.kind == "close"
            case r.ThreadResumed(closed=closed):
                self.threads[closed.thread] = ThreadState(
                    birth=Birth(record.thread, record.agent.spec.name, record.role),
                    kits=dict(closed.kits or {}),
                    context=copy(closed.context or ContextState()),
                    usage=closed.usage,
                    active=Stopwatch(closed.active_seconds),
                )
            case r.Graded() if (goal := self.threads[MAIN].goal) and goal.grader == record.thread:
                goal.graded_in = record.id
            case r.ThreadClosed():
                self.threads.pop(record.thread, None)
            case r.Checkpointed():
                self.files.root, self.files.on_disk = record.root, True
                if record.reason == "start":
                    self.files.baseline = record.root
            case r.Rewound():
                children = msgspec.convert(record.children, dict[str, ThreadState])
                self.threads = {MAIN: self.threads[MAIN], **children}
                self.standing, self.threads[MAIN].mail = self.threads[MAIN].standing, []
                self.files.root, self.files.baseline = record.root, record.baseline
                self._leave_sandbox(record.id)
            case r.SandboxChanged():
                self.sandbox, self.setup_error = record.status, record.error or UNSET
            case r.Notice(code=r.SANDBOX_LOST):
                self.sandboxes_lost = (self.sandboxes_lost or 0) + 1
            case r.Erased(restart=True):
                self._leave_sandbox(record.id)
            case r.Imported():
                self._leave_sandbox("")
            case r.Forked():
                self._leave_sandbox("")
                self.usage, self.active, self.unpriced = Usage(), Stopwatch(), UNSET
                for thread in self.threads.values():
                    thread.usage, thread.active, thread.spent = Usage(), Stopwatch(), Spent()

    def clock(self, thread_id: str) -> Stopwatch:
        """For a thread's budget. The main thread's runs on while it waits for the others."""
        return self.active if thread_id == MAIN else self.threads[thread_id].active

    def _charge_the_tree(self, ended: r.ModelEnded) -> None:
        """The main thread's turn and budget cover every thread."""
        main = self.threads[MAIN]
        main.turn_usage += ended.usage
        main.spent.usage += ended.usage
        main.spent.steps += bool(ended.stop and not ended.aside)
        if (goal := main.goal) and goal.grader == ended.thread:
            goal.usage = (goal.usage or Usage()) + ended.usage

    def _leave_sandbox(self, generation: str) -> None:
        self.files.generation, self.files.on_disk = generation, False
        for thread in self.threads.values():
            thread.jobs = {}

    @property
    def deadline(self) -> datetime | None:
        """When the first open approval expires."""
        calls = (call for thread in self.threads.values() for call in thread.calls.values())
        return min((call.expires_at for call in calls if call.expires_at), default=None)

    @property
    def expects_something(self) -> bool:
        """Whether it needs an owner after a restart even if no input comes."""
        return bool(self.deadline) or self.has_jobs

    @property
    def has_jobs(self) -> bool:
        return any(thread.jobs for thread in self.threads.values())

    def standing_with(self, thread_id: str, standing: Standing) -> Standing:
        """The session's standing once that thread has the given one."""
        standings = {name: thread.standing for name, thread in self.threads.items()}
        standings[thread_id] = standing
        for status in ("running", "retrying"):
            if any(each.status == status for each in standings.values()):
                return Standing(status)
        if any(thread.mail and not thread.blocked for thread in self.threads.values()):
            return Standing("running")
        waiting_on = [call for each in standings.values() for call in each.waiting_on]
        if any(each.over_budget for each in standings.values()):
            return Standing("waiting", waiting_on=waiting_on, over_budget=True)
        if waiting_on:
            return Standing("waiting", waiting_on=waiting_on)
        if any(thread.turn for name, thread in self.threads.items() if name != thread_id):
            return Standing("running")  # one that is parked is about to go on
        return standings[MAIN]

    def sandbox_status(self, session: Session) -> SandboxStatus:
        """A sandbox that needs no preparing starts within a command, so it counts as there."""
        environment = session.environment
        usual: SandboxStatus = (
            "pending" if environment and environment.needs_preparing else "connected"
        )
        return self.sandbox or usual

    def find_call(self, call_id: str) -> tuple[str, OpenCall] | None:
        for thread_id, thread in self.threads.items():
            if call := thread.calls.get(call_id):
                return thread_id, call
            if call_id in thread.async_calls:
                return thread_id, OpenCall("client", needs_approval=False)
        return None

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


decode_state = msgspec.json.Decoder(SessionState).decode
