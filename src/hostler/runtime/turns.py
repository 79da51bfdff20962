"""Opens, resumes, interrupts and closes one thread's turns, around whichever harness it has."""

import asyncio
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import UNSET

from hostler.core import plans, threads
from hostler.core.context import BudgetReached, TurnFailed
from hostler.core.errors import HostlerError, Unavailable
from hostler.core.ids import new_id, now
from hostler.core.records import (
    MAIN,
    Approval,
    EndReason,
    ErrorRaised,
    Failure,
    Input,
    Interrupt,
    JobEnded,
    MessageReceived,
    ModelEnded,
    Notice,
    OutcomeSet,
    PlanUpdated,
    Record,
    SandboxChanged,
    SessionUpdated,
    Standing,
    ThreadClosed,
    ToolResult,
    TurnEnded,
    TurnStarted,
)
from hostler.core.state import SessionState
from hostler.core.usage import Usage
from hostler.harness.base import Harness
from hostler.runtime.budgets import EXHAUSTED
from hostler.runtime.context import Context, Parts
from hostler.runtime.grading import Grading
from hostler.runtime.journal import RETRY_SECONDS, Closing
from hostler.runtime.reports import report
from hostler.runtime.setups.gate import Gate
from hostler.runtime.thread import MESSAGES, AsyncResult, Thread
from hostler.runtime.tool_calls import failed

if TYPE_CHECKING:
    from hostler.runtime.tree import Tree

logger = logging.getLogger(__name__)


_STOPS = (Interrupt, ThreadClosed)


def _nothing(_: SessionState) -> Sequence[Record]:
    return ()


