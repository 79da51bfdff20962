"""A session's memory stores, as folders."""

from hostler.runtime.kits.base import Kit


class MemoryStores(Kit):
    pass
