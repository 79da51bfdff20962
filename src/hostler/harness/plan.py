"""The planning flow: the built-in loop, whose model rests while the steps of its plan run."""

from msgspec.structs import replace

from hostler.core import plans
from hostler.core import records as r
from hostler.core.context import SessionContext, TurnFailed
from hostler.core.threads import busy_below
from hostler.harness import steps
from hostler.harness.finishing import finish
from hostler.harness.loop import BuiltinHarness
from hostler.harness.sizes import plain

MOST_REFUSED = 5  # plans in a row
_SUM_UP = "The plan has run. Give the user your final answer: the result, and what is still open."
_REPLAN = (
    "The plan is held up by failed steps. Call make_plan with another way to do their work, and "
    "the steps that remain. If there is none, tell the user what is done and what is not."
)
_GIVE_UP = (
    "Steps failed, and no more plans are allowed. Tell the user what is done and what is not."
)


class PlanHarness(BuiltinHarness):
    """The plan and its Flow are in the thread's state, which restarts and rewinds bring back."""

    def __init__(self) -> None:
        super().__init__()
        self._proposed: set[str] = set()  # calls without a result
        self._refusals: list[str] = []  # since the last valid plan

    def _follow(self, context: SessionContext, record: r.Record) -> None:
        match record:
            case r.PlanUpdated():
                return
            case r.MessageReceived(reason=str()):
                steps.settle(context, record)
                if plans.flow_of(context.state).stage == "running":
                    return  # the planner reads the reports when it is next needed
            case r.KitNoted(kit=plans.FLOW, value={"stage": "running"}):
                self._progress.wants_reply = False
            case r.ToolCall(name=plans.TOOL):
                self._proposed.add(record.id)
            case r.ToolResult() if record.call_id in self._proposed:
                self._proposed.remove(record.call_id)
                invalid = record.error == "invalid_input"
                self._refusals = [*self._refusals, plain(record.content)] if invalid else []
            case r.UserMessage() | r.TurnEnded():
                self._refusals = []
        super()._follow(context, record)

    async def _step(self, context: SessionContext) -> None:
        if len(self._refusals) >= MOST_REFUSED:
            raise self._no_plan()
        requests, state = self._transcript.memory.requests, context.state
        if requests and requests[-1].id != state.kits.get(plans.ASKED):
            context.append(r.KitNoted(kit=plans.ASKED, value=requests[-1].id))
            if plans.unfinished(state.plan):
                stopped = plans.flow_of(state).stage == "over"
                _tell(context, "Your last plan stopped. make_plan can resume it." * stopped)
        await super()._step(context)

    async def _is_done(self, context: SessionContext) -> bool:
        state, conclusion = context.state, self._progress.conclusion
        if conclusion and conclusion.status == "failure":
            return await finish(context, self._progress)
        flow = plans.flow_of(state)
        if flow.stage == "running":
            return await self._advance(context, flow)
        if state.async_calls or busy_below(context.threads, context.thread_id):
            return True
        if flow.stage == "reviewing" and (left := plans.unfinished(state.plan)):
            if conclusion:
                context.append(r.AgentMessage(text=conclusion.summary))
            names = ", ".join(f"{step.id} ({step.status})" for step in left)
            raise TurnFailed("gave_up", f"The plan fell short. Not done: {names}.")
        if self._refusals:
            raise self._no_plan()
        done = await finish(context, self._progress)
        if done and flow.stage == "reviewing":
            context.append(replace(flow, stage="over").noted())
        return done

    async def _advance(self, context: SessionContext, flow: plans.Flow) -> bool:
        """Start what can start. Once nothing runs, the planner replans or sums up."""
        state, requests = context.state, self._transcript.memory.requests
        if plans.ready(state.plan):
            words = (plain(request.content) for request in requests if not request.outcome)
            await steps.start_ready(context, "\n\n".join(words))
        if state.mail or busy_below(context.threads, context.thread_id):
            return not state.mail
        if plans.ready(state.plan):
            return False
        for step in state.plan:
            if step.status == "in_progress":  # its thread was stopped, and did not report
                steps.update(context, replace(step, status="failed"))
        may_replan = flow.plans <= plans.settings_of(context.session.agent.spec).replans
        context.append(replace(flow, stage="reviewing").noted())
        fell_short = plans.unfinished(state.plan)
        _tell(context, (_REPLAN if may_replan else _GIVE_UP) if fell_short else _SUM_UP)
        return False

    def _no_plan(self) -> TurnFailed:
        return TurnFailed("gave_up", f"The planner made no valid plan. {self._refusals[-1][:500]}")


def _tell(context: SessionContext, words: str) -> None:
    lines = (
        f"- {step.id}: {step.status}" + (f" (thread {step.thread})" if step.thread else "")
        for step in context.state.plan
    )
    text = "\n".join(["[This is not from the user.] Where the plan stands:", *lines, words])
    context.append(r.Reminder(kind="context", text=text.strip()))
