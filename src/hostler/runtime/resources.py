"""Puts a session's files and repositories in its sandbox."""

from collections.abc import Sequence
from typing import NamedTuple

from hostler.core.mounts import Mount
from hostler.core.records import Record
from hostler.core.specs import Session
from hostler.runtime.credentials import Credentials
from hostler.sandbox.base import Sandbox
from hostler.store.blobs import BlobStore
from hostler.store.database import Database


class Provided(NamedTuple):
    news: list[Record]
    cloned: bool = False
    complete: bool = True  # if not, it is tried again in the next turn


class Resources:
    def __init__(self, database: Database, blobs: BlobStore, credentials: Credentials) -> None:
        self._database = database

    async def provide(
        self, sandbox: Sandbox, tenant: str, session: Session, before: Sequence[Mount]
    ) -> Provided:
        """`before` is what this same sandbox was given last."""
        return Provided([])
