"""A session's files and repositories: choosing them, and putting them in its sandbox."""

from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from hostler.core.errors import Invalid, NotFound
from hostler.core.ids import new_id, now
from hostler.core.mounts import (
    FileMount,
    MemoryMount,
    Mount,
    RepositoryMount,
    Wanted,
    WantedFile,
    WantedMemory,
    WantedRepository,
    memory_mounts,
)
from hostler.core.records import ErrorRaised, Failure, Record, Reminder
from hostler.core.specs import Environment, Session
from hostler.net.addresses import is_granted
from hostler.runtime import files, mounts
from hostler.runtime.credentials import Credentials
from hostler.runtime.lazy import Lazy
from hostler.runtime.network import Networks
from hostler.runtime.repositories import CloneFailed, clone_once
from hostler.runtime.work.rules import refusal
from hostler.sandbox.base import UPLOADS, FileError, Sandbox, SandboxUnavailable
from hostler.store import files as stored
from hostler.store.blobs import BlobStore
from hostler.store.database import Database
from hostler.store.memories import stores
from hostler.store.sql import Tx

if TYPE_CHECKING:
    from hostler.runtime.mirrors import Mirrors

LONGEST_COMPLAINT = 1000


class Provided(NamedTuple):
    news: list[Record]
    cloned: bool = False
    complete: bool = True  # if not, it is tried again in the next turn


