"""Opens, resumes, interrupts and closes one thread's turns, around whichever harness it has."""

import asyncio
import logging
from collections.abc import Sequence

from msgspec import UNSET

from hostler.core.context import TurnFailed
from hostler.core.errors import HostlerError, Unavailable
from hostler.core.ids import new_id, now
from hostler.core.records import (
    Approval,
    EndReason,
    ErrorRaised,
    Failure,
    Input,
    Interrupt,
    JobEnded,
    ModelEnded,
    Notice,
    Record,
    SessionUpdated,
    Standing,
    ToolResult,
    TurnEnded,
    TurnStarted,
)
from hostler.core.state import SessionState
from hostler.core.usage import Usage
from hostler.harness.base import Harness
from hostler.runtime.context import Context, Parts
from hostler.runtime.journal import RETRY_SECONDS, Closing
from hostler.runtime.thread import MESSAGES, Thread
from hostler.runtime.tool_calls import failed

logger = logging.getLogger(__name__)


def _nothing(_: SessionState) -> Sequence[Record]:
    return ()


def _turn_started(woken: bool = False) -> TurnStarted:
    """The record has its turn's id, so a turn can be found by the index of ids."""
    turn = new_id()
    return TurnStarted(id=turn, turn=turn, woken=woken)


class Turns:
    def __init__(self, thread: Thread, parts: Parts) -> None:
        self.active = False
        self._thread = thread
        self._context = Context(thread, parts)
        self._checkpoints = self._context.checkpoints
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
        thread = self._thread
        if self._answered or thread.queued((Interrupt,)):
            return True
        return not thread.state.blocked and bool(thread.queued(MESSAGES))

    def receive(self) -> None:
        """Act on new inputs. Messages wait for the next step; all others take effect at once."""
        thread = self._thread
        if not thread.journal.inputs:
            return
        for one in thread.queued((Approval, ToolResult, SessionUpdated, JobEnded)):
            if isinstance(one, JobEnded) and one.text:
                continue
            if isinstance(one, Approval | ToolResult):
                self._answered |= one.call_id in thread.state.calls
            elif isinstance(one, SessionUpdated):
                thread.session.agent = one.agent or thread.session.agent
                if one.resources is not UNSET:
                    thread.session.resources = one.resources
            thread.take([one])
        if self._in_harness and not self._interrupting and thread.queued((Interrupt,)):
            self._interrupting = True
            self._in_harness.cancel()

    async def run(self) -> None:
        """Work until the thread is idle or waits for its client."""
        thread = self._thread
        if thread.state.standing.status in ("running", "retrying"):
            self._close_request()
            thread.append(Notice(code="resumed", message="The turn resumed after a restart."))
        self._notice_lost_jobs()
        while True:
            self.receive()
            closing = await self._work()
            self.receive()  # resting vouches for every input that was fetched
            if not self.has_work and await thread.rest(closing):
                break
        self.active = False
        thread.journal.poke()

    async def _work(self) -> Closing:
        """What it returns is committed only if no input has come in the meantime."""
        thread, state = self._thread, self._thread.state
        answered, self._answered = self._answered | self._expire_approvals(), False
        if thread.queued((Interrupt,)):
            await self._interrupt()
            return _nothing
        if state.turn is None:
            if not (messages := thread.queued(MESSAGES)):
                return _nothing
            woken = all(isinstance(one, JobEnded) for one in messages)
            thread.append(_turn_started(woken))
            self._checkpoints.start_turn()
        elif state.blocked:
            return self._waiting if answered or state.standing.status != "waiting" else _nothing
        thread.set_status("running")
        return await self._run_harness()

    async def _run_harness(self) -> Closing:
        task = self._in_harness = asyncio.current_task()
        assert task
        self._offered, failure = self._thread.queued(MESSAGES), None
        try:
            await self._learn_secrets()
            if self._harness is None:
                name = self._thread.session.agent.spec.extensions.harness
                self._harness = self._load_harness(name)()
            outcome = await self._harness.run(self._context)
        except asyncio.CancelledError:
            if not self._interrupting or task.uncancel():
                raise
            return _nothing
        except TurnFailed as error:
            failure = error.failure
        except Exception as error:
            logger.exception("A turn of %s failed", self._thread.session.id)
            cause = error.message if isinstance(error, HostlerError) else type(error).__name__
            failure = Failure("internal", f"The server could not go on: {cause}")
        finally:
            self._in_harness, self._interrupting, self._answered = None, False, False
        if failure or outcome == "refused":
            await self._end("failed" if failure else "refused", failure)
            return _nothing
        if self._thread.state.calls:
            return self._waiting
        await self._save_files()
        return lambda state: self._ending(state, outcome)

    async def _learn_secrets(self) -> None:
        thread = self._thread
        while thread.session.vault_ids or thread.session.resources:
            try:
                thread.mask = await self._credentials.mask(thread.journal.tenant, thread.session)
                return
            except Unavailable:
                await asyncio.sleep(RETRY_SECONDS)

    async def _interrupt(self) -> None:
        """Messages sent before the interrupt belong to the turn it ends; later ones start anew."""
        thread = self._thread
        queued = thread.queued((*MESSAGES, Interrupt))
        cut = next(n for n, one in enumerate(queued) if isinstance(one, Interrupt))
        if thread.state.turn is None and cut:
            thread.append(_turn_started())
            thread.set_status("running")
        self._close_open_work("The user interrupted the turn")
        thread.take(queued[: cut + 1])
        if thread.state.turn:
            await self._end("interrupted")

    async def _end(self, reason: EndReason, failure: Failure | None = None) -> None:
        """End the turn now, whatever waits in the inbox."""
        thread = self._thread
        self._close_open_work("The turn failed")
        if failure:
            # What a failing harness left in the inbox would start the same turn again and again.
            thread.take([one for one in thread.queued(MESSAGES) if one in self._offered])
            thread.append(ErrorRaised(failure=failure, will_retry=False))
        await self._save_files()
        thread.append(*self._ending(thread.journal.state, reason, failure))

    async def _save_files(self) -> None:
        """A fault here would come again on each resume, and so keep the turn from ever ending."""
        try:
            await self._context.end_turn()
        except Unavailable:
            raise
        except Exception as error:
            logger.exception("Could not save the files of %s", self._thread.session.id)
            message = f"The files or outputs were not saved ({type(error).__name__})."
            self._thread.append(Notice(code="checkpoint_failed", message=message))

    def _close_open_work(self, why: str) -> None:
        self._close_request()
        for call_id, call in list(self._thread.state.calls.items()):
            if call.started or (call.runner == "client" and not call.needs_approval):
                text = f"{why}, so this call was cut short. It may have had effects."
            else:
                text = f"{why}, so this call was not run."
            self._thread.append(failed(call_id, "interrupted", text))

    def _expire_approvals(self) -> bool:
        calls = self._thread.state.calls.items()
        late = [call_id for call_id, call in calls if call.expires_at and call.expires_at <= now()]
        for call_id in late:
            text = "Nobody approved this call before its deadline, so it was not run."
            self._thread.append(failed(call_id, "denied", text))
        return bool(late)

    def _notice_lost_jobs(self) -> None:
        thread = self._thread
        ended = {one.job_id for one in thread.journal.inputs if isinstance(one, JobEnded)}
        for job_id, watcher in thread.state.jobs.items():
            if watcher != self._watcher and job_id not in ended:
                text = f"The job {job_id} was stopped by a restart of the server. Check its work."
                lost = JobEnded(job_id=job_id, text=text, lost=True, thread=thread.id)
                thread.journal.inputs.append(lost)

    def _close_request(self) -> None:
        state = self._thread.state
        if state.request:
            ended = ModelEnded(start_id=state.request, usage=Usage(), aside=state.request_is_aside)
            self._thread.append(ended)

    def _waiting(self, state: SessionState) -> Sequence[Record]:
        standing = Standing("waiting", waiting_on=self._thread.state.waiting_on)
        return [self._thread.status_record(state, standing)]

    def _ending(
        self, state: SessionState, reason: EndReason, failure: Failure | None = None
    ) -> Sequence[Record]:
        thread, mine = self._thread, self._thread.state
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
