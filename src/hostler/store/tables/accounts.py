"""Tenants, and what they define."""

from sqlalchemy import BigInteger, Index, LargeBinary

from hostler.store.tables.base import collection, column, table

tenants = table("tenants", ("tenant_id",), column("name"), column("created_at", BigInteger))

api_keys = collection(
    "api_keys", column("digest"), Index("api_keys_by_digest", "digest", unique=True)
)

model_cards = collection(
    "model_cards",
    column("model_id"),
    Index("model_cards_by_model", "tenant_id", "model_id", unique=True),
)

agents = collection("agents")

agent_versions = table(
    "agent_versions",
    ("tenant_id", "agent_id", "version"),
    column("agent_id"),
    column("version", BigInteger),
    column("body", LargeBinary),
)

environments = collection("environments")

idempotency_keys = table(
    "idempotency_keys",
    ("tenant_id", "key"),
    column("key"),
    column("created_at", BigInteger),
    column("request_digest"),
    column("sealed_answer", LargeBinary),
)
