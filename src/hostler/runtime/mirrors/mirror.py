"""Keeps one mounted folder and its store in step: the agent's edits go first, then others' come."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable

from hostler.core.errors import NotFound
from hostler.core.masking import Mask
from hostler.core.memories import Memory
from hostler.core.mounts import MemoryMount
from hostler.runtime.mirrors import files
from hostler.runtime.mirrors.files import News
from hostler.runtime.mirrors.ledger import Ledger, Lost
from hostler.runtime.mirrors.stores import BATCH, Store
from hostler.sandbox.memory import MemoryFolder

_TOP = "/"

GetMask = Callable[[], Awaitable[Mask | None]]


class Mirror:
    """Call one method at a time."""

    def __init__(self, store: Store, mount: MemoryMount, folder: MemoryFolder) -> None:
        self.mount = mount
        self.folder = folder
        self._store = store
        self._ledger: Ledger | None = None
        self._edited = False
        self._told: News = {}  # what stays wrong is said once, until the file changes

    async def sync(self, mask: GetMask, *, thorough: bool) -> News:
        """`thorough` also finds what no event tells of, such as a write through a hard link."""
        news: News = {}
        try:
            try:
                await self._sync(mask, thorough, news)
            except Lost:
                await self._sync(mask, thorough, news)
        except NotFound:
            if await self._store.has_session():
                await self.discard()
                news = {_TOP: "This store no longer exists, so nothing here is saved."}
        except (OSError, Lost) as error:
            cause = getattr(error, "strerror", None) or "it was lost"
            news[_TOP] = f"This folder could not be synced with its store ({cause})."
        fresh = {path: text for path, text in news.items() if self._told.get(path) != text}
        self._told |= fresh
        return fresh

    async def forget_the_past(self) -> None:
        if self._ledger:
            await to_thread(self._ledger.compact)

    async def discard(self) -> None:
        self._ledger = None
        await to_thread(self.folder.clear)

    @property
    def is_synced(self) -> bool:
        return self._ledger is not None

    async def _sync(self, mask: GetMask, thorough: bool, news: News) -> None:
        # It is put back only on success: after any failure, the notes and a whole scan decide.
        ledger, self._ledger = self._ledger, None
        if ledger and thorough and not await to_thread(ledger.is_current):
            ledger = None
        everything = ledger is None or (thorough and self._edited)
        ledger = ledger or await to_thread(Ledger, self.folder)
        scan = not self.mount.read_only and (everything or not self.folder.is_quiet())
        if scan:
            await self._push(ledger, mask, everything, news)
        await self._pull(ledger, news, retry=scan or everything)
        self._edited = (self._edited or scan) and not thorough
        self._ledger = ledger

    async def _push(self, ledger: Ledger, mask: GetMask, everything: bool, news: News) -> None:
        edits = await to_thread(files.find_edits, self.folder, ledger, everything, news)
        for start in range(0, len(edits), BATCH):
            batch = edits[start : start + BATCH]
            batch = await to_thread(files.with_text, self.folder, ledger, batch, await mask(), news)
            saved = await self._store.save(batch)
            ledger.owed |= saved.owed
            await to_thread(ledger.record, saved.entries)
            news |= saved.news
            for path in saved.entries:
                self._told.pop(path, None)

    async def _pull(self, ledger: Ledger, news: News, *, retry: bool) -> None:
        while changes := await self._store.changes(ledger.cursor):
            left = (ledger.path_of(change.memory_id) for change in changes)
            wanted: dict[str, Memory | None] = {path: None for path in left if path}
            wanted |= {change.memory.path: change.memory for change in changes if change.memory}
            await to_thread(files.bring_in, self.folder, ledger, wanted, changes[-1].seq, news)
            retry = True
            if len(changes) < BATCH:
                break

        owed = sorted(ledger.owed) if retry else []
        for start in range(0, len(owed), BATCH):
            wanted = await self._store.at(owed[start : start + BATCH])
            await to_thread(files.bring_in, self.folder, ledger, wanted, ledger.cursor, news)