class Turns:
    def __init__(self, thread: Thread, tree: "Tree", parts: Parts) -> None:
        self.active = False
        self._tree = tree
        self._computers = parts.computers
        self.thread = thread
        self._context = Context(thread, parts, tree)
        self._checkpoints = self._context.checkpoints
        self._gate = Gate.of(thread, self._checkpoints)
        self._lazy = parts.lazy
        self._credentials = parts.credentials
        self._load_harness = parts.load_harness
        self._watcher = parts.jobs.id
        self._harness: Harness | None = None
        self._in_harness: asyncio.Task[object] | None = None
        self._interrupting = False
        self._answered = False
        self._offered: list[Input] = []

    @property
    def has_work(self) -> bool:
        thread = self.thread
        if self._answered or thread.queued(_STOPS) or (self._gate and self._gate.has_work):
            return True
        if thread.state.calls and self._late():
            return True
        if thread.state.standing.over_budget:
            return not thread.is_over_budget
        if thread.state.parked and not self._awaits_threads:
            return True
        return not thread.state.blocked and bool(thread.queued(MESSAGES))

    @property
    def _awaits_threads(self) -> bool:
        return threads.busy_below(self.thread.journal.state.threads, self.thread.id)

    @property
    def _grading(self) -> Grading:
        return Grading(self.thread, self._context)

    def open_turn(self, woken: bool = False) -> None:
        """The record has its turn's id, so a turn can be found by the index of ids."""
        if self.thread.id != MAIN:
            self._tree.open_turns_above(self.thread.id)
        turn, cache_ttl = new_id(), self.thread.model.tuning.cache_ttl or UNSET
        self.thread.append(TurnStarted(id=turn, turn=turn, woken=woken, cache_ttl=cache_ttl))
        self._checkpoints.start_turn()

    def receive(self) -> None:
        """Act on new inputs. Messages wait for the next step; all others take effect at once."""
        thread = self.thread
        if not thread.journal.inputs:
            return
        for one in thread.queued(
            (Approval, ToolResult, SessionUpdated, OutcomeSet, JobEnded, SandboxChanged)
        ):
            if isinstance(one, JobEnded) and one.text:
                continue
            if isinstance(one, Approval | ToolResult):
                self._answered |= one.call_id in thread.state.calls
            elif isinstance(one, SessionUpdated):
                if one.agent is not UNSET:
                    thread.session.agent = one.agent
                    self._tree.share_tools()
                if one.vault_ids is not UNSET or (one.agent and one.agent.spec.mcp_servers):
                    self._tree.change_secrets(one.vault_ids)
                if one.resources is not UNSET:
                    self._tree.set_resources(one.resources)
                if one.budget_usd is not UNSET:
                    thread.root.budget_usd = one.budget_usd
                if one.budget_ends_turn is not UNSET:
                    thread.root.budget_ends_turn = one.budget_ends_turn
            elif isinstance(one, OutcomeSet):
                self._grading.make_way(one)
            thread.take([one])
        if self._in_harness and not self._interrupting and thread.queued(_STOPS):
            self._interrupting = True
            self._in_harness.cancel()

    async def run(self) -> None:
        """Work until the thread is idle or waits for its client."""
        thread = self.thread
        if thread.state.standing.status in ("running", "retrying"):
            self._close_request()
            thread.append(Notice(code="resumed", message="The turn resumed after a restart."))
        self._notice_lost_jobs()
        while True:
            self.receive()
            closing = await self._work()
            self.receive()  # resting vouches for every input that was fetched
            if not self.has_work and await self._rest(closing):
                break
        self.active = False
        self._tree.announce()
        thread.journal.poke()

    async def _rest(self, closing: Closing) -> bool:
        """A closing can be held back for the inbox only while no other thread appends."""
        thread = self.thread
        if thread.id == MAIN and self._tree.active == 1:
            rested = await thread.rest(lambda state: closing(state) or self._overdue(state))
            return rested and not self._overdue(thread.journal.state)
        thread.append(*closing(thread.journal.state))
        if overdue := self._overdue(thread.journal.state):
            self._tree.main.append(*overdue)
        goes_on = self._tree.active > 1 and thread.journal.state.standing.status == "running"
        return goes_on or await thread.rest(_nothing)

    def _overdue(self, state: SessionState) -> Sequence[Record]:
        """Mail keeps a session running. An order to an idle thread has no status to end that."""
        if len(state.threads) == 1 and not state.threads[MAIN].calls:
            return ()
        record = self._tree.main.status_record(state, state.threads[MAIN].standing)
        waits = record.session and record.session.status == "waiting"
        return [record] if waits and state.standing.status == "running" else ()

    async def _work(self) -> Closing:
        """What it returns is committed only if no input has come in the meantime."""
        thread, state = self.thread, self.thread.state
        answered, self._answered = self._answered | self._expire_approvals(), False
        if thread.queued(_STOPS):
            return await self._interrupt()
        if state.turn is None:
            if self._gate and not await self._passes(self._gate):
                return _nothing
            if not (messages := thread.queued(MESSAGES)):
                return _nothing
            by_others = (JobEnded, MessageReceived) if thread.id == MAIN else JobEnded
            self.open_turn(woken=all(isinstance(one, by_others) for one in messages))
        elif state.standing.over_budget:
            if thread.is_over_budget:
                return _nothing
        elif state.parked and self._awaits_threads and not thread.queued(MESSAGES):
            return _nothing
        elif state.blocked:
            return self._waiting if answered or state.standing.status != "waiting" else _nothing
        elif state.awaits_async_calls and not thread.queued(MESSAGES):
            return _nothing
        thread.set_status("running")
        return await self._run_harness()

    async def _passes(self, gate: Gate) -> bool:
        """An interrupt need not wait for a set-up."""
        task = self._in_harness = asyncio.current_task()
        assert task
        try:
            return await gate.opens(self._lazy.runtime.sandboxes)
        except asyncio.CancelledError:
            if not self._interrupting or task.uncancel():
                raise
            return False
        finally:
            self._in_harness, self._interrupting = None, False

    async def _run_harness(self) -> Closing:
        task = self._in_harness = asyncio.current_task()
        assert task
        self._offered, failure = self.thread.queued(MESSAGES), None
        try:
            await self._learn_secrets()
            if self._harness is None:
                name = self.thread.session.agent.spec.extensions.harness
                self._harness = self._load_harness(name)()
            outcome = await self._run_graded(self._harness)
        except BudgetReached:
            if not self.thread.root.budget_ends_turn:
                paused = Standing("waiting", over_budget=True)
                self.thread.append(self.thread.status_record(self.thread.journal.state, paused))
                return _nothing
            failure = EXHAUSTED
        except asyncio.CancelledError:
            if not self._interrupting or task.uncancel():
                raise
            return _nothing
        except TurnFailed as error:
            failure = error.failure
        except Exception as error:
            logger.exception("A turn of %s failed", self.thread.session.id)
            cause = error.message if isinstance(error, HostlerError) else type(error).__name__
            failure = Failure("internal", f"The server could not go on: {cause}")
        finally:
            self._in_harness, self._interrupting, self._answered = None, False, False
        if failure or outcome == "refused":
            await self._end("failed" if failure else "refused", failure)
            return _nothing
        if self.thread.state.calls:  # one that the server could settle is held by a thread below
            return self._parking if self.thread.state.next_call else self._waiting
        if self._awaits_threads:
            return self._parking
        if self.thread.state.async_calls:
            return self._waiting
        if self.thread.id != MAIN and self.has_work:
            return _nothing
        await self._save_files()
        if self._awaits_threads:  # a job has woken one meanwhile
            return self._parking
        if self.thread.id != MAIN:
            await self._sign_off(outcome, None, tell=True)
            return _nothing
        return lambda state: self._ending(state, outcome)

    async def _run_graded(self, harness: Harness) -> Literal["completed", "refused"]:
        state = self.thread.state
        while True:
            if (goal := state.goal) and goal.grader and not await self._grading.settle(goal):
                return "completed"
            ending = await harness.run(self._context)
            graded = ending == "completed" and (state.goal or state.is_grader)
            if not (graded and await self._grading.follow_up()):
                return ending

    async def _learn_secrets(self) -> None:
        thread = self.thread
        while thread.session.may_have_secrets:
            try:
                thread.mask = await self._credentials.mask(thread.journal.tenant, thread.session)
                return
            except Unavailable:
                await asyncio.sleep(RETRY_SECONDS)

    async def _interrupt(self) -> Closing:
        """Messages sent before the interrupt belong to the turn it ends; later ones start anew."""
        thread = self.thread
        stop = thread.queued(_STOPS)[0]
        assert isinstance(stop, _STOPS)
        if thread.state.turn is None and thread.queued((*MESSAGES, *_STOPS))[0] is not stop:
            self.open_turn()
        self._close_open_work("The user interrupted the turn")
        alone = isinstance(stop, Interrupt) and not stop.all_threads and self._awaits_threads
        alone &= not (thread.state.goal and thread.state.goal.grader)
        if thread.state.turn and thread.state.standing.status == "idle":
            thread.set_status("running")
        if not alone:
            await self._stop_threads(close=isinstance(stop, ThreadClosed))
        queued = thread.queued((*MESSAGES, *_STOPS))
        thread.take(queued[: queued.index(stop)])
        if isinstance(stop, ThreadClosed):
            if thread.state.turn:
                await self._end("interrupted", tell=stop.by_user)
            await self._close(stop)
            return _nothing
        thread.take([stop])
        self._grading.abandon("interrupted")
        if alone:
            return self._parking
        if thread.state.turn:
            await self._end("interrupted", tell=stop.sent_id is UNSET)
        return _nothing

    async def _stop_threads(self, close: bool = False) -> None:
        """Nothing works on for a thread that has stopped, and nothing that it sent wakes it."""
        thread, tree = self.thread, self.thread.journal.state.threads

        told: dict[str, str] = {}

        def done() -> bool:
            children = threads.children(tree, thread.id)
            left = {name: child for name, child in children.items() if close or child.busy}
            for name, child in left.items():
                if told.get(name) not in child.mail:  # a sibling's mail may have woken it again
                    thread.append(order := threads.order(name, "close" if close else "stop"))
                    told[name] = order.id
            return not left

        if len(tree) > 1:
            await self._tree.until(done)
        if told or thread.id == MAIN:
            thread.take(thread.queued((MessageReceived,)))

    async def _end(
        self, reason: EndReason, failure: Failure | None = None, *, tell: bool = True
    ) -> None:
        """End the turn now, whatever waits in the inbox."""
        thread = self.thread
        self._close_open_work("The turn failed")
        await self._stop_threads()
        if failure:
            # What a failing harness left in the inbox would start the same turn again and again.
            thread.take([one for one in thread.queued(MESSAGES) if one in self._offered])
            thread.append(ErrorRaised(failure=failure, will_retry=False))
        self._grading.abandon(reason, failure)
        if (steps := plans.stopped(thread.state.plan)) != thread.state.plan:
            thread.append(PlanUpdated(steps=steps))  # its harness may not even be loaded
        await self._save_files()
        await self._stop_threads()  # a job may have woken one meanwhile
        await self._sign_off(reason, failure, tell)

    async def _sign_off(self, reason: EndReason, failure: Failure | None, tell: bool) -> None:
        """A child tells its parent how it went."""
        thread, birth = self.thread, self.thread.state.birth
        if thread.state.is_grader and tell:
            thread.append(self._grading.report(reason, failure))
        elif birth and tell:
            thread.append(report(thread, birth, reason, failure))
        thread.append(*self._ending(thread.journal.state, reason, failure))
        if birth and birth.is_consultant:
            await self._close(ThreadClosed())
        self._tree.announce()

    async def _close(self, closed: ThreadClosed) -> None:
        thread, journal = self.thread, self.thread.journal
        if thread.id not in journal.state.threads:
            return
        if closed in journal.inputs:
            journal.inputs.remove(closed)
        closed.agent_name, closed.usage = thread.session.agent.spec.name, thread.state.usage
        closed.active_seconds = round(thread.state.active.seconds, 3)
        closed.context, closed.kits = thread.state.context, thread.state.kits
        closed.parent = next(threads.above(journal.state.threads, thread.id))
        thread.append(closed)
        self._tree.drop_strays()
        self._tree.announce()
        if sandbox := self._computers.live(thread.session.id):
            await sandbox.end_shells(thread.id)

    async def _save_files(self) -> None:
        """A fault here would come again on each resume, and so keep the turn from ever ending."""
        try:
            await self._context.end_turn()
        except Unavailable:
            raise
        except Exception as error:
            logger.exception("Could not save the files of %s", self.thread.session.id)
            message = f"The files or outputs were not saved ({type(error).__name__})."
            self.thread.append(Notice(code="checkpoint_failed", message=message))

    def _close_open_work(self, why: str) -> None:
        self._close_request()
        for call_id, call in list(self.thread.state.calls.items()):
            if call.started or (call.runner != "server" and not call.needs_approval):
                text = f"{why}, so this call was cut short. It may have had effects."
            else:
                text = f"{why}, so this call was not run."
            self.thread.append(failed(call_id, "interrupted", text))
        self.thread.take(self.thread.queued((AsyncResult,)))
        for call_id in list(self.thread.state.async_calls):
            text = f"{why}, so no result will come. The call may have had effects."
            self.thread.append(failed(call_id, "interrupted", text))

    def _late(self) -> list[str]:
        calls = self.thread.state.calls.items()
        return [call_id for call_id, call in calls if call.expires_at and call.expires_at <= now()]

    def _expire_approvals(self) -> bool:
        for call_id in (late := self._late()):
            text = "Nobody approved this call before its deadline, so it was not run."
            self.thread.append(failed(call_id, "denied", text))
        return bool(late)

    def _notice_lost_jobs(self) -> None:
        thread = self.thread
        ended = {one.job_id for one in thread.journal.inputs if isinstance(one, JobEnded)}
        for job_id, watcher in thread.state.jobs.items():
            if watcher != self._watcher and job_id not in ended:
                text = f"The job {job_id} was stopped by a restart of the server. Check its work."
                lost = JobEnded(job_id=job_id, text=text, lost=True, thread=thread.id)
                thread.journal.inputs.append(lost)

    def _close_request(self) -> None:
        state = self.thread.state
        if state.request:
            ended = ModelEnded(start_id=state.request, usage=Usage(), aside=state.request_is_aside)
            self.thread.append(ended)

    def _waiting(self, state: SessionState) -> Sequence[Record]:
        mine = self.thread.state
        standing = Standing("waiting", waiting_on=mine.waiting_on or [*mine.async_calls])
        return [self.thread.status_record(state, standing)]

    def _parking(self, state: SessionState) -> Sequence[Record]:
        if self.thread.state.parked:
            return ()
        return [self.thread.status_record(state, Standing("idle", "completed"))]

    def _ending(
        self, state: SessionState, reason: EndReason, failure: Failure | None = None
    ) -> Sequence[Record]:
        thread, mine = self.thread, self.thread.state
        return [
            TurnEnded(
                reason=reason,
                usage=mine.turn_usage,
                failure=failure,
                thread=thread.id,
                turn=mine.turn,
            ),
            thread.status_record(state, Standing("idle", reason)),
        ]
