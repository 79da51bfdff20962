"""Has work graded when a harness stops, whichever harness that is, and sends it back.

The main thread opens a grader and waits. The grader leaves a `Graded` record and closes, and the
main thread turns that into the evaluation's end. Each of the three is one commit.

A standing outcome can be replaced at any await here. Its evaluation has then been ended already.
"""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import dropwhile, takewhile

from msgspec import UNSET
from msgspec.structs import replace

from hostler.core import records as r
from hostler.core import threads
from hostler.core.content import Image, Text, text_of
from hostler.core.context import TurnFailed
from hostler.core.extensions import Budget, Extensions
from hostler.core.outcomes import Goal, Outcome, Result
from hostler.core.specs import AgentSpec, ModelChoice, SessionAgent, ToolRule, Toolset
from hostler.core.usage import Usage
from hostler.harness.sizes import clip
from hostler.runtime import verdicts
from hostler.runtime.context import Context
from hostler.runtime.thread import MESSAGES, Thread
from hostler.store import log

GRADER = "grader"
HEARTBEAT_SECONDS = 15
MOST_STEPS = 100
MOST_ANSWERS = 3
ANSWER_TOKENS = 25_000
TASK_MESSAGES = 10
STEPS_CHARACTERS = 100_000
EXPLANATION_TOKENS = 4000
_READING = Toolset(enabled=False, rules=[ToolRule(name) for name in ("read", "glob", "grep")])
_SENT_BACK: dict[Result, str] = {
    "needs_revision": "A grader found that your work does not meet the rubric yet. Revise it.",
    "max_iterations_reached": (
        "A grader found that your work does not meet the rubric, and no revisions are left. "
        "Tell the user what is done and what is not."
    ),
}


