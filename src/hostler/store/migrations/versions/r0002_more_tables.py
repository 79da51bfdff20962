"""New tables only: what was stored before is not touched."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT, NUMBER, BYTES = sa.Text, sa.BigInteger, sa.LargeBinary


def _table(name: str, key: str, nullable: str = "", /, **columns: Any) -> None:
    op.create_table(
        name,
        sa.Column("tenant_id", TEXT, nullable=False),
        *(
            sa.Column(each, kind, nullable=each in nullable.split())
            for each, kind in columns.items()
        ),
        sa.PrimaryKeyConstraint(*key.split()),
    )


def _collection(name: str, nullable: str = "", /, **more: Any) -> None:
    usual = {"id": TEXT, "created_at": NUMBER, "archived_at": NUMBER, "body": BYTES}
    _table(name, "tenant_id id", f"archived_at {nullable}", **usual, **more)


def _index(table: str, name: str, columns: str, unique: bool = False) -> None:
    op.create_index(name, table, columns.split(), unique=unique)


def upgrade() -> None:
    _table(
        "checkpoints", "session_id root", session_id=TEXT, root=TEXT, kept_at=NUMBER, settled=NUMBER
    )
    _index("checkpoints", "checkpoints_settled", "settled")
    _table(
        "credential_secrets",
        "tenant_id vault_id credential_id",
        vault_id=TEXT,
        credential_id=TEXT,
        sealed_secrets=BYTES,
    )
    _collection("credentials", vault_id=TEXT)
    _index("credentials", "credentials_by_vault", "tenant_id vault_id id")
    _collection(
        "files",
        "session_id digest expires_at",
        session_id=TEXT,
        role=TEXT,
        digest=TEXT,
        expires_at=NUMBER,
    )
    _index("files", "files_by_expiry", "expires_at")
    _index("files", "files_by_session", "session_id role")
    _collection("network_grants")
    _collection(
        "passages", "session_id", session_id=TEXT, environment_id=TEXT, host=TEXT, verdict=TEXT
    )
    _index("passages", "passages_by_age", "created_at")
    _index("passages", "passages_by_session", "session_id id")
    _table(
        "previews",
        "tenant_id id",
        id=TEXT,
        session_id=TEXT,
        port=NUMBER,
        digest=TEXT,
        created_at=NUMBER,
        expires_at=NUMBER,
    )
    _index("previews", "previews_by_digest", "digest", unique=True)
    _index("previews", "previews_by_session", "session_id")
    _table(
        "repository_tokens",
        "session_id mount_id",
        session_id=TEXT,
        mount_id=TEXT,
        sealed_token=BYTES,
    )
    _table("snapshots", "session_id seq", session_id=TEXT, seq=NUMBER, state=BYTES)
    _table(
        "spans",
        "session_id first_seq",
        session_id=TEXT,
        first_seq=NUMBER,
        last_seq=NUMBER,
        source=TEXT,
        follows=NUMBER,
        family=TEXT,
    )
    _index("spans", "spans_by_family", "family")
    _index("spans", "spans_by_source", "source")
    _collection("vaults")
