"""MCP servers, as an agent names them."""

import re
from typing import Any

from msgspec import Struct

from hostler.core.content import Strict
from hostler.core.extensions import Seconds

MAX_SERVERS = 20
# How a spec refers to a variable, so that it need not hold a secret.
REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
SECRET_NAME = re.compile(
    r"(?i)(token|secret|passw(or)?d|credentials?|api.?key|authorization|cookie"
    r"|(^|[_-])(key|pat|auth|pass|jwt))([_-](v?\d+|value|access.key))?$"
)
_SCHEME = re.compile(r"(?i)^(bearer|basic|token) +")
_TOKEN = re.compile(r"(?=.*\d)[^/\s]\S{15,}")


class McpServer(Strict, omit_defaults=True):
    """Reached at `url`, or else started in the sandbox with `command`."""

    name: str
    url: str | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    start_seconds: Seconds | None = None
    call_seconds: Seconds | None = None
    cwd: str | None = None
    required: bool = False  # a turn fails without it
    credential_id: str | None = None  # of the vault's credential, if several are for this URL
    request_metadata: dict[str, Any] = {}  # each call's `_meta`
    from_sandbox: bool = False  # its URL means what it would mean in the sandbox
    secrets_id: str | None = None  # of the ServerSecrets that its session keeps


class ServerSecrets(Struct, frozen=True):
    """More headers or variables for one session's server, which are kept sealed."""

    headers: dict[str, str] = {}
    env: dict[str, str] = {}

    def __repr__(self) -> str:
        return "ServerSecrets(...)"

    @property
    def to_mask(self) -> list[str]:
        """Not every value, or a word such as "production" would vanish from the log."""
        given = (*self.headers.items(), *self.env.items())
        found = [v for name, v in given if SECRET_NAME.search(name) or _TOKEN.fullmatch(v)]
        return [_SCHEME.sub("", value) for value in found]
