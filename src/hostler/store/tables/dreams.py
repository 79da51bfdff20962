"""Dreams."""

from sqlalchemy import BigInteger, Index

from hostler.store.tables.base import collection, column, partial_index

dreams = collection(
    "dreams",
    column("status"),
    column("stopped", BigInteger),
    Index("dreams_by_status", "tenant_id", "status", "id"),
    partial_index("dreams_under_way", "tenant_id id", "stopped = 0"),
)
