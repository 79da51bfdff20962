"""Vaults and other secrets. A column whose name starts with `sealed` follows the secret key."""

from sqlalchemy import Index, LargeBinary

from hostler.store.tables.base import collection, column, session_column, table

vaults = collection("vaults")

credentials = collection(
    "credentials",
    column("vault_id"),
    Index("credentials_by_vault", "tenant_id", "vault_id", "id"),
)

# Only live credentials have a row.
credential_secrets = table(
    "credential_secrets",
    ("tenant_id", "vault_id", "credential_id"),
    column("vault_id"),
    column("credential_id"),
    column("sealed_secrets", LargeBinary),
)

repository_tokens = table(
    "repository_tokens",
    ("session_id", "mount_id"),
    session_column(),
    column("mount_id"),
    column("sealed_token", LargeBinary),
)
