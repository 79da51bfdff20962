"""Many writes to a store in one transaction, each of which stands or falls alone."""

from msgspec import Struct

from hostler.core.errors import Invalid
from hostler.core.memories import Actor, Memory, Stale
from hostler.runtime import memories
from hostler.store import memories as stored
from hostler.store.sql import Tx


class Write(Struct, forbid_unknown_fields=True, kw_only=True):
    """With no `id` it creates a memory. With one, `version_id` is the version to be replaced."""

    id: str | None = None
    version_id: str | None = None
    path: str | None = None
    content: str | None = None
    delete: bool = False


def perform(tx: Tx, store_id: str, write: Write, actor: Actor) -> Memory | None:
    """The caller holds the store's lock. It has written nothing when it raises."""
    if write.id is None:
        if write.path is None or write.content is None or write.delete or write.version_id:
            raise Invalid("A write with no `id` has a `path` and `content`, and nothing else.")
        return memories.create(tx, store_id, write.path, write.content, actor)
    if write.version_id is None or write.delete == ((write.path, write.content) != (None, None)):
        raise Invalid("An `id` needs a `version_id`, and either `delete` or what to change.")
    if (memory := stored.get(tx, store_id, write.id, full=False)).version_id != write.version_id:
        raise Stale(memory)
    if write.delete:
        memories.delete(tx, store_id, write.id, actor)
        return None
    return memories.update(tx, store_id, write.id, actor, content=write.content, path=write.path)
