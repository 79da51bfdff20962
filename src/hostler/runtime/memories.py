"""What users and agents can do with memory stores. Reading needs no rules: see store/memories.py.

Every change locks its store first, so a store's changes commit in the order of their `seq`.
"""

from collections.abc import Callable
from pathlib import PurePosixPath

from msgspec.structs import replace

from hostler.core.errors import Conflict, Invalid
from hostler.core.ids import new_id, now
from hostler.core.memories import Actor, Memory, MemoryStore, PathTaken, Stale, Version, digest
from hostler.runtime.memory_rules import check_folder, check_path, check_store, checked_size
from hostler.store import memories as stored
from hostler.store.database import Database
from hostler.store.sql import Tx


def create_store(
    tx: Tx, name: str | None = None, description: str = "", metadata: dict[str, str] | None = None
) -> MemoryStore:
    """One without a name goes by its id."""
    store_id = new_id("memstore_")
    name = store_id if name is None else name
    store = MemoryStore(id=store_id, name=name, description=description, metadata=metadata or {})
    check_store(store)
    return stored.stores.add(tx, store)


def update_store(
    tx: Tx, store_id: str, change: Callable[[MemoryStore], MemoryStore]
) -> MemoryStore:
    store = _lock_unarchived(tx, store_id)
    if (changed := change(store)) != store:
        check_store(changed)
        changed.updated_at = now()
        stored.stores.save(tx, changed)
    return changed


def delete_store(tx: Tx, database: Database, store_id: str) -> None:
    stored.delete_store(tx, store_id)
    tx.after_commit(database.flush)


def create(
    tx: Tx, store_id: str, path: str, content: str, actor: Actor, *, relative: bool = False
) -> Memory:
    """Raises PathTaken. Like `update` and `delete`, it has written nothing when it raises."""
    store = _lock_unarchived(tx, store_id)
    memory = Memory(
        id=new_id("mem_"),
        store_id=store_id,
        path=path,
        size=checked_size(content),
        sha256=digest(content),
        version_id="",
        revision=0,
        created_at=store.created_at,
        updated_at=store.created_at,
        relative=relative,
        content=content,
    )
    _check_free(tx, memory)
    return stored.record(tx, memory, "created", actor)


def update(
    tx: Tx,
    store_id: str,
    memory_id: str,
    actor: Actor,
    *,
    content: str | None = None,
    path: str | None = None,
    expected: str | None = None,
) -> Memory:
    """`expected` is a hash. What is already so succeeds whatever it is, and makes no version."""
    _lock_unarchived(tx, store_id)
    old = new = stored.get(tx, store_id, memory_id)
    if content is not None:
        new = replace(new, content=content, size=checked_size(content), sha256=digest(content))
    if path is not None:
        new = replace(new, path=path)
    if new == old:
        return old
    if expected not in (None, old.sha256):
        raise Stale(old)
    if new.path != old.path:
        _check_free(tx, new)
    return stored.record(tx, new, "modified", actor)


def require_revision(tx: Tx, store_id: str, memory_id: str, revision: int) -> None:
    """It then holds until the transaction ends."""
    stored.stores.get(tx, store_id, lock=True)
    if (current := stored.get(tx, store_id, memory_id, full=False).revision) != revision:
        raise Conflict(
            f"The memory {memory_id} is at revision {current}, not {revision}. Read it again.",
            param="expected_revision",
        )


def put(tx: Tx, store_id: str, path: str, content: str, actor: Actor) -> Memory:
    """Create it, or replace what is there."""
    _lock_unarchived(tx, store_id)
    check_path(path)
    if old := stored.at(tx, store_id, path, full=False):
        return update(tx, store_id, old.id, actor, content=content)
    return create(tx, store_id, path, content, actor)


def delete(
    tx: Tx, store_id: str, memory_id: str, actor: Actor, *, expected: str | None = None
) -> None:
    stored.stores.get(tx, store_id, lock=True)
    memory = stored.get(tx, store_id, memory_id, full=False)
    if expected not in (None, memory.sha256):
        raise Stale(memory)
    stored.record(tx, memory, "deleted", actor)


def redact(tx: Tx, database: Database, store_id: str, version_id: str, actor: Actor) -> Version:
    stored.stores.get(tx, store_id, lock=True)
    version = stored.version(tx, store_id, version_id)
    if version.redacted_at:
        return version
    memory = stored.find(tx, store_id, version.memory_id, full=False)
    if memory and memory.version_id == version_id:
        raise Conflict(
            f"This version is what {memory.id} holds now. Change or delete that memory first.",
            code="memory_version_is_current",
        )
    stored.redact(tx, version, actor)
    tx.after_commit(database.flush)
    return stored.version(tx, store_id, version_id)


def children(
    tx: Tx, store_id: str, folder: str, limit: int, *, after: str = "", full: bool = False
) -> list[Memory | str]:
    """A folder's own memories and the paths of its folders, at one look-up for each."""
    check_folder(folder)
    found: list[Memory | str] = []
    while len(found) < limit and (
        following := stored.under(tx, store_id, folder, 1, after=after, full=full)
    ):
        name, slash, _ = following[0].path.removeprefix(folder).partition("/")
        after = folder + name + slash
        found.append(after if slash else following[0])
    return found


def _lock_unarchived(tx: Tx, store_id: str) -> MemoryStore:
    store = stored.stores.get(tx, store_id, lock=True)
    if store.archived_at:
        raise Invalid(
            f"The memory store {store_id} is archived, so nothing can be written to it.",
            code="memory_store_archived",
        )
    return store


def _check_free(tx: Tx, memory: Memory) -> None:
    check_path(path := memory.path)
    above = [path, *map(str, PurePosixPath(path).parents[:-1])]
    others = [stored.at(tx, memory.store_id, each, full=False) for each in above]
    for other in (*others, *stored.under(tx, memory.store_id, f"{path}/", 2)):
        if other and other.id != memory.id:
            raise PathTaken(path, other)
