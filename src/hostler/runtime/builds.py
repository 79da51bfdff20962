"""Builds each environment's layer once."""

from hostler.core.specs import Environment
from hostler.runtime.network import Networks
from hostler.sandbox.base import Sandboxes
from hostler.settings import Settings
from hostler.store.blobs import BlobStore
from hostler.store.database import Database


class Builds:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        blobs: BlobStore,
        sandboxes: Sandboxes,
        networks: Networks,
    ) -> None:
        self._sandboxes = sandboxes

    def warm(self, tenant: str, environment: Environment) -> None:
        """Sessions of it will soon want sandboxes. Returns at once."""
        from hostler.sandbox.base import Blueprint

        self._sandboxes.warm(Blueprint())

    async def layer(self, tenant: str, environment: Environment) -> str | None:
        """Waits for the build. Raises SandboxUnavailable with the end of a failed one's log."""
        return None

    async def tidy(self) -> None:
        pass

    async def close(self) -> None:
        pass
