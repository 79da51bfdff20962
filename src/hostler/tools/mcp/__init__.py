"""A client of MCP servers. Only `connection`, `http` and `stdio` import the SDK, which is slow."""
