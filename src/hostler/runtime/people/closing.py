"""Deleting a workspace, in steps that hold up no other. One that was cut short can be repeated."""

from collections.abc import Callable
from functools import partial

from hostler.core.access import FIRST_TENANT
from hostler.core.errors import Conflict
from hostler.core.setups import session_id_of
from hostler.runtime import memories
from hostler.runtime.people import members
from hostler.runtime.services import Runtime
from hostler.store import collections, people, previews, prewarmed, wiping
from hostler.store import memories as stored
from hostler.store.paging import Window
from hostler.store.sql import Tx

_BATCH = Window(limit=20, include_archived=True)
_WAYS_IN = ("members", "logins", "invitations", "api_keys", "environment_keys", "previews")
_OWN_WORK = ("deployment_dues", "webhooks", "webhook_deliveries", "subscriptions")


async def empty(runtime: Runtime, tenant: str, stop_others: Callable[[Tx], None]) -> None:
    """`stop_others` ends what the layers above run for it, or raises."""

    def close(tx: Tx) -> None:
        people.lock_workspace(tx)
        members.current(tx)
        if tenant == FIRST_TENANT:
            raise Conflict("The first workspace has the instance's admins, and cannot be deleted.")
        if running := wiping.running_session(tx):
            raise Conflict(f"The session {running} is running. Interrupt it, or wait for it.")
        stop_others(tx)
        wiping.wipe(tx, _WAYS_IN + _OWN_WORK)
        runtime.accounts.changed(tx)
        tx.everywhere(previews.REVOKED)

    await runtime.database.write(tenant, close)
    while await runtime.database.write(tenant, partial(_delete_some, runtime)):
        pass


def finish(runtime: Runtime, tx: Tx) -> people.Workspace:
    workspace = members.current(tx)
    while _delete_some(runtime, tx):  # what a request that was under way has made since
        pass
    wiping.wipe(tx)
    runtime.accounts.changed(tx)
    tx.after_commit(runtime.database.flush)
    tx.after_commit(partial(runtime.storage.abandon, workspace.id))
    return workspace


def _delete_some(runtime: Runtime, tx: Tx) -> bool:
    """These have more than rows: sandboxes, folders and indexes."""
    sessions, waiting, stores = (
        collections.sessions.page(tx, _BATCH)[0],
        prewarmed.rows.page(tx, _BATCH)[0],
        stored.stores.page(tx, _BATCH)[0],
    )
    for session in sessions:
        runtime.sessions.delete(tx, session.id)
    for one in waiting:
        prewarmed.rows.delete(tx, one.id)
        runtime.sessions.discard(tx, session_id_of(one.id))
    for store in () if sessions else stores:
        memories.delete_store(tx, runtime.database, store.id)
    return bool(sessions or waiting or stores)
