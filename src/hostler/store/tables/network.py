"""Grants of private hosts, and the gateway's audit trail."""

from sqlalchemy import Index

from hostler.store.tables.base import collection, column, session_column

# A grant's row belongs to the instance's admin, who made it. Its body names whom it is for.
network_grants = collection("network_grants")

passages = collection(
    "passages",
    session_column(nullable=True),
    column("environment_id"),
    column("host"),
    column("verdict"),
    Index("passages_of_session", "session_id", "tenant_id", "id"),
    Index("passages_by_environment", "tenant_id", "environment_id", "id"),
    Index("passages_by_host", "tenant_id", "host", "id"),
    Index("passages_by_verdict", "tenant_id", "verdict", "id"),
    Index("passages_by_age", "created_at"),
)