class Grading:
    """One thread's part in it: the main thread's, or a grader's."""

    def __init__(self, thread: Thread, context: Context) -> None:
        self._thread = thread
        self._context = context

    async def follow_up(self) -> bool:
        """Call it when the harness has completed. True if the thread has more to do."""
        thread, state = self._thread, self._thread.state
        if state.calls or state.async_calls:
            return False
        if state.is_grader:
            return self._ask_again()
        if not state.goal or thread.queued(MESSAGES):
            return False
        if threads.busy_below(thread.journal.state.threads, thread.id):
            return False
        await self._start(state.goal)
        return True

    async def settle(self, goal: Goal) -> bool:
        """Wait for the evaluation under way. True if the agent is to go on. Raises TurnFailed."""
        thread = self._thread
        while goal.grader in thread.journal.state.threads:
            thread.append(r.EvaluationOngoing(outcome_id=goal.outcome_id, iteration=goal.iteration))
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await self._context.wait_for_consultants()
        outcome, graded = await self._outcome(goal), await self._find(goal.graded_in or "")
        if goal.started_in is None:
            return True
        if not isinstance(graded, r.Graded):
            raise TurnFailed("internal", "The grader stopped without a verdict.")
        if failure := graded.failure:
            why = f"The grader failed. {failure.message}"
            if not goal.is_standing:
                raise TurnFailed(failure.kind, why)
            self._end(goal, "failed", why, failure)
            return False
        result: Result = graded.result
        if result == "needs_revision" and goal.iteration + 1 >= outcome.max_iterations:
            result = "max_iterations_reached"
        self._end(goal, result, graded.explanation)
        if goal.is_standing and not goal.is_open:
            return False  # the last answer stays the turn's answer
        if words := _SENT_BACK.get(result):
            thread.append(r.Reminder(kind="outcome", text=f"{words}\n\n{graded.explanation}"))
        return bool(words)

    def abandon(self, reason: r.EndReason, failure: r.Failure | None = None) -> None:
        """No evaluation outlasts its turn, and no outcome but a standing one."""
        while (goal := self._thread.state.goal) and (goal.started_in or not goal.is_standing):
            if reason == "interrupted":
                self._end(goal, "interrupted", "The user interrupted the work.")
            else:
                why = failure.message if failure else "The model refused."
                self._end(goal, "failed", why, failure)

    def make_way(self, change: r.OutcomeSet) -> None:
        """Call it just before the change is logged."""
        if goal := self._thread.state.standing_goal:
            change.replaced = goal.outcome_id
            if goal.grader:
                self._thread.append(threads.order(goal.grader, "close"))
                self._end(goal, "interrupted", "The outcome was cleared or replaced.")

    def report(self, reason: r.EndReason, failure: r.Failure | None) -> r.Graded:
        """A grader's last word."""
        if reason == "completed" and (verdict := self._verdict()):
            explanation = clip(verdict.explanation, EXPLANATION_TOKENS)
            return r.Graded(result=verdict.result, explanation=explanation)
        failure = failure or r.Failure("no_answer", "It gave no verdict that could be read.")
        return r.Graded(result="failed", explanation="", failure=failure)

    def _verdict(self) -> verdicts.Verdict | None:
        return verdicts.read("".join(self._thread.said))

    def _ask_again(self) -> bool:
        answers = self._thread.state.kits.get(GRADER, 0) + 1
        if self._verdict() or answers >= MOST_ANSWERS:
            return False
        again = r.Reminder(kind="outcome", text=verdicts.ASK_AGAIN)
        self._thread.append(r.KitNoted(kit=GRADER, value=answers), again)
        return True

    async def _start(self, goal: Goal) -> None:
        thread, own = self._thread, self._thread.session.agent.spec
        outcome, has_files = await self._outcome(goal), self._context.has_files
        work = await (self._answer() if has_files else self._context.retold(STEPS_CHARACTERS))
        if goal.is_standing:
            outcome = replace(outcome, description=await self._task())
            if thread.state.goal is not goal:
                return
        images = [part for part in outcome.parts or () if isinstance(part, Image)]
        spec = AgentSpec(
            name=GRADER,
            model=ModelChoice(outcome.model) if outcome.model else own.model,
            system=verdicts.SYSTEM,
            tools=[_READING] if has_files else [],
            extensions=Extensions(budget=Budget(steps=MOST_STEPS)),
        )
        opening = threads.opening(
            thread.journal.state.threads,
            thread.id,
            own.extensions.threads,
            SessionAgent(GRADER, None, spec),
            [Text(verdicts.brief(outcome, work, has_files)), *images],
            "grader",
        )
        started = r.EvaluationStarted(
            outcome_id=goal.outcome_id, iteration=goal.iteration, grader=opening[0].id
        )
        thread.append(started, *opening)

    def _end(
        self, goal: Goal, result: Result, explanation: str, failure: r.Failure | None = None
    ) -> None:
        ended = r.EvaluationEnded(
            outcome_id=goal.outcome_id,
            iteration=goal.iteration,
            start_id=goal.started_in,
            result=result,
            explanation=explanation,
            usage=goal.usage or Usage(),
            failure=failure.kind if failure else UNSET,
        )
        self._thread.append(ended)

    async def _answer(self) -> str:
        latest = await self._latest(
            40, r.AgentMessage, r.ToolCall, r.UserMessage, r.EvaluationEnded
        )
        # An outcome that this one replaced may have been judging the same answer.
        unjudged = dropwhile(lambda record: isinstance(record, r.EvaluationEnded), latest)
        last = takewhile(lambda record: isinstance(record, r.AgentMessage), unjudged)
        messages = [record for record in last if isinstance(record, r.AgentMessage)]
        said = [one.text for one in (messages[:1] if messages and messages[0].alone else messages)]
        return clip("\n\n".join(reversed(said)), ANSWER_TOKENS)

    async def _task(self) -> str:
        latest = await self._latest(TASK_MESSAGES, r.UserMessage)
        asked = [text_of(one.content) for one in latest if isinstance(one, r.UserMessage)]
        text = clip("\n\n".join(reversed(asked)), ANSWER_TOKENS)
        return f"The user's latest messages, oldest first:\n\n{text}"

    async def _latest(self, limit: int, *kinds: type[r.BaseRecord]) -> list[r.Record]:
        thread = self._thread
        read = partial(log.read, session_id=thread.session.id, types=kinds, thread=thread.id)
        return await thread.journal.read(partial(read, descending=True, limit=limit))

    async def _outcome(self, goal: Goal) -> Outcome:
        defined = await self._find(goal.defined_in)
        assert isinstance(defined, r.UserMessage | r.OutcomeSet)
        assert defined.outcome
        return defined.outcome

    async def _find(self, record_id: str) -> r.Record | None:
        journal, session_id = self._thread.journal, self._thread.session.id
        await journal.sync()
        return await journal.read(lambda tx: log.find(tx, session_id, record_id))
