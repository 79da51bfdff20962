"""Which checkpoints are kept, and how much room they take."""

from hostler.core.records import Checkpointed
from hostler.settings import Settings
from hostler.store.blobs import BlobStore
from hostler.store.database import Database
from hostler.store.sql import Tx


class Storage:
    def __init__(self, settings: Settings, database: Database, blobs: BlobStore) -> None:
        self._database = database

    def keep(self, tx: Tx, session_id: str, checkpoint: Checkpointed) -> None:
        """Commit this before the record."""

    def share(self, tx: Tx, from_session: str, to_session: str) -> None:
        """Keep for a fork all that is kept for its parent."""

    async def tidy(self) -> None:
        pass
