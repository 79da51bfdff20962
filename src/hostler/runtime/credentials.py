"""The secrets that each session may use."""

from collections.abc import Sequence

from hostler.core.injections import Injection
from hostler.core.specs import Session
from hostler.runtime.network import Networks
from hostler.store.database import Database
from hostler.store.secrets import SecretBox
from hostler.store.sql import Tx


class Credentials:
    def __init__(self, database: Database, box: SecretBox, networks: Networks) -> None:
        self._database = database

    async def injections(self, tenant: str, session: Session) -> Sequence[Injection]:
        """Current, and cheap enough to ask for each request."""
        return ()

    async def variables(self, tenant: str, session: Session) -> dict[str, str]:
        """The placeholders, by their variables' names."""
        return {}

    def check_vaults(self, tx: Tx, vault_ids: Sequence[str]) -> None:
        """That a new session may use them."""

    def set_token(self, tx: Tx, session_id: str, mount_id: str, token: str | None) -> None:
        """A repository's token. None removes it."""

    def copy_tokens(self, tx: Tx, from_session: str, to_session: str) -> None:
        pass

    async def close(self) -> None:
        pass
