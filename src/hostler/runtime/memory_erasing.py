"""Takes a secret out of the memories that some sessions wrote, and out of their history."""

from collections.abc import Iterable

from msgspec.structs import replace

from hostler.core.erasing import Eraser
from hostler.core.memories import Actor, digest
from hostler.store import memories as stored
from hostler.store.sql import Tx


def erase(tx: Tx, session_ids: Iterable[str], eraser: Eraser) -> set[str]:
    """Archived stores too. Returns the stores that held it."""
    changed = set()
    for actor in (Actor("session", one) for one in session_ids):
        for store_id, memory_id in stored.written_by(tx, actor):
            stored.stores.get(tx, store_id, lock=True)
            _clean_current(tx, store_id, memory_id, actor, eraser)
            for version_id in stored.history(tx, store_id, memory_id):
                version = stored.version(tx, store_id, version_id)
                if eraser.clean(texts := (version.path, version.content)) != texts:
                    stored.redact(tx, version, actor)
                    changed.add(store_id)
    return changed


def _clean_current(tx: Tx, store_id: str, memory_id: str, actor: Actor, eraser: Eraser) -> None:
    if old := stored.find(tx, store_id, memory_id):
        text = eraser.text(old.content or "")
        path = old.path if eraser.text(old.path) == old.path else f"/erased-{memory_id}"
        new = replace(old, path=path, content=text, sha256=digest(text), size=len(text.encode()))
        if new != old:
            stored.record(tx, new, "modified", actor)
