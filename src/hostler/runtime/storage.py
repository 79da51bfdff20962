"""Which checkpoints are kept, and how much room they take."""

from collections.abc import Iterable

from hostler.core.records import Checkpointed
from hostler.settings import Settings
from hostler.store import checkpoints
from hostler.store.blobs import BlobStore
from hostler.store.database import Database
from hostler.store.sql import Tx


class Storage:
    def __init__(self, settings: Settings, database: Database, blobs: BlobStore) -> None:
        self._database = database
        self._blobs = blobs

    def keep(self, tx: Tx, session_id: str, checkpoint: Checkpointed) -> None:
        """Commit this before the record."""
        checkpoints.keep(tx, session_id, checkpoint.root, settled=checkpoint.reason == "start")
        tx.after_commit(lambda: self._blobs.of(tx.tenant).release(checkpoint.root))

    def share(self, tx: Tx, from_session: str, to_session: str) -> None:
        """Keep for a fork all that is kept for its parent."""
        checkpoints.copy(tx, from_session, to_session)

    def is_kept(self, tx: Tx, session_id: str, root: str | None) -> bool:
        return root is None or checkpoints.is_kept(tx, session_id, root)

    def kept(self, tx: Tx, session_id: str) -> set[str]:
        return {row[0] for row in checkpoints.of_session(tx, session_id)}

    def drop(self, tx: Tx, session_id: str, roots: Iterable[str]) -> None:
        checkpoints.drop(tx, session_id, roots)

    async def tidy(self) -> None:
        pass
