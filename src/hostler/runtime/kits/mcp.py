"""The tools of an agent's MCP servers."""

from hostler.runtime.kits.base import Kit


class Mcp(Kit):
    pass
