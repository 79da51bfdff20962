"""What bash and python share: a call to a lasting interpreter, and the words for its outcome."""

from typing import Annotated

from msgspec import Meta, Struct

from hostler.core.content import Text
from hostler.sandbox.base import Limits
from hostler.sandbox.shell import Language, Outcome
from hostler.sandbox.spill import MOST_SAVED
from hostler.tools.base import BadInput, ToolContext, ToolOutput, watcher

MAX_TIMEOUT_MS = 295_000
TimeoutMs = Annotated[int, Meta(description=f"Default and most: {MAX_TIMEOUT_MS}.")]
_KILLED = 137


class ShellTool(Struct, frozen=True):
    """To the model it is a `noun`, which runs its `argument`. `reset` describes a new one."""

    language: Language
    noun: str
    argument: str
    reset: str

    async def call(
        self, context: ToolContext, source: str, restart: bool, timeout_ms: int
    ) -> ToolOutput | str:
        if not source and not restart:
            raise BadInput(f"Give `{self.argument}`, or set `restart` to true.")
        if "\0" in source:
            raise BadInput(f"`{self.argument}` cannot hold a NUL character. Use the escape \\0.")
        sandbox = await context.sandbox()
        shell = sandbox.shell(context.thread_id, self.language)
        if restart:
            await shell.restart()
            if not source:
                return f"The {self.noun} was restarted."
        timeout = (timeout_ms if 0 < timeout_ms < MAX_TIMEOUT_MS else MAX_TIMEOUT_MS) / 1000
        outcome = await shell.run(source, timeout, watcher.get())
        text, code = self._describe(outcome, timeout, sandbox.limits), outcome.exit_code
        return ToolOutput([Text(text)], code != 0, code, "timeout" if code is None else "failed")

    def _describe(self, outcome: Outcome, timeout: float, limits: Limits) -> str:
        noun, lines = self.noun, [outcome.output.rstrip("\n")]
        if outcome.fresh:
            lines.insert(0, f"[This is a new {noun}: {self.reset}. Files outside /tmp are kept.]")
        if saved := outcome.saved:
            part = "whole" if saved.whole else f"first {MOST_SAVED // 2**20} MB of the"
            lines.append(f"[The {part} output is in {saved.path}]")
        if outcome.exit_code is None:
            lines.append(f"[The {self.argument} timed out after {timeout:g} s and was stopped.]")
        elif outcome.exit_code == _KILLED and limits.memory_is_total:
            lines.append(
                f"[Exit code 137: killed, perhaps at the {limits.memory_mb} MB memory limit.]"
            )
        elif outcome.exit_code:
            lines.append(f"[Exit code {outcome.exit_code}]")
        if outcome.ended:
            lines.append(f"[The {noun} ended. The next call gets a new {noun}: {self.reset}.]")
        return "\n".join(filter(None, lines))
