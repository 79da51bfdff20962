"""New tables and indexes, and finer labels on the log. No stored body is touched."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from hostler.store.labels import relabel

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


def _index(table: str, name: str, columns: str, unique: bool = False, only: str = "") -> None:
    where = sa.text(only) if only else None
    op.create_index(
        name, table, columns.split(), unique=unique, sqlite_where=where, postgresql_where=where
    )


def upgrade() -> None:
    relabel(op.get_bind())
    _index("agents", "agents_by_time", "tenant_id id created_at")
    _index("agents", "agents_live", "tenant_id id", only="archived_at IS NULL")
    _index("api_keys", "api_keys_by_time", "tenant_id id created_at")
    _index("api_keys", "api_keys_live", "tenant_id id", only="archived_at IS NULL")
    _collection("artifacts", "digest", session_id=TEXT, path=TEXT, version=TEXT, digest=TEXT)
    _index("artifacts", "artifacts_by_session", "session_id id")
    _index("artifacts", "artifacts_by_time", "tenant_id id created_at")
    _index("artifacts", "artifacts_live", "tenant_id id", only="archived_at IS NULL")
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
    _index("credentials", "credentials_by_time", "tenant_id id created_at")
    _index("credentials", "credentials_by_vault", "tenant_id vault_id id")
    _index("credentials", "credentials_live", "tenant_id id", only="archived_at IS NULL")
    _table("deployment_dues", "tenant_id deployment_id", deployment_id=TEXT, due_at=NUMBER)
    _index("deployment_dues", "deployment_dues_by_time", "due_at")
    _table(
        "deployment_revisions",
        "tenant_id deployment_id revision",
        deployment_id=TEXT,
        revision=NUMBER,
        body=BYTES,
    )
    _collection(
        "deployment_runs",
        "scheduled_at session_id",
        deployment_id=TEXT,
        scheduled_at=NUMBER,
        session_id=TEXT,
        manual=NUMBER,
        failed=NUMBER,
        pinned=NUMBER,
    )
    _index("deployment_runs", "deployment_runs_by_time", "tenant_id id created_at")
    _index("deployment_runs", "deployment_runs_live", "tenant_id id", only="archived_at IS NULL")
    _index("deployment_runs", "runs_by_deployment", "tenant_id deployment_id id")
    _index("deployment_runs", "runs_by_failure", "tenant_id failed id")
    _index("deployment_runs", "runs_by_session", "tenant_id deployment_id session_id")
    _index("deployment_runs", "runs_by_trigger", "tenant_id manual id")
    _index("deployment_runs", "runs_once", "tenant_id deployment_id scheduled_at", unique=True)
    _table(
        "deployment_tokens",
        "tenant_id deployment_id place",
        deployment_id=TEXT,
        place=NUMBER,
        sealed_token=BYTES,
    )
    _collection(
        "deployments",
        "target_session_id",
        agent_id=TEXT,
        paused=NUMBER,
        pinned=NUMBER,
        target_session_id=TEXT,
    )
    _index("deployments", "deployments_by_agent", "tenant_id agent_id id")
    _index("deployments", "deployments_by_target", "tenant_id target_session_id id")
    _index("deployments", "deployments_by_time", "tenant_id id created_at")
    _index("deployments", "deployments_live", "tenant_id id", only="archived_at IS NULL")
    _collection("dreams", status=TEXT, stopped=NUMBER)
    _index("dreams", "dreams_by_status", "tenant_id status id")
    _index("dreams", "dreams_by_time", "tenant_id id created_at")
    _index("dreams", "dreams_live", "tenant_id id", only="archived_at IS NULL")
    _index("dreams", "dreams_under_way", "tenant_id id", only="stopped = 0")
    _collection("environment_keys", environment_id=TEXT, digest=TEXT)
    _index("environment_keys", "environment_keys_by_digest", "digest", unique=True)
    _index("environment_keys", "environment_keys_by_time", "tenant_id id created_at")
    _index("environment_keys", "environment_keys_live", "tenant_id id", only="archived_at IS NULL")
    _index("environments", "environments_by_time", "tenant_id id created_at")
    _index("environments", "environments_live", "tenant_id id", only="archived_at IS NULL")
    _table("expiries", "session_id", session_id=TEXT, due_at=NUMBER)
    _index("expiries", "expiries_by_time", "due_at")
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
    _index("files", "files_by_time", "tenant_id id created_at")
    _index("files", "files_in_order", "tenant_id session_id id")
    _index("files", "files_live", "tenant_id id", only="archived_at IS NULL")
    _index("heads", "heads_waiting", "session_id", only="status = 'waiting'")
    _table("history_members", "session_id store_id", session_id=TEXT, store_id=TEXT)
    _index("history_members", "history_members_by_store", "store_id session_id")
    _collection("history_stores")
    _index("history_stores", "history_stores_by_time", "tenant_id id created_at")
    _index("history_stores", "history_stores_live", "tenant_id id", only="archived_at IS NULL")
    _table(
        "memories",
        "store_id id",
        "path sha256 size is_relative",
        store_id=TEXT,
        id=TEXT,
        seq=NUMBER,
        path=BYTES,
        sha256=TEXT,
        size=NUMBER,
        version_id=TEXT,
        revision=NUMBER,
        created_at=NUMBER,
        updated_at=NUMBER,
        is_relative=NUMBER,
    )
    _index("memories", "memories_by_path", "store_id path")
    _index("memories", "memories_by_seq", "store_id seq")
    _table("memory_backlogs", "store_id model", store_id=TEXT, model=TEXT)
    _table("memory_mounts", "session_id slug", session_id=TEXT, store_id=TEXT, slug=TEXT)
    _index("memory_mounts", "memory_mounts_in_order", "store_id session_id")
    _collection("memory_stores")
    _index("memory_stores", "memory_stores_by_time", "tenant_id id created_at")
    _index("memory_stores", "memory_stores_live", "tenant_id id", only="archived_at IS NULL")
    _table(
        "memory_vectors",
        "store_id version_id model passage",
        store_id=TEXT,
        version_id=TEXT,
        model=TEXT,
        passage=NUMBER,
        vector=BYTES,
    )
    _index("memory_vectors", "memory_vectors_by_model", "store_id model version_id")
    _table(
        "memory_versions",
        "id",
        "redacted_at redacted_by path sha256 size content",
        store_id=TEXT,
        id=TEXT,
        seq=NUMBER,
        memory_id=TEXT,
        operation=TEXT,
        actor=TEXT,
        redacted_at=NUMBER,
        redacted_by=TEXT,
        path=BYTES,
        sha256=TEXT,
        size=NUMBER,
        content=BYTES,
    )
    _index("memory_versions", "memory_versions_by_actor", "actor store_id seq")
    _index("memory_versions", "memory_versions_by_memory", "store_id memory_id seq")
    _index("memory_versions", "memory_versions_by_operation", "store_id operation seq")
    _index("memory_versions", "memory_versions_by_seq", "store_id seq")
    _index("model_cards", "model_cards_by_time", "tenant_id id created_at")
    _index("model_cards", "model_cards_live", "tenant_id id", only="archived_at IS NULL")
    _collection("network_grants")
    _index("network_grants", "network_grants_by_time", "tenant_id id created_at")
    _index("network_grants", "network_grants_live", "tenant_id id", only="archived_at IS NULL")
    _collection(
        "passages", "session_id", session_id=TEXT, environment_id=TEXT, host=TEXT, verdict=TEXT
    )
    _index("passages", "passages_by_age", "created_at")
    _index("passages", "passages_by_environment", "tenant_id environment_id id")
    _index("passages", "passages_by_host", "tenant_id host id")
    _index("passages", "passages_by_time", "tenant_id id created_at")
    _index("passages", "passages_by_verdict", "tenant_id verdict id")
    _index("passages", "passages_live", "tenant_id id", only="archived_at IS NULL")
    _index("passages", "passages_of_session", "session_id tenant_id id")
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
    _collection("prewarmed", due_at=NUMBER)
    _index("prewarmed", "prewarmed_by_time", "tenant_id id created_at")
    _index("prewarmed", "prewarmed_due", "due_at")
    _index("prewarmed", "prewarmed_live", "tenant_id id", only="archived_at IS NULL")
    _index(
        "records",
        "records_by_thread",
        "session_id thread seq",
        only="thread <> 'main' AND thread <> '+main'",
    )
    _index(
        "records",
        "records_by_type",
        "session_id type seq thread",
        only="type <> 'call_started' AND type <> 'model_ended' AND type <> 'model_started' "
        "AND type <> 'tool_call' AND type <> 'tool_result'",
    )
    _index("records", "records_shared", "session_id seq", only="substr(thread, 1, 1) = '+'")
    _table(
        "repository_tokens",
        "session_id mount_id",
        session_id=TEXT,
        mount_id=TEXT,
        sealed_token=BYTES,
    )
    _index("sessions", "sessions_archived", "tenant_id id", only="archived_at IS NOT NULL")
    _index(
        "sessions",
        "sessions_bare",
        "tenant_id environment_id archived_at id",
        only="environment_id IS NULL",
    )
    _index("sessions", "sessions_by_agent", "tenant_id agent_id id agent_version")
    _index("sessions", "sessions_by_time", "tenant_id id created_at")
    _index("sessions", "sessions_live", "tenant_id archived_at id", only="archived_at IS NULL")
    _index(
        "sessions",
        "sessions_live_by_agent",
        "tenant_id agent_id archived_at id agent_version",
        only="archived_at IS NULL",
    )
    _table(
        "setup_secrets",
        "tenant_id owner_id id",
        "session_id",
        owner_id=TEXT,
        id=TEXT,
        session_id=TEXT,
        sealed=BYTES,
    )
    _index("setup_secrets", "setup_secrets_by_id", "id")
    _index("setup_secrets", "setup_secrets_by_session", "session_id")
    _table(
        "skill_versions",
        "tenant_id skill_id number",
        skill_id=TEXT,
        number=NUMBER,
        id=TEXT,
        created_at=NUMBER,
        digest=TEXT,
        body=BYTES,
        instructions=TEXT,
    )
    _collection("skills", name=TEXT)
    _index("skills", "skills_by_name", "tenant_id name")
    _index("skills", "skills_by_time", "tenant_id id created_at")
    _index("skills", "skills_live", "tenant_id id", only="archived_at IS NULL")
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
    _index("vaults", "vaults_by_time", "tenant_id id created_at")
    _index("vaults", "vaults_live", "tenant_id id", only="archived_at IS NULL")
    _collection("webhook_deliveries", "due_at", webhook_id=TEXT, status=TEXT, due_at=NUMBER)
    _index("webhook_deliveries", "deliveries_by_due", "tenant_id webhook_id due_at")
    _index("webhook_deliveries", "deliveries_by_status", "tenant_id webhook_id status id")
    _index("webhook_deliveries", "deliveries_by_webhook", "tenant_id webhook_id id")
    _index("webhook_deliveries", "webhook_deliveries_by_time", "tenant_id id created_at")
    _index(
        "webhook_deliveries", "webhook_deliveries_live", "tenant_id id", only="archived_at IS NULL"
    )
    _table(
        "webhook_secrets",
        "tenant_id webhook_id id",
        "expires_at",
        webhook_id=TEXT,
        id=TEXT,
        expires_at=NUMBER,
        sealed_secret=BYTES,
    )
    _collection("webhooks")
    _index("webhooks", "webhooks_by_time", "tenant_id id created_at")
    _index("webhooks", "webhooks_live", "tenant_id id", only="archived_at IS NULL")
    _collection(
        "work_items",
        "due_at home",
        session_id=TEXT,
        environment_id=TEXT,
        state=TEXT,
        queued_at=NUMBER,
        offered_at=NUMBER,
        due_at=NUMBER,
        home=TEXT,
    )
    _index("work_items", "work_items_by_environment", "tenant_id environment_id id")
    _index("work_items", "work_items_by_session", "session_id", unique=True)
    _index("work_items", "work_items_by_time", "tenant_id id created_at")
    _index("work_items", "work_items_due", "due_at")
    _index("work_items", "work_items_in_line", "tenant_id environment_id state queued_at")
    _index("work_items", "work_items_live", "tenant_id id", only="archived_at IS NULL")
