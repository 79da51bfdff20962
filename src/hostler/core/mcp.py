"""MCP servers, as an agent names them."""

import re

from hostler.core.content import Strict
from hostler.core.extensions import Seconds

MAX_SERVERS = 20
# How a spec refers to a variable, so that it need not hold a secret.
REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
SECRET_NAME = re.compile(
    r"(?i)(token|secret|passw(or)?d|credentials?|api.?key|authorization|cookie"
    r"|(^|[_-])(key|pat|auth|pass|jwt))([_-](v?\d+|value|access.key))?$"
)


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