class Resources:
    """What changes a session's resources returns all of them, for the caller to save in it."""

    def __init__(
        self,
        database: Database,
        blobs: BlobStore,
        credentials: Credentials,
        networks: Networks,
        lazy: Lazy,
    ) -> None:
        self._database = database
        self._blobs = blobs
        self._credentials = credentials
        self._networks = networks
        self._lazy = lazy

    @property
    def mirrors(self) -> "Mirrors":
        from hostler.runtime.mirrors import Mirrors

        return self._lazy.get(Mirrors)

    def attach(
        self,
        tx: Tx,
        session_id: str,
        environment: Environment | None,
        wanted: Sequence[Wanted],
        present: Sequence[Mount] = (),
    ) -> list[Mount]:
        if not wanted:
            return list(present)
        if environment is None:
            raise Invalid("Resources need a session with a sandbox.", param="resources")
        if environment.self_hosted and not all(isinstance(one, WantedMemory) for one in wanted):
            raise refusal("files or repositories as resources", "resources")
        mounts.check_count(len(present) + len(wanted))
        added: list[Mount] = []
        for one in wanted:
            if isinstance(one, WantedFile):
                added.append(_file(tx, session_id, one))
            elif isinstance(one, WantedMemory):
                added.append(_memory(tx, one, added))
            else:
                added.append(self._repository(tx, session_id, one))
        mounts.check([*present, *added])
        for mount in added:
            if isinstance(mount, RepositoryMount):
                self._check_scheme(tx, environment, mount.url)
        return [*present, *added]

    def set_token(self, tx: Tx, session: Session, mount_id: str, token: str) -> list[Mount]:
        mount = find(session, mount_id)
        if not isinstance(mount, RepositoryMount):
            raise Invalid("Only a repository has a token.", param="authorization_token")
        if not token.strip():
            raise Invalid("The token is empty.", param="authorization_token")
        self._credentials.set_token(tx, session.id, mount_id, token.strip())
        return [
            replace(one, updated_at=now()) if one is mount else one for one in session.resources
        ]

    def detach(self, tx: Tx, session: Session, mount_id: str) -> list[Mount]:
        """A repository loses its token. Its clone stays, since it may hold the agent's work."""
        mount = find(session, mount_id)
        if isinstance(mount, MemoryMount):
            raise Invalid("A session keeps its memory stores.", param="resource_id")
        if isinstance(mount, FileMount):
            stored.rows.delete(tx, mount.file_id)
        else:
            self._credentials.set_token(tx, session.id, mount_id, None)
        return [one for one in session.resources if one is not mount]

    async def provide(
        self, sandbox: Sandbox, tenant: str, session: Session, before: Sequence[Mount]
    ) -> Provided:
        """`before` is what this same sandbox was given last."""
        news: list[Record] = []
        had, has = ({mount.id for mount in each} for each in (before, session.resources))
        for mount in before:
            if isinstance(mount, FileMount) and mount.id not in has:
                await sandbox.unshare(mount.path.removeprefix(f"{UPLOADS}/"))
        if not before and memory_mounts(session.resources):
            await self.mirrors.fill(tenant, session, sandbox)
        cloned, complete = False, True
        # In this order, a repository comes before one that is to be inside it.
        for mount in sorted(session.resources, key=lambda mount: mount.path):
            if isinstance(mount, RepositoryMount):
                try:
                    fresh = await clone_once(sandbox, mount)
                except CloneFailed as failure:
                    news += _told(_not_cloned(mount, failure))
                    fresh = complete = False
                if fresh and mount.id in had:
                    news.append(Reminder(kind="sandbox", text=f"{mount.path} is now cloned."))
                cloned |= fresh
            elif isinstance(mount, FileMount) and mount.id not in had:
                news += await self._share(sandbox, tenant, mount)
        return Provided(news, cloned, complete)

    def _repository(self, tx: Tx, session_id: str, wanted: WantedRepository) -> Mount:
        url, embedded = mounts.split_login(wanted.url)
        mount = RepositoryMount(
            id=new_id("sesrsc_"),
            path=mounts.repository_path(wanted.path, url),
            url=url,
            branch=wanted.branch,
            commit=wanted.commit,
        )
        if token := (wanted.token or "").strip() or embedded:
            self._credentials.set_token(tx, session_id, mount.id, token)
        return mount

    def _check_scheme(self, tx: Tx, environment: Environment, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme == "http":
            grants = self._networks.grants_in(tx, environment.id)
            if not is_granted(parts.hostname or "", parts.port or 80, grants):
                raise Invalid(
                    f"Use https:// for {parts.netloc}. Plain HTTP is only for a private host "
                    "that the operator has granted.",
                    param="resources",
                )

    async def _share(self, sandbox: Sandbox, tenant: str, mount: FileMount) -> list[Record]:
        try:
            file = await self._database.read(tenant, partial(files.get, file_id=mount.file_id))
            async with aclosing(self._blobs.of(tenant).read(file.digest)) as chunks:
                await sandbox.share(mount.path.removeprefix(f"{UPLOADS}/"), chunks)
        except NotFound:
            return _told(Failure("resource", f"The file for {mount.path} no longer exists."))
        except FileError as error:
            raise SandboxUnavailable(f"{mount.path} could not be mounted: {error}") from None
        return []


def find(session: Session, mount_id: str) -> Mount:
    for mount in session.resources:
        if mount.id == mount_id:
            return mount
    raise NotFound(f"The session has no resource with the id {mount_id[:100]!r}.")


def _file(tx: Tx, session_id: str, wanted: WantedFile) -> Mount:
    copy = files.copy_for(tx, session_id, files.readable(tx, wanted.file_id), "mounted")
    path = mounts.file_path(wanted.path or wanted.file_id)
    return FileMount(id=new_id("sesrsc_"), path=path, file_id=copy.id)


def _memory(tx: Tx, wanted: WantedMemory, others: Sequence[Mount]) -> Mount:
    if (store := stores.get(tx, wanted.store_id)).archived_at:
        message = f"The memory store {store.id} is archived, so it takes no new sessions."
        raise Invalid(message, param="resources", code="memory_store_archived")
    return MemoryMount(
        id=new_id("sesrsc_"),
        path=mounts.memory_path(store.name, others),
        store_id=store.id,
        name=store.name,
        description=store.description,
        instructions=wanted.instructions,
        read_only=wanted.read_only,
    )


def _not_cloned(mount: RepositoryMount, failure: CloneFailed) -> Failure:
    message = (
        f"The repository {mount.url} could not be cloned to {mount.path}. "
        f"{str(failure)[:LONGEST_COMPLAINT].rstrip('.')}. The next turn makes another attempt."
    )
    details = {"cause": f"repository_{failure.cause}", "repository_url": mount.url}
    return Failure("resource", message, details)


def _told(failure: Failure) -> list[Record]:
    """To the client and to the model. The turn goes on."""
    return [
        ErrorRaised(failure=failure, will_retry=True),
        Reminder(kind="sandbox", text=failure.message),
    ]
