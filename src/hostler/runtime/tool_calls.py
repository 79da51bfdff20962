"""Settles a thread's tool calls: intent before effect, and never twice."""

import logging
from time import monotonic

from hostler.core.content import Text
from hostler.core.records import CallStarted, ToolCall, ToolResult
from hostler.runtime.thread import Thread
from hostler.runtime.toolbox import Toolbox
from hostler.sandbox.base import Sandbox, Sandboxes, SandboxUnavailable
from hostler.tools.base import ToolError

logger = logging.getLogger(__name__)

UNKNOWN_OUTCOME = (
    "The server restarted while this call was running, so it was cut short and its outcome is "
    "unknown. It may have had effects, and was not run again. Check before you repeat it."
)


def failed(call_id: str, text: str) -> ToolResult:
    return ToolResult(call_id=call_id, content=[Text(text)], is_error=True)


class ToolCalls:
    """Also the ToolContext that tools are handed."""

    def __init__(self, thread: Thread, sandboxes: Sandboxes) -> None:
        self.thread_id = thread.id
        self._thread = thread
        self._sandboxes = sandboxes

    async def sandbox(self) -> Sandbox:
        session = self._thread.session
        assert session.environment, "a session without an environment has no server tools"
        return await self._sandboxes.open(session.id, session.environment)

    async def run(self, toolbox: Toolbox) -> bool:
        thread = self._thread
        while call_id := thread.state.next_call:
            thread.append(await self._settle(await thread.open_call(call_id), toolbox))
        return not thread.state.calls

    async def _settle(self, call: ToolCall, toolbox: Toolbox) -> ToolResult:
        standing = self._thread.state.calls[call.id]
        if standing.denied:
            said = f" They said: {standing.denial}" if standing.denial else ""
            return failed(call.id, call.fault or f"The user denied this call.{said}")
        tool = toolbox.server_tools.get(call.name)
        if standing.started and not (tool and tool.read_only):
            return failed(call.id, UNKNOWN_OUTCOME)
        if tool is None:
            return failed(call.id, toolbox.lacks(call.name))

        self._thread.append(CallStarted(call_id=call.id))
        await self._thread.journal.sync()
        started = monotonic()
        try:
            output = await tool.run(self, call.input)
        except (ToolError, SandboxUnavailable) as error:
            return failed(call.id, str(error))
        except Exception as error:
            logger.exception("The %s tool failed", call.name)
            return failed(call.id, f"The tool failed on the server ({type(error).__name__}).")
        return ToolResult(
            call_id=call.id,
            content=output.content,
            is_error=output.is_error,
            exit_code=output.exit_code,
            duration_ms=round((monotonic() - started) * 1000),
        )
