"""The files that sessions' completed turns published. Their bytes are the checkpoints'."""

from sqlalchemy import bindparam, select

from hostler.core.specs import Resource
from hostler.store.collections import Collection
from hostler.store.sql import Statement, Tx
from hostler.store.tables.sandboxes import artifacts


class Artifact(Resource, kw_only=True):
    """A deleted one is archived, so that the same `version` of its file is not published again."""

    session_id: str
    turn: str
    path: str
    size: int
    digest: str
    version: str


rows = Collection(
    "artifact",
    Artifact,
    artifacts,
    lambda one: {
        "session_id": one.session_id,
        "path": one.path,
        "version": one.version,
        "digest": None if one.archived_at else one.digest,
    },
)

_c = artifacts.c
_VERSIONS = Statement(
    lambda: select(_c.path, _c.version).where(_c.session_id == bindparam("session")).order_by(_c.id)
)


def get(tx: Tx, session_id: str, artifact_id: str) -> Artifact:
    artifact = rows.get(tx, artifact_id)
    if artifact.session_id != session_id or artifact.archived_at:
        raise rows.missing(artifact_id)
    return artifact


def of_session(tx: Tx, session_id: str) -> list[Artifact]:
    return rows.every(tx, session_id=session_id)


def latest_versions(tx: Tx, session_id: str) -> dict[str, str]:
    """By path."""
    return {row[0]: row[1] for row in tx.all(_VERSIONS, session=session_id)}
