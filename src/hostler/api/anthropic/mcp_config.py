"""An agent's MCP servers, from the wire and back."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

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

    def read(self, at: str, old: Sequence[McpServer] = ()) -> McpServer:
        """A server that stays where it was keeps the settings that this API cannot express."""
        needed = "url" if self.type == "url" else "command"
        if getattr(self, needed) is None:
            raise Invalid(f"An MCP server of the type {self.type} needs a {needed}.", param=at)
        new = McpServer(
            self.name,
            None if self.command and self.url == _STDIO else self.url,
            self.command,
            self.args or [],
            self.env or {},
            self.headers or {},
            self.start_seconds,
            self.call_seconds,
        )
        for one in old:
            if (one.name, one.url, one.command) == (new.name, new.url, new.command):
                return replace(one, **{name: getattr(new, name) for name in _FIELDS})
        return new


_FIELDS = McpServerParam.__struct_fields__[1:]


def render_server(server: McpServer) -> Json:
    """The SDKs know no other type than `url`, and one that checks would refuse the whole agent."""
    given = {name: one for name, one in msgspec.to_builtins(server).items() if name in _FIELDS}
    return {"type": "url", "url": _STDIO, **given}
