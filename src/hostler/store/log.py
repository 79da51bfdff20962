"""The append-only log. Reading follows a session's spans, so it leaves out rewound turns."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import bindparam, func, literal_column, or_, select, text

from hostler.core.ids import micros
from hostler.core.records import BaseRecord, Record, Status, is_input, is_shared, type_name
from hostler.core.state import SessionState
from hostler.store import outbox, snapshots, spans
from hostler.store.paging import Period
from hostler.store.spans import END as END
from hostler.store.sql import Statement, Tx, insert_into
from hostler.store.tables.sessions import heads, inbox, records

_SHARED = "+"  # before a thread's name, so that SQL can pick those records out
PAGE_BYTES = 16 * 2**20

_decode = msgspec.json.Decoder(Record).decode
_encode = msgspec.json.encode


class Fenced(Exception):
    """The session has another owner now, or is gone."""


class Lease(Struct):
    """What an owner believes: its epoch, and where the log ends."""

    session_id: str
    epoch: int
    seq: int


class Rest(Struct):
    """A thread's wish to stop, which holds only if no more than `inputs` were ever accepted."""

    inputs: int
    runnable: bool


_owned = (
    heads.update()
    .where(
        heads.c.session_id == bindparam("session"),
        heads.c.epoch == bindparam("my_epoch"),
        heads.c.seq == bindparam("my_seq"),
    )
    .values(
        seq=bindparam("seq"),
        state=bindparam("state"),
        status=func.coalesce(bindparam("new_status", type_=heads.c.status.type), heads.c.status),
    )
)
_ADVANCE = Statement(_owned)
_ADVANCE_AND_REST = Statement(
    _owned.where(heads.c.inputs == bindparam("seen")).values(runnable=bindparam("runnable"))
)
_INSERT = insert_into(records)
_DEQUEUE = Statement(
    inbox.delete().where(inbox.c.session_id == bindparam("session"), inbox.c.id == bindparam("id"))
)
_BY_ID = Statement(
    select(records.c.session_id, records.c.seq, records.c.body).where(
        records.c.id == bindparam("id")
    )
)
_TRIM = Statement(
    records.delete().where(
        records.c.session_id == bindparam("source"), records.c.seq > bindparam("after")
    )
)


def append(
    tx: Tx,
    lease: Lease,
    batch: Sequence[Record],
    state: bytes,
    status: Status | None,
    rest: Rest | None = None,
) -> bool:
    """Store records that are already numbered, with the state they lead to.

    With `rest`, nothing is stored and the answer is False if its condition or the lease fails.
    Without it, a failed lease raises Fenced.
    """
    head: dict[str, Any] = {"seen": rest.inputs, "runnable": int(rest.runnable)} if rest else {}
    if not tx.run(
        _ADVANCE_AND_REST if rest else _ADVANCE,
        session=lease.session_id,
        my_epoch=lease.epoch,
        my_seq=lease.seq,
        seq=lease.seq + len(batch),
        state=state,
        new_status=status,
        **head,
    ):
        if rest:
            return False
        raise Fenced(lease.session_id)
    insert(tx, lease.session_id, batch, state)
    outbox.announce_records(tx, lease.session_id, batch)
    for record in batch:
        if is_input(record):
            tx.run(_DEQUEUE, session=lease.session_id, id=record.id)
    return True


def insert(tx: Tx, source: str, batch: Sequence[Record], state: bytes) -> None:
    """Without regard to any head."""
    if batch:
        tx.run_each(_INSERT, [_row(source, record) for record in batch])
        snapshots.add_if_due(tx, source, batch[0].seq, batch[-1].seq, state)


def trim(tx: Tx, source: str, after: int) -> None:
    """Delete the later records of a session that is gone."""
    tx.run(_TRIM, source=source, after=after)
    snapshots.trim(tx, source, after)


