"""How a transport tells its connection of a failure."""

import asyncio
from contextvars import ContextVar

from hostler.tools.mcp.failures import McpFailure

# The SDK sends a message in its sender's context, so this names the request that it is for.
request_failure: ContextVar[asyncio.Future[McpFailure]] = ContextVar("request_failure")


class Reports:
    def __init__(self) -> None:
        self.ended: asyncio.Future[McpFailure] = asyncio.get_running_loop().create_future()

    def fail(self, failure: McpFailure) -> None:
        """The request that is being sent failed. Others under way may yet have had effects."""
        self.fail_alone(failure)
        self.end(McpFailure(str(failure), status=failure.status))

    def fail_alone(self, failure: McpFailure) -> None:
        """The request that is being sent failed, but the connection goes on."""
        if (mine := request_failure.get(None)) is not None and not mine.done():
            mine.set_result(failure)

    def end(self, failure: McpFailure) -> None:
        if not self.ended.done():
            self.ended.set_result(failure)
