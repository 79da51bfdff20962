"""Forks and rewinds. Each is one transaction, with a step before it and `settle` after it."""

import contextlib
from functools import partial

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from hostler.core.errors import HostlerError, Invalid
from hostler.core.ids import new_id, now
from hostler.core.records import (
    MAIN,
    Checkpointed,
    Forked,
    Record,
    Reminder,
    Rewound,
    StatusChanged,
    TurnStarted,
)
from hostler.core.specs import Origin, Session
from hostler.core.state import SessionState
from hostler.runtime import files, mounts, points
from hostler.runtime.expiry import Expiry
from hostler.runtime.outputs import Listing
from hostler.runtime.services import Runtime
from hostler.runtime.session_rules import check, require_rest
from hostler.runtime.setups import holding
from hostler.runtime.work.rules import refusal
from hostler.store import heads, log, spans
from hostler.store.heads import Head
from hostler.store.sql import Tx

JOBS_GONE = (
    "The sandbox was restarted with your files as they were. Your background jobs ({}) no longer "
    "run, and no notice of their end will come."
)


async def save_at_rest(runtime: Runtime, tenant: str, session_id: str, *, present: bool) -> None:
    """Capture what the log may lack: files from before there were checkpoints, and for the
    `present` what a person, a job or a waiting turn has changed since the last one."""
    head = await _head(runtime, tenant, session_id)
    touched = session_id in runtime.visits.opened or head.state.has_jobs
    owed = head.state.files.root is None or (present and (touched or head.status == "waiting"))
    if owed and head.status in ("idle", "waiting"):
        await runtime.visits.save(tenant, session_id)


def fork(
    runtime: Runtime, tx: Tx, session_id: str, point: str | None, title: str | None = None
) -> tuple[Session, Head]:
    parent, head = runtime.sessions.get(tx, session_id, lock=True)
    if parent.self_hosted:
        raise refusal("forks")
    if point is None:
        seq = points.latest(tx, session_id, head)
    else:
        seq = points.named(tx, session_id, head, point)
    state, found = _state_at(runtime, tx, session_id, seq)
    session = replace(
        parent,
        id=(fork_id := new_id("sesn_")),
        resources=mounts.adopt(tx, fork_id, parent.resources, files.held_by(tx, session_id)),
        created_at=now(),
        updated_at=now(),
        archived_at=None,
        title=parent.title if title is None else title,
        forked_from=Origin(session_id, seq),
        deployment_id=None,
    )
    check(session)
    opening = [*found, Forked(session_id=session_id), *word_of_jobs(state)]
    head = heads.create(tx, session, state, seq)
    spans.branch(tx, session.id, parent=session_id, after=seq, follows=seq)
    runtime.sessions.append_at_rest(tx, session.id, head, opening)
    runtime.storage.share(tx, session_id, session.id)
    runtime.credentials.copy_tokens(tx, session_id, session.id)
    holding.keep(tx, session.id, session.environment.setup if session.environment else None)
    if session.expires_after_minutes:
        runtime.lazy.get(Expiry).watch(tx, session, now())
    return session, head


async def before_rewind(
    runtime: Runtime, tenant: str, session_id: str, point: str | None
) -> Listing | None:
    """Keep the files that are about to be replaced, and find the outputs that will come back.

    A full disk must not bar the way back.
    """

    def root(tx: Tx) -> str | None:
        seq = _rewind_target(tx, session_id, heads.get(tx, session_id), point)
        return _state_at(runtime, tx, session_id, seq)[0].files.root

    if (await _head(runtime, tenant, session_id)).status in ("idle", "waiting"):
        with contextlib.suppress(HostlerError):
            await runtime.visits.save(tenant, session_id)
    with contextlib.suppress(HostlerError, OSError):  # the rewind itself says what is wrong
        then = await runtime.database.read(tenant, root)
        return await runtime.outputs.listing(tenant, session_id, then)
    return None


