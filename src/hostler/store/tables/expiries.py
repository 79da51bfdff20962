"""Sessions that expire, and the earliest that each can."""

from sqlalchemy import BigInteger, Index

from hostler.store.tables.base import column, session_column, table

expiries = table(
    "expiries",
    ("session_id",),
    session_column(),
    column("due_at", BigInteger),
    Index("expiries_by_time", "due_at"),
)