def _row(session_id: str, record: Record) -> dict[str, Any]:
    return {
        "session_id": session_id,
        "seq": record.seq,
        "id": record.id,
        "type": type_name(type(record)),
        "thread": _SHARED + record.thread if is_shared(record) else record.thread,
        "turn": record.turn,
        "at": micros(record.at),
        "body": _encode(record),
    }


def find(tx: Tx, session_id: str, record_id: str, *, hidden: bool = False) -> Record | None:
    stretches = spans.of(tx, session_id, hidden=hidden)
    for source, seq, body in tx.each(_BY_ID, id=record_id):
        if any(span.source == source and span.first <= seq <= span.last for span in stretches):
            return _decode(body)
    return None


def state_at(tx: Tx, session_id: str, seq: int) -> SessionState:
    """The fold of all records up to that one, from the nearest snapshot."""
    at, state = snapshots.nearest(tx, spans.of(tx, session_id, hidden=True), seq)
    while page := read(tx, session_id, after=at, before=seq + 1, limit=1000, hidden=True):
        for record in page:
            state.apply(record)
        at = page[-1].seq
    return state


def read(
    tx: Tx,
    session_id: str,
    *,
    after: int = 0,
    before: int = END,
    limit: int | None = None,
    descending: bool = False,
    types: Collection[type[BaseRecord]] | None = None,
    thread: str | None = None,
    turn: str | None = None,
    period: Period | None = None,
    hidden: bool = False,
    shared: bool = False,
) -> list[Record]:
    """The records between two positions, both left out. `hidden` adds those of rewound turns.

    `shared` adds to a thread's records those of others that `is_shared` picks.
    With a `limit` the page also ends once it is large, so only an empty page marks the end.
    """
    kinds = None if types is None else frozenset(types)
    shape = (descending, kinds, bool(thread), shared, bool(turn))
    statement = _range(*shape, period) if period and period != Period() else _usual_range(*shape)
    stretches = spans.of(tx, session_id, hidden=hidden)
    found: list[Record] = []
    room = PAGE_BYTES
    for span in reversed(stretches) if descending else stretches:
        if span.last <= after or span.first >= before:
            continue
        rows = tx.each(
            statement,
            session=span.source,
            after=max(after, span.first - 1),
            before=min(before, span.last + 1),
            most=limit - len(found) if limit else END,
            thread=thread,
            marked=f"{_SHARED}{thread}",
            turn=turn,
        )
        if limit is None:
            found += [_decode(body) for (body,) in rows]
            continue
        for (body,) in rows:
            found.append(_decode(body))
            if (room := room - len(body)) < 0 or len(found) == limit:
                return found
    return found


def _range(
    descending: bool,
    types: frozenset[type[BaseRecord]] | None,
    by_thread: bool,
    shared: bool,
    by_turn: bool,
    period: Period | None = None,
) -> Statement:
    query = select(records.c.body).where(
        records.c.session_id == bindparam("session"),
        records.c.seq > bindparam("after"),
        records.c.seq < bindparam("before"),
        *(period.conditions(records.c.at) if period else ()),
    )
    if types is not None:
        # The names are our own constants, and written out they compile and run faster.
        # In order, since SQLite takes a partial index only for its very condition.
        names = ", ".join(sorted(f"'{type_name(kind)}'" for kind in types)) or "NULL"
        query = query.where(text(f"records.type IN ({names})"))
    if by_thread:
        marked = records.c.thread == bindparam("marked")
        if shared:
            marked = (
                func.substr(records.c.thread, literal_column("1"), literal_column("1")) == _SHARED
            )
        query = query.where(or_(records.c.thread == bindparam("thread"), marked))
    if by_turn:
        query = query.where(records.c.turn == bindparam("turn"))
    order = records.c.seq.desc() if descending else records.c.seq
    return Statement(query.order_by(order).limit(bindparam("most", type_=records.c.seq.type)))


_usual_range = lru_cache(maxsize=256)(_range)
