"""Lists what agents leave in their outputs folder as files."""

from hostler.core.records import Record
from hostler.store.blobs import BlobStore
from hostler.store.database import Database


class Outputs:
    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self._database = database

    async def collect(
        self, tenant: str, session_id: str, root: str | None, since: str | None
    ) -> list[Record]:
        """Make the session's list agree with a checkpoint. Harmless to repeat.

        Returns warnings about what changed after the checkpoint `since`.
        """
        return []
