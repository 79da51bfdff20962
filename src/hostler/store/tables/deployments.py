"""Deployments and their runs."""

from sqlalchemy import BigInteger, Index, LargeBinary

from hostler.store.tables.base import collection, column, table

deployments = collection(
    "deployments",
    column("agent_id"),
    column("paused", BigInteger),
    column("pinned", BigInteger),
    column("target_session_id", nullable=True),
    Index("deployments_by_target", "tenant_id", "target_session_id", "id"),
    Index("deployments_by_agent", "tenant_id", "agent_id", "id"),
)

# When each deployment fires next. One that is paused, archived or has no schedule has no row.
dues = table(
    "deployment_dues",
    ("tenant_id", "deployment_id"),
    column("deployment_id"),
    column("due_at", BigInteger),
    Index("deployment_dues_by_time", "due_at"),
)

# `place` is the repository's index among the deployment's resources, or -1 for its request.
tokens = table(
    "deployment_tokens",
    ("tenant_id", "deployment_id", "place"),
    column("deployment_id"),
    column("place", BigInteger),
    column("sealed_token", LargeBinary),
)

# A deployment as it stood for the runs that name that revision.
revisions = table(
    "deployment_revisions",
    ("tenant_id", "deployment_id", "revision"),
    column("deployment_id"),
    column("revision", BigInteger),
    column("body", LargeBinary),
)

# A run outlives its session. The unique index is why no due time fires twice.
runs = collection(
    "deployment_runs",
    column("deployment_id"),
    column("scheduled_at", BigInteger, nullable=True),
    column("session_id", nullable=True),
    column("manual", BigInteger),
    column("failed", BigInteger),
    column("pinned", BigInteger),
    Index("runs_once", "tenant_id", "deployment_id", "scheduled_at", unique=True),
    Index("runs_by_deployment", "tenant_id", "deployment_id", "id"),
    Index("runs_by_session", "tenant_id", "deployment_id", "session_id"),
    Index("runs_by_trigger", "tenant_id", "manual", "id"),
    Index("runs_by_failure", "tenant_id", "failed", "id"),
)
