"""Content-addressed bytes, shared within a tenant."""

from collections.abc import AsyncGenerator, AsyncIterable
from typing import NamedTuple

from hostler.settings import Settings


class Blob(NamedTuple):
    digest: str
    size: int


class Blobs:
    """One tenant's. A new blob is safe from collection for an hour, so commit its row by then."""

    async def put(self, chunks: AsyncIterable[bytes]) -> Blob:
        """Any size, in constant memory. It is on disk when this returns."""
        raise NotImplementedError

    def read(self, digest: str) -> AsyncGenerator[bytes, None]:
        """Raises NotFound."""
        raise NotImplementedError


class BlobStore:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def of(self, tenant: str) -> Blobs:
        return Blobs()

    async def close(self) -> None:
        pass
