"""A plan's steps as threads: what each is told, and what its report means."""

import re

from msgspec.structs import replace

from hostler.core import plans, threads
from hostler.core.content import Text
from hostler.core.context import SessionContext
from hostler.core.errors import Invalid
from hostler.core.memory import PlanStep
from hostler.core.records import MessageReceived, Notice, PlanUpdated, Record
from hostler.core.specs import ClientTool, SessionAgent
from hostler.harness.sizes import clip, plain

GOAL_TOKENS = 8000
RESULTS_TOKENS = 20_000  # shared by all that one step depends on
_FAILED = re.compile(r"^[*_#> ]*FAILED[*_]*(?::|$)", re.M)
_VERDICT = (
    "Do this step only: others do the rest. Your final answer is all that later steps learn from "
    "you. If you could not do the step, begin that answer with `FAILED:` and say why."
)


def update(context: SessionContext, step: PlanStep) -> None:
    steps = [step if old.id == step.id else old for old in context.state.plan]
    context.append(PlanUpdated(steps=steps))


def settle(context: SessionContext, report: MessageReceived) -> None:
    """Harmless to repeat. A step may have finished just as its turn was interrupted."""
    for step in context.state.plan:
        if step.thread == report.sender and not step.result:
            done = report.reason == "completed" and not _FAILED.search(plain(report.content))
            status = "completed" if done else "failed"
            update(context, replace(step, status=status, result=report.id))


async def start_ready(context: SessionContext, request: str) -> None:
    """A step is marked in the commit that opens its thread, so no restart can start it twice."""
    planner, plan = context.session.agent, context.state.plan
    limits = planner.spec.extensions.threads
    goal = f"Goal: {plans.flow_of(context.state).goal}\n\nThe user's words:\n"
    goal += clip(request, GOAL_TOKENS)
    room = limits.at_once - sum(step.status == "in_progress" for step in plan)
    briefs = [(step, await _brief(context, step, goal)) for step in plans.ready(plan)[:room]]
    for step, brief in briefs:
        try:
            if (agent := plans.agents_of(planner).get(step.agent)) is None:
                raise Invalid(f"There is no longer an agent {step.agent!r}.")
            records: list[Record] = threads.opening(
                context.threads, context.thread_id, limits, _with_verdict(agent), [Text(brief)]
            )
        except Invalid as error:
            if threads.busy_below(context.threads, context.thread_id):
                break
            message = f"The step {step.id} could not start. {error.message}"
            context.append(Notice(code="step_not_started", message=message))
            update(context, replace(step, status="failed"))
            continue
        update(context, replace(step, status="in_progress", thread=records[0].id))
        context.append(*records)


async def _brief(context: SessionContext, step: PlanStep, goal: str) -> str:
    plan = context.state.plan
    parts = [goal, "The plan:\n" + "\n".join(each.line for each in plan)]
    for needed in plan:
        if needed.id in step.after and needed.result:
            report = await context.find(needed.result)
            said = plain(report.content) if isinstance(report, MessageReceived) else "(lost)"
            parts.append(f"Result of {needed.id}:\n{clip(said, RESULTS_TOKENS // len(step.after))}")
    return "\n\n".join([*parts, f"Your step is {step.id}: {step.step}", _VERDICT])


def _with_verdict(agent: SessionAgent) -> SessionAgent:
    """With `terminate`, an agent that has used tools is asked outright whether it succeeded."""
    spec = agent.spec
    names = [*spec.extensions.tools, *(t.name for t in spec.tools if isinstance(t, ClientTool))]
    if not spec.tools or "terminate" in names:
        return agent
    extensions = replace(spec.extensions, tools=(*spec.extensions.tools, "terminate"))
    return replace(agent, spec=replace(spec, extensions=extensions))
