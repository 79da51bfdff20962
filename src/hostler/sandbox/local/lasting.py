"""A local session's lasting folders, to and from checkpoints."""

import os
from pathlib import Path

from hostler.sandbox.checkpoints.trees import Snapshot
from hostler.store.blobs import Blobs


class LocalFiles:
    """Those of every session under `base`."""

    def __init__(self, base: Path) -> None:
        self._base = base

    def generation(self, session_id: str) -> str | None:
        return "" if os.path.exists(f"{self._base}/sessions/{session_id}") else None

    async def snapshot(self, session_id: str, blobs: Blobs, previous: str | None) -> Snapshot:
        return Snapshot(previous, 0, 0, 0)

    async def restore(
        self, session_id: str, blobs: Blobs, root: str | None, generation: str
    ) -> None:
        raise NotImplementedError

    def forget(self, session_id: str) -> None:
        """Its sandbox has stopped, so free what is held in memory for it."""

    async def close(self) -> None:
        pass
