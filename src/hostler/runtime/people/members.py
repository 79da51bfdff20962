"""Workspaces, and the roles that people have in them."""

from hostler.core.access import FIRST_TENANT, Caller, Permission, Role
from hostler.core.errors import Conflict, Forbidden, Invalid, NotFound
from hostler.core.ids import new_id
from hostler.core.people import User, clean_name
from hostler.runtime.services import Runtime
from hostler.store import collections, logins, lookups, people, previews, work
from hostler.store.people import Member, Workspace
from hostler.store.sql import Tx

MOST_WORKSPACES = 1000
_RANKS: list[Role] = ["viewer", "member", "admin"]


def change_role(runtime: Runtime, tx: Tx, user_id: str, role: Role) -> Member:
    member = _to_change(tx, user_id, role)
    people.set_role(tx, user_id, role)
    _limit_what_they_made(runtime, tx, user_id, role)
    return member._replace(role=role)


def remove(runtime: Runtime, tx: Tx, user_id: str) -> Member:
    member = _to_change(tx, user_id, None)
    people.remove_member(tx, user_id)
    logins.end_in_tenant(tx, user_id)
    _limit_what_they_made(runtime, tx, user_id, None)
    return member


def delete_account(runtime: Runtime, tx: Tx, user_id: str) -> User:
    """Their sessions stay, as do the audit log's entries."""
    user = people.user(tx, user_id)
    for place in people.memberships(tx, user_id):
        with tx.within(place.workspace_id):
            remove(runtime, tx, user_id)
    people.delete_user(tx, user_id)
    runtime.accounts.changed(tx)
    return user


def _to_change(tx: Tx, user_id: str, role: Role | None) -> Member:
    people.lock_workspace(tx)
    if (member := people.member(tx, user_id)) is None:
        raise NotFound(f"There is no member with the id {user_id[:100]!r}.")
    if member.role == "admin" != role and not people.has_other_admin(tx, user_id):
        raise Conflict(
            f"{member.user.email} is the only admin of {current(tx).name}. Make another one first."
        )
    return member


def _limit_what_they_made(runtime: Runtime, tx: Tx, user_id: str, role: Role | None) -> None:
    """They have seen their keys and links, which would otherwise be a way back in."""
    if role != "admin":
        _limit_here(runtime, tx, user_id, role)
        if tx.tenant == FIRST_TENANT:  # as the instance's admin they could make them anywhere
            roles = {each.workspace_id: each.role for each in people.memberships(tx, user_id)}
            for other in people.workspaces(tx):
                if other.id != FIRST_TENANT and roles.get(other.id) != "admin":
                    with tx.within(other.id):
                        _limit_here(runtime, tx, user_id, roles.get(other.id))
    runtime.accounts.changed(tx)


def _limit_here(runtime: Runtime, tx: Tx, user_id: str, role: Role | None) -> None:
    people.uninvite(tx, "created_by", user_id)
    if role is None:
        lookups.unsubscribe(tx, user_id)
    for worker_key in work.keys.every(tx):
        if worker_key.created_by == user_id:
            work.keys.delete(tx, worker_key.id)
    keys = [key for key in collections.api_keys.every(tx) if key.created_by == user_id]
    if role != "member":
        for maker in (user_id, *(key.id for key in keys)):
            previews.revoke_made_by(tx, maker)
    for key in keys:
        if role is None:
            runtime.accounts.delete_key(tx, key.id)
        else:
            key.role = min(key.role, role, key=_RANKS.index)
            collections.api_keys.save(tx, key)


def current(tx: Tx) -> Workspace:
    if (found := people.workspace(tx)) is None:
        raise NotFound(f"There is no workspace {tx.tenant[:100]!r}.", param="workspace_id")
    return found


def require_reach(caller: Caller, tx: Tx) -> None:
    """Raises unless the caller may manage the workspace of `tx`, or is in it."""
    if tx.tenant != caller.tenant and not caller.may(Permission.INSTANCE):
        raise Forbidden("Only the instance's admin may act in another workspace.")
    current(tx)


def create_workspace(tx: Tx, caller: Caller, name: str) -> Workspace:
    """A person who makes one is its first admin."""
    if len(people.workspaces(tx)) >= MOST_WORKSPACES:
        raise Invalid(f"A server has at most {MOST_WORKSPACES:,} workspaces.")
    with tx.within(new_id("wrkspc_")):
        lookups.ensure_tenant(tx, clean_name(name))
        if caller.login and caller.user_id:
            people.add_member(tx, caller.user_id, "admin")
        return current(tx)


def rename_workspace(tx: Tx, name: str) -> Workspace:
    people.rename_workspace(tx, clean_name(name))
    return current(tx)
