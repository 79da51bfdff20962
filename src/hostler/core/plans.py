"""Plans whose steps run as threads: what makes one valid, and what a new one keeps of the old."""

from collections import Counter
from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from hostler.core import threads
from hostler.core.errors import Invalid
from hostler.core.extensions import PLAN, Planning
from hostler.core.memory import PlanStep
from hostler.core.records import KitNoted
from hostler.core.specs import AgentSpec, SessionAgent
from hostler.core.state import ThreadState

TOOL = "make_plan"
SELF = "self"
FLOW, ASKED = "plan", "plan_asked"  # in a thread's `kits`: its Flow, and the user's last message


class Step(Struct):
    id: Annotated[str, Meta(pattern=r"^[\w.-]{1,40}$(?<!\n)", description="A short name.")]
    step: Annotated[str, Meta(max_length=1000, description="What to do, and what to report.")]
    agent: Annotated[str, Meta(max_length=300)] = SELF
    after: Annotated[list[str], Meta(description="The ids of the steps that it needs.")] = []


class Proposal(Struct):
    goal: Annotated[
        str, Meta(max_length=4000, description="The whole task, with all that every step needs.")
    ]
    steps: list[Step]


class Flow(Struct):
    """`plans` counts those accepted since the user's message `asked`, or since a flow ended."""

    goal: str = ""
    stage: Literal["running", "reviewing", "over"] = "over"
    turn: str | None = None
    asked: str | None = None
    plans: int = 0

    def noted(self) -> KitNoted:
        return KitNoted(kit=FLOW, value=msgspec.to_builtins(self))


def flow_of(state: ThreadState) -> Flow:
    """As it stands now: it ends with its turn, and each message from the user renews its plans."""
    flow = msgspec.convert(state.kits.get(FLOW, {}), Flow)
    if flow.turn != state.turn:
        flow.stage, flow.turn = "over", state.turn
    if flow.asked != (asked := state.kits.get(ASKED)) or flow.stage == "over":
        flow.asked, flow.plans = asked, 0
    return flow


def settings_of(spec: AgentSpec) -> Planning:
    return spec.extensions.plan or Planning()


def as_planner(spec: AgentSpec, settings: Planning) -> AgentSpec:
    tools = tuple(name for name in spec.extensions.tools if name != "plan")
    extensions = replace(spec.extensions, harness=PLAN, plan=settings, tools=tools)
    return replace(spec, extensions=extensions)


def agents_of(planner: SessionAgent) -> dict[str, SessionAgent]:
    team = planner.spec.team
    roster = threads.roster(planner, team.subagents) if team and team.subagents else {}
    return {SELF: threads.as_helper(planner), **roster}


def unfinished(plan: list[PlanStep]) -> list[PlanStep]:
    return [step for step in plan if step.status != "completed"]


def ready(plan: list[PlanStep]) -> list[PlanStep]:
    done = {step.id for step in plan if step.status == "completed"}
    return [step for step in plan if step.status == "pending" and done.issuperset(step.after)]


def stopped(plan: list[PlanStep]) -> list[PlanStep]:
    """Once the threads of its running steps have been stopped."""
    return [
        replace(step, status="failed") if step.thread and step.status == "in_progress" else step
        for step in plan
    ]


def revised(
    old: list[PlanStep], flow: Flow, steps: list[Step], agents: Collection[str], limits: Planning
) -> list[PlanStep]:
    """The plan that follows from a proposal. Raises Invalid, in words for the planner."""
    if flow.plans > limits.replans:
        raise Invalid("No more plans are allowed. Tell the user what is done and what is not.")
    if len(steps) > limits.max_steps:
        raise Invalid(f"A plan has at most {limits.max_steps} steps, not {len(steps)}.")
    if twice := [id for id, count in Counter(step.id for step in steps).items() if count > 1]:
        raise Invalid(f"More than one step has the id {twice[0]!r}.")
    done = _still_done(old, flow, steps)
    running = {step.id: step for step in old if step.status == "in_progress"}
    plan = dict(done)
    for step in steps:
        if step.id in done:
            if step.step != done[step.id].step:
                raise Invalid(f"{step.id!r} is completed. Leave it out, or use a new id.")
            continue
        if not step.step.strip():
            raise Invalid(f"The step {step.id!r} does not say what to do.")
        if step.agent not in agents:
            raise Invalid(f"There is no agent {step.agent!r}. There are: {', '.join(agents)}.")
        new = PlanStep(step.step, id=step.id, agent=step.agent, after=tuple(sorted({*step.after})))
        same = (was := running.get(step.id)) and replace(was, status="pending", thread=None) == new
        plan[step.id] = running[step.id] if same else new
    _check_order(plan)
    result = list(plan.values())
    if flow.stage == "over" and not unfinished(result):
        raise Invalid("The plan has no step left to do. Answer without one.")
    # Only the user can make a failed step unnecessary.
    fresh = any(step.status == "pending" and step not in old for step in result)
    if flow.plans and not fresh and any(step.status == "failed" for step in old):
        raise Invalid("A step has failed, and no new step makes up for it.")
    return result


def _still_done(old: list[PlanStep], flow: Flow, steps: list[Step]) -> dict[str, PlanStep]:
    """A later task may use the same ids, so an earlier turn's steps count only where meant."""
    done = {step.id: step for step in old if step.status == "completed"}
    if flow.stage != "over":
        return done
    texts, needed = {s.id: s.step for s in steps}, {id for step in steps for id in step.after}
    return {
        id: replace(step, after=())
        for id, step in done.items()
        if (texts[id] == step.step and unfinished(old) if id in texts else id in needed)
    }


def _check_order(plan: dict[str, PlanStep]) -> None:
    for step in plan.values():
        if unknown := [id for id in step.after if id not in plan]:
            raise Invalid(f"{step.id!r} comes after {unknown[0][:40]!r}, which is not in the plan.")
    try:
        TopologicalSorter({id: step.after for id, step in plan.items()}).prepare()
    except CycleError as error:
        raise Invalid(f"These steps wait for each other: {' -> '.join(error.args[1])}.") from None
