"""Sessions and their logs."""

from sqlalchemy import BigInteger, Index, LargeBinary

from hostler.store.tables.base import collection, column, table

sessions = collection(
    "sessions",
    column("agent_id"),
    column("agent_version", BigInteger, nullable=True),
    column("environment_id", nullable=True),
)

# The part of a session that every commit rewrites, apart from its agent, which can be large.
heads = table(
    "heads",
    ("session_id",),
    column("session_id"),
    column("epoch", BigInteger),
    column("seq", BigInteger),
    column("state", LargeBinary),
    column("status"),
    column("inputs", BigInteger),
    column("runnable", BigInteger),
    column("streamed", BigInteger),
    column("send_seq", BigInteger),
    column("sent_at", BigInteger),
    Index("heads_runnable", "runnable"),
)

# No foreign key to sessions: a fork shares its parent's records and outlives it.
records = table(
    "records",
    ("session_id", "seq"),
    column("session_id"),
    column("seq", BigInteger),
    column("id"),
    column("type"),
    column("thread"),
    column("turn", nullable=True),
    column("at", BigInteger),
    column("body", LargeBinary),
    Index("records_by_id", "id"),
)

inbox = table(
    "inbox",
    ("session_id", "number"),
    column("session_id"),
    column("number", BigInteger),
    column("id"),
    column("body", LargeBinary),
)

# Deleted sessions whose sandbox files may still exist.
leftovers = table("leftovers", ("session_id",), column("session_id"))
