"""Secrets that the gateway adds to a sandbox's requests. They exist in memory only."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Swap:
    """Requests to `hosts` get the secret where they hold the placeholder. None means any host."""

    credential_id: str
    placeholder: str
    secret: str = field(repr=False)
    hosts: tuple[str, ...] | None
    in_headers: bool = True
    in_body: bool = False


@dataclass(frozen=True)
class GitLogin:
    """Git's requests for the repository at `url`, and no others, are signed in with the token."""

    mount_id: str
    url: str
    secret: str = field(repr=False)


Injection = Swap | GitLogin
