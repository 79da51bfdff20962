"""Which stores a session recalls from, and where it saves."""

from hostler.core.errors import Invalid, NotFound
from hostler.core.mounts import MemoryMount
from hostler.core.recall import RecallSettings
from hostler.core.specs import Session
from hostler.runtime.memories import create_store
from hostler.store import memories
from hostler.store.paging import Window
from hostler.store.sql import Tx

SHARED = "recall"  # the store of agents that were never saved, such as `hostler run`'s


class Reach:
    """The attached stores, and the agent's own if it names one or none is attached."""

    def __init__(self, session: Session, settings: RecallSettings) -> None:
        self.session = session
        self._mounts = [one for one in session.resources if isinstance(one, MemoryMount)]
        default = f"{SHARED}-{session.agent.id}" if session.agent.version else SHARED
        self._own = settings.store or (None if self._mounts else default)
        if mount := self._mounted(self._own):
            self._mounts.remove(mount)
            self._mounts.insert(0, mount)
            self._own = None

    @property
    def writable(self) -> bool:
        return bool(self._own) or any(not mount.read_only for mount in self._mounts)

    def readable(self, tx: Tx) -> list[str]:
        """An attached store that has since been deleted is passed over."""
        attached = (one.store_id for one in self._mounts if _exists(tx, one.store_id))
        return [*filter(None, [self._own_id(tx)]), *attached]

    def target(self, tx: Tx, name: str) -> str:
        """The store of this name or id, or with none the first that may be written to."""
        mount = self._mounted(name)
        if self._own and not mount:
            store_id = self._own_id(tx)
            if name in ("", self._own, store_id):
                store_id = store_id or create_store(tx, self._own, "What agents have saved").id
                if not (mount := self._mounted(store_id)):  # renamed since it was attached
                    return store_id
        elif not name:
            mount = next((one for one in self._mounts if not one.read_only), None)
        if mount is None:
            names = filter(None, [self._own, *(m.name for m in self._mounts if not m.read_only)])
            raise Invalid(f"This session can save only to: {', '.join(names) or 'no store'}.")
        if mount.read_only:
            raise Invalid(f"The store {mount.name} is read-only in this session.")
        return mount.store_id

    def _mounted(self, name: str | None) -> MemoryMount | None:
        return next((one for one in self._mounts if name in (one.store_id, one.name)), None)

    def _own_id(self, tx: Tx) -> str | None:
        if self._own and self._own.startswith("memstore_"):
            return memories.stores.get(tx, self._own).id
        return self._own and _named(tx, self._own)


def _named(tx: Tx, name: str) -> str | None:
    """The oldest that is not archived."""
    after, more = None, True
    while more:
        stores, more = memories.stores.page(tx, Window(limit=200, after=after, descending=False))
        for store in stores:
            if store.name == name:
                return store.id
            after = store.id
    return None


def _exists(tx: Tx, store_id: str) -> bool:
    try:
        return bool(memories.stores.get(tx, store_id))
    except NotFound:
        return False
