"""The rows that keep checkpoints and other blobs from being collected."""

from collections.abc import Iterable

from sqlalchemy import bindparam, select

from hostler.core.ids import micros, now
from hostler.store.sql import Row, Statement, Tx, insert_into
from hostler.store.tables.base import columns_marked
from hostler.store.tables.checkpoints import checkpoints
from hostler.store.tables.sessions import heads

_c = checkpoints.c
_session = _c.session_id == bindparam("session")
_this = _session & (_c.root == bindparam("this"))

_ADD = insert_into(checkpoints)
_DROP = Statement(checkpoints.delete().where(_this))
_SETTLE = Statement(checkpoints.update().where(_this).values(settled=1))
_OF_SESSION = Statement(select(_c.root, _c.kept_at, _c.settled).where(_session))
_ONE = Statement(select(_c.root).where(_this))
_ROOTS = Statement(select(_c.root).distinct())
_UNSETTLED = Statement(select(_c.session_id).where(_c.settled == 0).distinct())
_SESSION = Statement(select(heads.c.session_id).where(heads.c.session_id == bindparam("session")))


def keep(tx: Tx, session_id: str, root: str, settled: bool) -> None:
    """Nothing is kept for a session that was deleted meanwhile."""
    if tx.first(_SESSION, session=session_id):
        drop(tx, session_id, [root])
        row = {"root": root, "kept_at": micros(now()), "settled": int(settled)}
        tx.run(_ADD, session_id=session_id, **row)


def copy(tx: Tx, from_session: str, to_session: str) -> None:
    rows = of_session(tx, from_session)
    tx.run_each(
        _ADD,
        ({"session_id": to_session, "root": r, "kept_at": at, "settled": 0} for r, at, _ in rows),
    )


def drop(tx: Tx, session_id: str, roots: Iterable[str]) -> None:
    tx.run_each(_DROP, ({"session": session_id, "this": root} for root in roots))


def settle(tx: Tx, session_id: str, roots: Iterable[str]) -> None:
    tx.run_each(_SETTLE, ({"session": session_id, "this": root} for root in roots))


def is_kept(tx: Tx, session_id: str, root: str) -> bool:
    return tx.first(_ONE, session=session_id, this=root) is not None


def of_session(tx: Tx, session_id: str) -> list[Row]:
    """Each root, when it was last kept, and whether it is settled."""
    return tx.all(_OF_SESSION, session=session_id)


def unsettled_sessions(tx: Tx) -> list[str]:
    return [session_id for (session_id,) in tx.all(_UNSETTLED)]


def named(tx: Tx) -> tuple[set[str], set[str]]:
    """Every tree and every blob that a row names."""
    queries = (select(c).where(c.is_not(None)).distinct() for c in columns_marked("blob"))
    blobs = {digest for query in queries for (digest,) in tx.all(Statement(query))}
    return {root for (root,) in tx.all(_ROOTS)}, blobs
