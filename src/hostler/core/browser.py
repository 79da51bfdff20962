"""An agent's `_oma.browser`."""

import re
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from msgspec import Meta, Struct

SECRET_NAME = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SECRET_KEY = re.compile(r"token|key|secret|passw|auth|sig", re.IGNORECASE)

Line = Annotated[str, Meta(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]


class BrowserSettings(Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """In `cdp_url`, `${NAME}` stands for a vault's secret."""

    cdp_url: Line | None = None
    executable: Line | None = None
    arguments: Annotated[tuple[Line, ...], Meta(max_length=50)] = ()
    snapshot_chars: Annotated[int, Meta(ge=1000, le=100_000)] = 8000

    def __post_init__(self) -> None:
        if not all(each.startswith("--") for each in self.arguments):
            raise ValueError("each of arguments starts with --")
        if self.cdp_url:
            _check(self.cdp_url)
            if self.executable or self.arguments:
                raise ValueError("executable and arguments cannot apply to a remote browser")


def _check(template: str) -> None:
    url = urlsplit(template)
    if url.scheme not in ("ws", "wss", "http", "https") or not url.hostname or url.port == 0:
        raise ValueError("cdp_url is a ws, wss, http or https URL")
    if not re.fullmatch(r"[\w.:-]+", url.hostname):
        raise ValueError("cdp_url needs a plain host")
    secrets = [value for key, value in parse_qsl(url.query) if _SECRET_KEY.search(key)]
    if not all(SECRET_NAME.search(each) for each in (*secrets, url.password) if each):
        raise ValueError(
            "cdp_url would store its secret in clear. Put that in a vault, and ${NAME} in the URL"
        )
