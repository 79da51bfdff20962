"""Memory stores.

`seq` is a time in microseconds that rises with every change to a store, so it both orders and
dates them. Paths are bytes, which every database sorts alike.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Text

from hostler.store.tables.base import collection, column, session_column, table


def store_column() -> Column[Any]:
    """The row is deleted with that store. Start an index with this column."""
    return Column("store_id", Text, nullable=False, info={"store": True})


def version_column() -> Column[Any]:
    """The row is deleted when that version is redacted. Its table has a `store_column`."""
    return Column("version_id", Text, nullable=False, info={"version": True})


stores = collection("memory_stores")

# A deleted memory keeps a row with no path, for the feed of changes.
memories = table(
    "memories",
    ("store_id", "id"),
    store_column(),
    column("id"),
    column("seq", BigInteger),
    column("path", LargeBinary, nullable=True),
    column("sha256", nullable=True),
    column("size", BigInteger, nullable=True),
    column("version_id"),
    column("revision", BigInteger),
    column("created_at", BigInteger),
    column("updated_at", BigInteger),
    column("is_relative", BigInteger, nullable=True),
    Index("memories_by_path", "store_id", "path"),
    Index("memories_by_seq", "store_id", "seq"),
)

versions = table(
    "memory_versions",
    ("id",),
    store_column(),
    column("id"),
    column("seq", BigInteger),
    column("memory_id"),
    column("operation"),
    column("actor"),
    column("redacted_at", BigInteger, nullable=True),
    column("redacted_by", nullable=True),
    column("path", LargeBinary, nullable=True),
    column("sha256", nullable=True),
    column("size", BigInteger, nullable=True),
    column("content", LargeBinary, nullable=True),  # last, so that lists need not read past it
    Index("memory_versions_by_seq", "store_id", "seq"),
    Index("memory_versions_by_memory", "store_id", "memory_id", "seq"),
    Index("memory_versions_by_operation", "store_id", "operation", "seq"),
    Index("memory_versions_by_actor", "actor", "store_id", "seq"),
)

mounts = table(
    "memory_mounts",
    ("session_id", "slug"),
    session_column(),
    column("store_id"),
    column("slug"),
    Index("memory_mounts_in_order", "store_id", "session_id"),
)
