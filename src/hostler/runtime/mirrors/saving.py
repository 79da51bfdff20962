"""Takes an agent's edits into a store that others may have changed, and loses neither side's."""

import posixpath
from contextlib import suppress
from typing import NamedTuple

from hostler.core.errors import Conflict, Invalid
from hostler.core.memories import MAX_CONTENT, Actor, Memory, PathTaken, digest
from hostler.core.merging import merge
from hostler.core.mounts import MemoryMount
from hostler.runtime import memories
from hostler.runtime.mirrors.ledger import Entries, Entry
from hostler.store import heads
from hostler.store import memories as stored
from hostler.store.sql import Tx


class Edit(NamedTuple):
    """`text` is what to store, or None to delete. `sha256` is the file's, before any masking.

    `base` is what it was made from, which was at `moved_from` if the file has only been moved.
    """

    path: str
    base: Entry | None
    text: str | None = None
    sha256: str = ""
    moved_from: str | None = None


class Saved(NamedTuple):
    """`owed` are files that must now change to match the store. `news` is by path."""

    entries: Entries
    owed: set[str]
    news: dict[str, str]


def save(tx: Tx, session_id: str, mount: MemoryMount, edits: list[Edit]) -> Saved:
    heads.get(
        tx, session_id
    )  # deleting a session deletes its files, which is not its agent's doing
    store = stored.stores.get(tx, mount.store_id, lock=True)
    saver = _Saver(tx, mount, Actor("session", session_id))
    for edit in edits:
        try:
            if store.archived_at:
                raise Invalid("The store is archived.")
            saver.take(edit)
        except (Invalid, Conflict) as error:
            saver.saved.news[edit.path] = f"Not saved. {error.message}"
    return saver.saved


class _Saver:
    def __init__(self, tx: Tx, mount: MemoryMount, actor: Actor) -> None:
        self.saved = Saved({}, set(), {})
        self._tx = tx
        self._mount = mount
        self._store = mount.store_id
        self._actor = actor

    def take(self, edit: Edit) -> None:
        current = stored.find(self._tx, self._store, edit.base.memory_id) if edit.base else None
        if edit.text is None:
            self._delete(edit, current)
        elif edit.moved_from:
            self._move(edit, edit.moved_from, edit.text, current)
        elif current := current or stored.at(self._tx, self._store, edit.path):
            self._change(edit, edit.text, current)
        else:
            self._create(edit, edit.text)

    def _delete(self, edit: Edit, current: Memory | None) -> None:
        self.saved.entries[edit.path] = None
        if current and edit.base and current.sha256 == edit.base.sha256:
            memories.delete(self._tx, self._store, current.id, self._actor)
        elif current:
            self.saved.owed.add(current.path)
            self.saved.news[edit.path] = "Not removed, because someone else has just changed it."

    def _move(self, edit: Edit, old_path: str, text: str, current: Memory | None) -> None:
        if current and current.path == old_path:
            with suppress(PathTaken):
                moved = memories.update(
                    self._tx, self._store, current.id, self._actor, path=edit.path
                )
                self.saved.entries[old_path] = None
                return self._settle(edit, moved)
        self._delete(Edit(old_path, edit.base), current)
        return self.take(Edit(edit.path, None, text, edit.sha256))

    def _create(self, edit: Edit, text: str) -> None:
        try:
            self._settle(edit, memories.create(self._tx, self._store, edit.path, text, self._actor))
        except PathTaken:
            # A file and a folder have met, so only the top is sure to have room.
            return self._keep_both(edit, text, "/" + posixpath.basename(edit.path))
        if edit.base:
            self.saved.news[edit.path] = "Someone else had deleted it. Your edit brought it back."
        return None

    def _change(self, edit: Edit, text: str, current: Memory) -> None:
        base, merged = edit.base, None
        if text == current.content or (base and base.sha256 == current.sha256):
            merged = text
        elif base and base.version_id:
            before = stored.version(self._tx, self._store, base.version_id).content
            merged = None if before is None else merge(before, current.content or "", text)
        if merged is None or len(merged.encode()) > MAX_CONTENT:
            self._keep_both(edit, text, current.path)
            return
        memory = memories.update(self._tx, self._store, current.id, self._actor, content=merged)
        self._settle(edit, memory)
        if merged != text:
            self.saved.news[edit.path] = "Someone else changed it too. It now has both edits."

    def _keep_both(self, edit: Edit, text: str, beside: str) -> None:
        """The name comes from the text, so a repeat after a crash makes no second copy."""
        stem, extension = posixpath.splitext(beside)
        copy = f"{stem}.conflict-{digest(text)[:8]}{extension}"
        if not ((there := stored.at(self._tx, self._store, copy)) and there.content == text):
            memories.create(self._tx, self._store, copy, text, self._actor)
        self.saved.entries[edit.path] = Entry("", "", edit.sha256)
        self.saved.owed.add(edit.path)
        self.saved.news[edit.path] = (
            "Someone else wrote there too, and the two could not be merged. Theirs stays, and "
            f"yours is saved as {self._mount.path}{copy}. Combine them, then delete that copy."
        )

    def _settle(self, edit: Edit, memory: Memory) -> None:
        version_id = memory.version_id
        if memory.content != edit.text:  # the file lacks some of it, so it is no base for the file
            version_id = edit.base.version_id if edit.base else ""
        self.saved.entries[edit.path] = Entry(memory.id, version_id, edit.sha256)
        if (memory.path, memory.sha256) != (edit.path, edit.sha256):
            self.saved.owed.add(edit.path)
