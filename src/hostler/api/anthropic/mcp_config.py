"""An agent's MCP servers, from the wire and back."""

from typing import Literal

import msgspec

from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.core.errors import Invalid
from hostler.core.extensions import Seconds
from hostler.core.mcp import McpServer

_STDIO = "stdio:"


class McpServerParam(Body):
    type: Literal["url", "stdio"]
    name: str
    url: str | None = None
    command: str | None = None
    args: list[str] | None = None
    env: dict[str, str] | None = None
    headers: dict[str, str] | None = None
    start_seconds: Seconds | None = None
    call_seconds: Seconds | None = None

    def read(self, at: str) -> McpServer:
        needed = "url" if self.type == "url" else "command"
        if getattr(self, needed) is None:
            raise Invalid(f"An MCP server of the type {self.type} needs a {needed}.", param=at)
        return McpServer(
            self.name,
            None if self.command and self.url == _STDIO else self.url,
            self.command,
            self.args or [],
            self.env or {},
            self.headers or {},
            self.start_seconds,
            self.call_seconds,
        )


def render_server(server: McpServer) -> Json:
    """The SDKs know no other type than `url`, and one that checks would refuse the whole agent."""
    return {"type": "url", "url": _STDIO, **msgspec.to_builtins(server)}
