"""Checkpoints."""

from sqlalchemy import BigInteger, Index

from hostler.store.tables.base import column, session_column, table

# The trees that are kept for each session. The log says where in it each one belongs.
checkpoints = table(
    "checkpoints",
    ("session_id", "root"),
    session_column(),
    column("root"),
    column("kept_at", BigInteger),
    column("settled", BigInteger),  # 0 until retention has found that the log needs it
    Index("checkpoints_settled", "settled"),
)
