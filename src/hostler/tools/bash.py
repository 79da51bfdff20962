"""The bash tool."""

from typing import Annotated

from msgspec import Meta, Struct

from hostler.sandbox.shell import BASH
from hostler.tools.base import ToolContext, ToolOutput
from hostler.tools.define import tool
from hostler.tools.shells import ShellTool, TimeoutMs

_SHELL = ShellTool(
    BASH, "shell", "command", "it starts in /workspace, without earlier variables or functions"
)


class BashArguments(Struct):
    command: str = ""
    restart: Annotated[bool, Meta(description="First end the shell and its jobs.")] = False
    timeout_ms: TimeoutMs = 0


@tool(BashArguments)
async def bash(context: ToolContext, arguments: BashArguments) -> ToolOutput | str:
    """Run a command in a lasting bash shell that starts in /workspace. The working directory,
    variables and background jobs carry over. Stdin is empty. Long output is cut in the middle.
    Start slow work and servers with `command >log 2>&1 &`: a job's later output is not shown.
    """
    return await _SHELL.call(context, arguments.command, arguments.restart, arguments.timeout_ms)