def rewind(
    runtime: Runtime, tx: Tx, session_id: str, point: str | None, outputs: Listing | None = None
) -> tuple[Session, Head]:
    """The `outputs` are listed in the same commit, so that no crash can part the two."""
    session, head = runtime.sessions.get_unarchived(tx, session_id)
    if session.self_hosted:
        raise refusal("rewinds")
    require_rest(head, "rewind it")
    seq = _rewind_target(tx, session_id, head, point)
    then, _ = _state_at(runtime, tx, session_id, seq)
    main = then.threads[MAIN]
    # Messages held for a waiting turn are hidden with it.
    held = list(heads.queued(tx, session_id).values())
    for one in held:
        one.turn = head.state.threads[MAIN].turn
    records: list[Record] = [
        Rewound(
            to=seq,
            reason=main.standing.reason,
            plan=main.plan,
            context=main.context,
            root=then.files.root,
            baseline=then.files.baseline,
            kits=main.kits,
            goals=main.goals,
            standing_goal=main.standing_goal,
            children=to_builtins({name: one for name, one in then.threads.items() if one.birth}),
        ),
        *word_of_jobs(then),
    ]
    if head.status == "waiting":  # the official streams have no other way to say that it ended
        records.append(
            StatusChanged(
                standing=main.standing,
                session=main.standing,
                agent_name=session.agent.spec.name,
                usage=head.state.usage,
                active_seconds=round(head.state.active.seconds, 3),
                budget_usd=session.budget_usd or UNSET,
            )
        )
    spans.branch(tx, session_id, parent=session_id, after=head.seq + len(held), follows=seq)
    runtime.sessions.append_at_rest(tx, session_id, head, [*held, *records])
    if outputs and outputs.root == then.files.root:
        outputs.store(tx, session_id)
    return session, head


async def settle(runtime: Runtime, tenant: str, session_id: str, *, wipe: bool = False) -> None:
    """Stop a sandbox whose files are out of date, and list the outputs. Harmless to repeat."""
    get = partial(runtime.sessions.get, session_id=session_id)
    session, head = await runtime.database.read(tenant, get)
    wanted = head.state.files
    if wipe:
        await runtime.computers.wipe(session, wanted)
    elif runtime.sandboxes.files.generation(session_id) not in (None, wanted.generation):
        await runtime.sandboxes.release(session_id)
    await runtime.outputs.collect(tenant, session_id, wanted.root, wanted.root)


def word_of_jobs(state: SessionState) -> list[Record]:
    """An agent that is moved to a new sandbox must not wait for the old one's jobs."""
    return [
        Reminder(kind="sandbox", text=JOBS_GONE.format(", ".join(thread.jobs)), thread=thread_id)
        for thread_id, thread in state.threads.items()
        if thread.jobs
    ]


def _rewind_target(tx: Tx, session_id: str, head: Head, point: str | None) -> int:
    if point is None:
        return points.before_last_turn(tx, session_id)
    return points.named(tx, session_id, head, point)


def _state_at(
    runtime: Runtime, tx: Tx, session_id: str, seq: int
) -> tuple[SessionState, list[Record]]:
    """With the checkpoint that stands in for one that the log lacks there."""
    state = log.state_at(tx, session_id, seq)
    found = [] if state.files.root else _first_found(tx, session_id, seq)
    for record in found:
        state.apply(record)
    if not runtime.storage.is_kept(tx, session_id, state.files.root):
        raise Invalid(
            "The files of that turn are no longer kept (see `retention_days`). Name a later one.",
            param="after_event_id",
            code="checkpoint_expired",
        )
    return state, found


def _first_found(tx: Tx, session_id: str, seq: int) -> list[Record]:
    """Turns from before there were checkpoints all have the files that were first saved."""
    read = partial(log.read, tx, session_id, limit=1, hidden=True)

    def is_after_old_turn(seq: int) -> bool:
        started = read(types=[TurnStarted], before=seq + 1, descending=True)
        return any(one.id != one.turn for one in started)  # a new one has its turn's id

    match read(types=[Checkpointed]):
        case [Checkpointed() as first] if first.reason == "rest" or is_after_old_turn(first.seq):
            opening = read(types=[TurnStarted])
            if opening and opening[0].seq <= seq and is_after_old_turn(opening[0].seq):
                return [replace(first, id=new_id(), at=now(), turn=None, reason="rest", added=0)]
    return []


async def _head(runtime: Runtime, tenant: str, session_id: str) -> Head:
    return await runtime.database.read(tenant, partial(heads.get, session_id=session_id))
