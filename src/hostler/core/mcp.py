"""MCP servers, as an agent names them."""

from hostler.core.content import Strict


class McpServer(Strict, omit_defaults=True):
    """Reached at `url`, or else started in the sandbox with `command`."""

    name: str
    url: str | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
