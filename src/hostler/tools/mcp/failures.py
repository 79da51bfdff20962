"""How talking to an MCP server fails."""

MAX_MESSAGE_BYTES = 32 * 2**20
TOO_LARGE = f"It sent a message of over {MAX_MESSAGE_BYTES // 2**20} MB."


class McpFailure(Exception):
    """The connection is of no more use. The message never holds the URL, which may be a secret.

    `unsent` means that the request certainly had no effect, so it can be sent again.
    """

    def __init__(self, message: str, *, unsent: bool = False, status: int | None = None) -> None:
        super().__init__(message)
        self.unsent = unsent
        self.status = status

    @property
    def is_authentication(self) -> bool:
        return self.status in (401, 403)


class McpRefusal(Exception):
    """The server answered a request with an error, and the connection goes on."""
