"""The planner's tool. `harness/plan.py` carries out what it accepts."""

from dataclasses import replace as replace_fields
from typing import Any

from msgspec.structs import replace

from hostler.core import plans, threads
from hostler.core.errors import Invalid
from hostler.core.memory import PlanStep
from hostler.core.plans import Proposal
from hostler.core.records import PlanUpdated
from hostler.core.specs import AgentSpec
from hostler.runtime.kits.base import Kit, Offer
from hostler.tools.base import BadInput, ToolContext
from hostler.tools.define import parse, tool
from hostler.tools.planning import terminate

_PLANNING = (
    "You lead this work by a plan. Answer a trivial message yourself. For anything else, look "
    "around only as far as you must, then call make_plan with at most {most} steps. Each step is "
    "done by a fresh agent that shares your files but not your conversation, and gets the goal, "
    "the plan and the results of the steps in its `after`. Other steps run beside it, so order "
    "those that change the same files. If the user turns a plan down, do not do its work yourself. "
    "If the user's message changes a running plan, call make_plan again. If the task cannot be "
    "done, call terminate with `failure`.\nAgents for steps:\n{agents}"
)


class Planner(Kit):
    _made_for: AgentSpec | None = None

    async def start_turn(self) -> None:
        agent = self.thread.session.agent
        if agent.spec is self._made_for:
            return
        settings = plans.settings_of(agent.spec)
        about = {name: one.spec.description for name, one in plans.agents_of(agent).items()}
        about[plans.SELF] = "a copy of you, with your tools"
        lines = "\n".join(f"- {name}: {text or 'no description'}" for name, text in about.items())
        make = replace_fields(tool(Proposal)(self.make_plan), in_log_only=True, check=self._check)
        self.offers = [Offer(make, "ask" if settings.approve else "allow"), Offer(terminate)]
        self.briefing = _PLANNING.format(most=settings.max_steps, agents=lines)
        self._made_for = agent.spec

    async def make_plan(self, context: ToolContext, proposal: Proposal) -> str:
        """Start a plan, or replace the current one. You are called again when it ends or fails.

        Completed steps are kept: leave them out, and name them in `after` as needed. A running
        step goes on if you repeat it unchanged, and is stopped otherwise.
        """
        state, steps = self.thread.state, self._steps(proposal)
        for old in state.plan:
            if old.status == "in_progress" and old.thread and old not in steps:
                context.append(threads.order(old.thread, "close"))
        flow = plans.flow_of(state)
        context.append(PlanUpdated(steps=steps))
        context.append(
            replace(flow, goal=proposal.goal, stage="running", plans=flow.plans + 1).noted()
        )
        return "The plan is under way."

    def _check(self, given: dict[str, Any]) -> None:
        self._steps(parse(given, Proposal))

    def _steps(self, proposal: Proposal) -> list[PlanStep]:
        state, agent = self.thread.state, self.thread.session.agent
        agents, limits = plans.agents_of(agent), plans.settings_of(agent.spec)
        try:
            return plans.revised(state.plan, plans.flow_of(state), proposal.steps, agents, limits)
        except Invalid as error:
            raise BadInput(f"The plan was not taken. {error.message}") from None
