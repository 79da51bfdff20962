"""The bash tool."""

from typing import Annotated

from msgspec import Meta, Struct

from hostler.core.content import Text
from hostler.sandbox.base import Limits
from hostler.sandbox.shell import Outcome
from hostler.tools.base import ToolContext, ToolError, ToolOutput
from hostler.tools.define import tool

MAX_TIMEOUT_MS = 295_000
_KILLED = 137
_RESET = "it starts in /workspace, without earlier variables or functions"


class BashArguments(Struct):
    command: str = ""
    restart: Annotated[bool, Meta(description="First end the shell and its jobs.")] = False
    timeout_ms: Annotated[int, Meta(description=f"Default and most: {MAX_TIMEOUT_MS}.")] = 0


@tool(BashArguments)
async def bash(context: ToolContext, arguments: BashArguments) -> ToolOutput | str:
    """Run a command in a lasting bash shell that starts in /workspace. The working directory,
    variables and background jobs carry over. Stdin is empty. Long output is cut in the middle.
    Start slow work and servers with `command >log 2>&1 &`: a job's later output is not shown.
    """
    command = arguments.command
    if not command and not arguments.restart:
        raise ToolError("Give a `command`, or set `restart` to true.")
    if "\0" in command:
        raise ToolError("A command cannot hold a NUL character. To print one, use printf '\\0'.")
    sandbox = await context.sandbox()
    shell = sandbox.shell(context.thread_id)
    if arguments.restart:
        await shell.restart()
        if not command:
            return "The shell was restarted."
    timeout_ms = arguments.timeout_ms
    timeout = (timeout_ms if 0 < timeout_ms < MAX_TIMEOUT_MS else MAX_TIMEOUT_MS) / 1000
    outcome = await shell.run(command, timeout)
    text = _describe(outcome, timeout, sandbox.limits)
    return ToolOutput([Text(text)], outcome.exit_code != 0, outcome.exit_code)


def _describe(outcome: Outcome, timeout: float, limits: Limits) -> str:
    lines = [outcome.output.rstrip("\n")]
    if outcome.fresh:
        lines.insert(0, f"[This is a new shell: {_RESET}. Files outside /tmp are kept.]")
    if outcome.exit_code is None:
        lines.append(f"[The command timed out after {timeout:g} s and was stopped.]")
    elif outcome.exit_code == _KILLED and limits.memory_is_total and not outcome.ended:
        lines.append(f"[Exit code 137: killed, perhaps at the {limits.memory_mb} MB memory limit.]")
    elif outcome.exit_code:
        lines.append(f"[Exit code {outcome.exit_code}]")
    if outcome.ended:
        lines.append(f"[The shell ended. The next command gets a new shell: {_RESET}.]")
    return "\n".join(filter(None, lines))
