"""The agent that `hostler run` brings along, and the flags that shape it."""

from collections.abc import Sequence
from typing import Annotated

import typer

from hostler.cli.text import Json

SYSTEM_PROMPT = (
    "You are a capable agent with a Linux sandbox of your own. Work in /workspace. Do the task "
    "with your tools, check the result, then answer briefly. Your last message is the answer: "
    "it is shown in a terminal or read by a script. Before you answer, wait for the background "
    "jobs that you need, and stop the others unless the user wants them left running."
)
EXTRA_TOOLS = ("plan", "apply_patch", "python", "jobs")
_READ_ONLY = ("read", "glob", "grep")

AskOption = Annotated[bool, typer.Option("--ask", help="Ask before commands and edits.")]
AllowOption = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Ask, but not for this command, such as 'git diff *'."),
]
CheckOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COMMAND", help="Not done until this succeeds in the sandbox."),
]
ExpectOption = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="Not done until the sandbox has this file.")
]
MaxCostOption = Annotated[
    float | None, typer.Option(metavar="USD", help="Stop at this cost, for each message.")
]
MaxStepsOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Stop after this many model calls, likewise.")
]


def limits(
    allow: list[str] | None,
    check: list[str] | None,
    expect: list[str] | None,
    max_cost: float | None,
    max_steps: int | None,
) -> Json:
    """The flags as an agent's `_oma` settings. Those not given are left out."""
    if max_cost is not None and not 0 < max_cost < float("inf"):
        raise typer.BadParameter("--max-cost takes an amount above 0.")
    if not all(each.strip() for each in (*(check or ()), *(expect or ()))):
        raise typer.BadParameter("A --check or --expect is empty.")
    groups: dict[str, Json] = {
        "approvals": {"allow": allow},
        "verify": {"commands": check, "files": expect},
        "budget": {"cost_usd": max_cost, "steps": max_steps},
    }
    given = {name: {k: v for k, v in group.items() if v} for name, group in groups.items()}
    return {name: group for name, group in given.items() if group}


def own_agent(
    model: str, *, ask: bool, tools: Sequence[str] = (), settings: Json | None = None
) -> Json:
    rules = [{"name": name} for name in _READ_ONLY if ask]
    return {
        "model": {"id": model},
        "system": SYSTEM_PROMPT,
        "tools": [{"type": "builtin", "policy": "ask" if ask else "allow", "rules": rules}],
        "extensions": {"tools": tools} | (settings or {}),
    }
