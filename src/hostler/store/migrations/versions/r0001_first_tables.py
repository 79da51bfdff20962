"""The first tables. Migrations repeat the schema, so that they stay as they were released."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT, NUMBER, BYTES = sa.Text, sa.BigInteger, sa.LargeBinary
NULLABLE = {"archived_at", "agent_version", "environment_id", "turn"}


def _table(name: str, key: str, /, **columns: Any) -> None:
    op.create_table(
        name,
        sa.Column("tenant_id", TEXT, nullable=False),
        *(sa.Column(column, kind, nullable=column in NULLABLE) for column, kind in columns.items()),
        sa.PrimaryKeyConstraint(*key.split()),
    )


def _collection(name: str, **more: Any) -> None:
    _table(name, "tenant_id id", id=TEXT, created_at=NUMBER, archived_at=NUMBER, body=BYTES, **more)


def upgrade() -> None:
    _table("tenants", "tenant_id", name=TEXT, created_at=NUMBER)
    _collection("api_keys", digest=TEXT)
    _collection("model_cards", model_id=TEXT)
    _collection("agents")
    _collection("environments")
    _collection("sessions", agent_id=TEXT, agent_version=NUMBER, environment_id=TEXT)
    _table(
        "agent_versions", "tenant_id agent_id version", agent_id=TEXT, version=NUMBER, body=BYTES
    )
    _table(
        "heads",
        "session_id",
        session_id=TEXT,
        epoch=NUMBER,
        seq=NUMBER,
        state=BYTES,
        status=TEXT,
        inputs=NUMBER,
        runnable=NUMBER,
        streamed=NUMBER,
        send_seq=NUMBER,
        sent_at=NUMBER,
    )
    _table(
        "records",
        "session_id seq",
        session_id=TEXT,
        seq=NUMBER,
        id=TEXT,
        type=TEXT,
        thread=TEXT,
        turn=TEXT,
        at=NUMBER,
        body=BYTES,
    )
    _table("leftovers", "session_id", session_id=TEXT)
    _table("inbox", "session_id number", session_id=TEXT, number=NUMBER, id=TEXT, body=BYTES)
    _table(
        "idempotency_keys",
        "tenant_id key",
        key=TEXT,
        created_at=NUMBER,
        request_digest=TEXT,
        sealed_answer=BYTES,
    )
    op.create_index("api_keys_by_digest", "api_keys", ["digest"], unique=True)
    op.create_index("model_cards_by_model", "model_cards", ["tenant_id", "model_id"], unique=True)
    op.create_index("records_by_id", "records", ["id"])
    op.create_index("heads_runnable", "heads", ["runnable"])
