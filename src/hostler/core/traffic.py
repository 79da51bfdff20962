"""What sandboxes may reach, and what they did reach."""

from typing import Literal

from hostler.core.specs import Resource

Verdict = Literal["allowed", "refused", "failed"]


class Grant(Resource, kw_only=True):
    """Opens a private `host` or `host:port` to a tenant, or to one of its environments."""

    tenant: str
    host: str
    environment_id: str | None = None


class Passage(Resource, kw_only=True):
    """A request, a tunnel or a refused look-up. That of a build has no session."""

    kind: Literal["request", "tunnel", "lookup"]
    host: str
    port: int | None = None
    session_id: str | None = None
    environment_id: str | None = None
    method: str | None = None
    path: str | None = None
    verdict: Verdict = "allowed"
    reason: str | None = None
    status: int | None = None
    bytes_sent: int = 0
    bytes_received: int = 0
    credential_ids: list[str] = []
