"""The schema. A change here needs a migration and a new REVISION.

Columns are plain text, integers and bytes, so one statement serves SQLite and PostgreSQL.
Times are microseconds since 1970; a `body` is JSON.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
)

REVISION = "0001"

metadata = MetaData()


def _column(name: str, kind: Any = Text, nullable: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=nullable)


def _table(name: str, key: tuple[str, ...], *parts: Any) -> Table:
    return Table(name, metadata, _column("tenant_id"), *parts, PrimaryKeyConstraint(*key))


def _collection(name: str, *parts: Any) -> Table:
    return _table(
        name,
        ("tenant_id", "id"),
        _column("id"),
        _column("created_at", BigInteger),
        _column("archived_at", BigInteger, nullable=True),
        _column("body", LargeBinary),
        *parts,
    )


tenants = _table("tenants", ("tenant_id",), _column("name"), _column("created_at", BigInteger))

api_keys = _collection(
    "api_keys", _column("digest"), Index("api_keys_by_digest", "digest", unique=True)
)

model_cards = _collection(
    "model_cards",
    _column("model_id"),
    Index("model_cards_by_model", "tenant_id", "model_id", unique=True),
)

agents = _collection("agents")

agent_versions = _table(
    "agent_versions",
    ("tenant_id", "agent_id", "version"),
    _column("agent_id"),
    _column("version", BigInteger),
    _column("body", LargeBinary),
)

environments = _collection("environments")

sessions = _collection(
    "sessions",
    _column("agent_id"),
    _column("agent_version", BigInteger, nullable=True),
    _column("environment_id", nullable=True),
)

# The part of a session that every commit rewrites, apart from its agent, which can be large.
heads = _table(
    "heads",
    ("session_id",),
    _column("session_id"),
    _column("epoch", BigInteger),
    _column("seq", BigInteger),
    _column("state", LargeBinary),
    _column("status"),
    _column("inputs", BigInteger),
    _column("runnable", BigInteger),
    _column("streamed", BigInteger),
    _column("send_seq", BigInteger),
    _column("sent_at", BigInteger),
    Index("heads_runnable", "runnable"),
)

# No foreign key to sessions: a fork shares its parent's records and outlives it.
records = _table(
    "records",
    ("session_id", "seq"),
    _column("session_id"),
    _column("seq", BigInteger),
    _column("id"),
    _column("type"),
    _column("thread"),
    _column("turn", nullable=True),
    _column("at", BigInteger),
    _column("body", LargeBinary),
    Index("records_by_id", "id"),
)

inbox = _table(
    "inbox",
    ("session_id", "number"),
    _column("session_id"),
    _column("number", BigInteger),
    _column("id"),
    _column("body", LargeBinary),
)

# Deleted sessions whose sandbox files may still exist.
leftovers = _table("leftovers", ("session_id",), _column("session_id"))

idempotency_keys = _table(
    "idempotency_keys",
    ("tenant_id", "key"),
    _column("key"),
    _column("created_at", BigInteger),
    _column("request_digest"),
    _column("sealed_answer", LargeBinary),
)
