"""The plan and terminate tools."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from hostler.core.memory import PlanStep
from hostler.core.records import Concluded, PlanUpdated
from hostler.tools.base import BadInput, ToolContext
from hostler.tools.define import system_string, tool

MAX_STEP_LENGTH = 300


class Step(Struct):
    step: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class PlanArguments(Struct):
    steps: Annotated[list[Step], Meta(max_length=50)]


class TerminateArguments(Struct):
    status: Literal["success", "failure"]
    summary: Annotated[str, Meta(min_length=1, description="Your final answer to the user.")]
    files: Annotated[list[str], Meta(max_length=100, description="Files that you deliver.")] = []


@tool(PlanArguments, read_only=True)
async def plan(context: ToolContext, arguments: PlanArguments) -> str:
    """Write down the whole plan for a task of several steps, and again whenever a step's status
    changes. The user sees it, and it is kept when older history is summarised.
    """
    if any(len(each.step) > MAX_STEP_LENGTH for each in arguments.steps):
        raise BadInput(f"Keep each step under {MAX_STEP_LENGTH} characters.")
    context.append(PlanUpdated(steps=[PlanStep(one.step, one.status) for one in arguments.steps]))
    done = sum(each.status == "completed" for each in arguments.steps)
    return f"Plan saved: {done} of {len(arguments.steps)} steps are completed."


@tool(TerminateArguments, read_only=True)
async def terminate(context: ToolContext, arguments: TerminateArguments) -> str:
    """End your work. Say `success` only if the task is done and you have checked it; otherwise say
    `failure` and explain what stands in the way.
    """
    files = [system_string("files", path) for path in arguments.files]
    context.append(Concluded(status=arguments.status, summary=arguments.summary, files=files))
    return "Noted."
