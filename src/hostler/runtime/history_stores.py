"""What users can do with history stores. Searching is in recall/histories.py."""

from collections.abc import Callable

from hostler.core.ids import new_id, now
from hostler.core.limits import check_metadata
from hostler.runtime.memory_rules import check_name
from hostler.store.history_stores import HistoryStore, stores
from hostler.store.sql import Tx


def create(tx: Tx, name: str | None = None, metadata: dict[str, str] | None = None) -> HistoryStore:
    store = HistoryStore(id=new_id("histstore_"), name=name, metadata=metadata or {})
    _check(store)
    return stores.add(tx, store)


def update(tx: Tx, store_id: str, change: Callable[[HistoryStore], HistoryStore]) -> HistoryStore:
    _check(store := change(stores.get(tx, store_id, lock=True)))
    store.updated_at = now()
    return stores.save(tx, store)


def _check(store: HistoryStore) -> None:
    if store.name is not None:
        check_name(store.name)
    check_metadata(store.metadata)
