"""The vectors of memories. They are derived, and made again if they are missing."""

from sqlalchemy import BigInteger, Index, LargeBinary

from hostler.store.tables.base import column, table
from hostler.store.tables.memory import store_column, version_column

# One row for each passage of a memory's current version. With pgvector, the table gains a column
# `embedding` at first use, and `vector` is empty.
vectors = table(
    "memory_vectors",
    ("store_id", "version_id", "model", "passage"),
    store_column(),
    version_column(),
    column("model"),
    column("passage", BigInteger),
    column("vector", LargeBinary),  # of unit length, in little-endian half floats
    Index("memory_vectors_by_model", "store_id", "model", "version_id"),
)

# A row while a store has many memories to embed. `model` is its name, as a search gives it.
backlogs = table("memory_backlogs", ("store_id", "model"), store_column(), column("model"))
