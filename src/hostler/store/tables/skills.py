"""Skills and their versions."""

from sqlalchemy import BigInteger, Index, LargeBinary

from hostler.store.tables.base import blob_column, collection, column, table

skills = collection("skills", column("name"), Index("skills_by_name", "tenant_id", "name"))

skill_versions = table(
    "skill_versions",
    ("tenant_id", "skill_id", "number"),
    column("skill_id"),
    column("number", BigInteger),
    column("id"),
    column("created_at", BigInteger),
    blob_column("digest"),
    column("body", LargeBinary),
    column("instructions"),  # so that a prompt can be made without opening the zip
)
