"""History stores. Only their members are stored: the index is made from the sessions' logs."""

from sqlalchemy import Index

from hostler.store.tables.base import collection, column, session_column, table

stores = collection("history_stores")

members = table(
    "history_members",
    ("session_id", "store_id"),
    session_column(),
    column("store_id"),
    Index("history_members_by_store", "store_id", "session_id"),
)
