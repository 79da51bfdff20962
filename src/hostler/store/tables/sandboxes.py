"""Sandboxes' confidential inputs, those that wait for a session, and what turns publish."""

from sqlalchemy import BigInteger, Index, LargeBinary

from hostler.store.tables.base import blob_column, collection, column, session_column, table

# A value never changes. Each environment, agent and session that needs it has a copy.
setup_secrets = table(
    "setup_secrets",
    ("tenant_id", "owner_id", "id"),
    column("owner_id"),
    column("id"),
    session_column(nullable=True),
    column("sealed", LargeBinary),
    Index("setup_secrets_by_id", "id"),
    Index("setup_secrets_by_session", "session_id"),
)

prewarmed = collection(
    "prewarmed",
    column("due_at", BigInteger),
    Index("prewarmed_due", "due_at"),
)

artifacts = collection(
    "artifacts",
    session_column(),
    column("path"),
    column("version"),
    blob_column("digest", nullable=True),  # cleared once it is deleted
    Index("artifacts_by_session", "session_id", "id"),
)
