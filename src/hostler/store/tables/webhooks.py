"""Webhook endpoints, and their deliveries, which are both the outbox and its log."""

from sqlalchemy import BigInteger, Index, LargeBinary

from hostler.store.tables.base import collection, column, table

webhooks = collection("webhooks")

# The secret in use has no `expires_at`.
secrets = table(
    "webhook_secrets",
    ("tenant_id", "webhook_id", "id"),
    column("webhook_id"),
    column("id"),
    column("expires_at", BigInteger, nullable=True),
    column("sealed_secret", LargeBinary),
)

# Only a pending one has a `due_at`.
deliveries = collection(
    "webhook_deliveries",
    column("webhook_id"),
    column("status"),
    column("due_at", BigInteger, nullable=True),
    Index("deliveries_by_webhook", "tenant_id", "webhook_id", "id"),
    Index("deliveries_by_status", "tenant_id", "webhook_id", "status", "id"),
    Index("deliveries_by_due", "tenant_id", "webhook_id", "due_at"),
)
