"""What each sandbox may reach."""

from collections.abc import Awaitable, Callable, Sequence

from hostler.core.injections import Injection
from hostler.core.specs import Environment
from hostler.sandbox.base import Sandbox, Sandboxes
from hostler.settings import Settings
from hostler.store.database import Database
from hostler.store.sql import Tx


class Networks:
    def __init__(self, settings: Settings, database: Database, sandboxes: Sandboxes) -> None:
        self._settings = settings

    async def connect(
        self,
        sandbox: Sandbox,
        tenant: str,
        session_id: str | None,
        environment: Environment,
        injections: Callable[[], Awaitable[Sequence[Injection]]] | None = None,
    ) -> None:
        """Be a new sandbox's way out until it stops. That of a build has no session."""

    async def authority(self) -> str:
        """The certificate that a sandbox must trust if secrets are added to its requests."""
        raise NotImplementedError

    async def grants(self, tenant: str, environment_id: str | None = None) -> list[str]:
        """The private `host` and `host:port` entries that are open to it."""
        return self._settings.allow_private_hosts

    def grants_in(self, tx: Tx, environment_id: str | None = None) -> list[str]:
        return self._settings.allow_private_hosts

    async def tidy(self) -> None:
        pass

    async def close(self) -> None:
        pass
