"""Users, workspaces, who is a member of which, and invitations."""

from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from hostler.core.access import FIRST_TENANT, Role
from hostler.core.ids import micros, now
from hostler.core.people import AuditEntry, Invitation, Membership, User
from hostler.store.collections import Collection
from hostler.store.paging import Window
from hostler.store.sql import Statement, Tx, insert_into
from hostler.store.tables import people as tables
from hostler.store.tables.accounts import tenants

_users = Collection(
    "user", User, tables.users, lambda u: {"email": u.email, "identity": u.identity}
)
invitations = Collection(
    "invitation",
    Invitation,
    tables.invitations,
    lambda one: {"digest": one.digest, "email": one.email, "created_by": one.created_by},
)
audit_entries = Collection(
    "audit entry",
    AuditEntry,
    tables.audit_entries,
    lambda entry: {"action": entry.action, "actor_id": entry.actor.id},
)


class Member(NamedTuple):
    user: User
    role: Role
    since: datetime


class Workspace(NamedTuple):
    id: str
    name: str
    created_at: datetime
    members: int


_u, _m, _i = tables.users.c, tables.members.c, tables.invitations.c
_USER_BY = {
    name: Statement(select(_u.body).where(_u[name] == bindparam("value")), across_tenants=True)
    for name in ("email", "identity")
}
_this = _m.user_id == bindparam("user")
_members = select(_m.role, _m.created_at, _u.body).join_from(
    tables.members, tables.users, (_u.id == _m.user_id) & (_u.tenant_id == FIRST_TENANT)
)
_MEMBER = Statement(_members.where(_this))
_ADD_MEMBER = insert_into(tables.members)
_SET_ROLE = Statement(tables.members.update().where(_this).values(role=bindparam("new_role")))
_REMOVE_MEMBER = Statement(tables.members.delete().where(_this))
_OTHER_ADMIN = Statement(select(_m.user_id).where(_m.role == "admin", ~_this).limit(1))
_MEMBERSHIPS = Statement(
    select(_m.tenant_id, tenants.c.name, _m.role)
    .where(_this, tenants.c.tenant_id == _m.tenant_id)
    .order_by(_m.created_at),
    across_tenants=True,
)
_headcount = select(func.count()).where(_m.tenant_id == tenants.c.tenant_id).scalar_subquery()
_workspaces = select(tenants.c.tenant_id, tenants.c.name, tenants.c.created_at, _headcount)
_WORKSPACE = Statement(_workspaces)
_WORKSPACES = Statement(_workspaces.order_by(tenants.c.created_at), across_tenants=True)
_LOCK_WORKSPACE = Statement(select(tenants.c.name).with_for_update())
_RENAME = Statement(tenants.update().values(name=bindparam("new_name")))
_INVITATION = Statement(
    select(_i.tenant_id, _i.body).where(_i.digest == bindparam("digest")), across_tenants=True
)
_UNINVITE = {
    name: Statement(tables.invitations.delete().where(_i[name] == bindparam("value")))
    for name in ("email", "created_by")
}


def user(tx: Tx, user_id: str, *, lock: bool = False) -> User:
    with tx.within(FIRST_TENANT):
        return _users.get(tx, user_id, lock=lock)


def user_with(tx: Tx, identity: str) -> User | None:
    row = tx.first(_USER_BY["identity"], value=identity)
    return _users.decode(row[0]) if row else None


def users_at(tx: Tx, email: str) -> list[User]:
    """Those that are vouched for come first, and then the oldest."""
    found = [_users.decode(body) for (body,) in tx.all(_USER_BY["email"], value=email)]
    return sorted(found, key=lambda one: (not one.vouched, one.created_at))


def lock_address(tx: Tx, email: str) -> None:
    with tx.within(FIRST_TENANT):
        tx.lock(f"address {email}")


def delete_user(tx: Tx, user_id: str) -> None:
    with tx.within(FIRST_TENANT):
        _users.delete(tx, user_id)


def user_page(tx: Tx, window: Window) -> tuple[list[User], bool]:
    with tx.within(FIRST_TENANT):
        return _users.page(tx, window)


def add_user(tx: Tx, new: User) -> User:
    with tx.within(FIRST_TENANT):
        return _users.add(tx, new)


def save_user(tx: Tx, changed: User) -> User:
    changed.updated_at = now()
    with tx.within(FIRST_TENANT):
        return _users.save(tx, changed)


def member(tx: Tx, user_id: str) -> Member | None:
    row = tx.first(_MEMBER, user=user_id)
    return _member(*row) if row else None


def member_page(tx: Tx, window: Window) -> tuple[list[Member], bool]:
    query = _members.where(*window.period.conditions(_m.created_at))
    rows = tx.all(Statement(window.cut(query, _m.user_id)))
    return [_member(*row) for row in rows[: window.limit]], len(rows) > window.limit


def _member(role: Role, since: int, body: bytes) -> Member:
    return Member(_users.decode(body), role, _moment(since))


def add_member(tx: Tx, user_id: str, role: Role) -> None:
    tx.run(_ADD_MEMBER, user_id=user_id, role=role, created_at=micros(now()))


def set_role(tx: Tx, user_id: str, role: Role) -> None:
    tx.run(_SET_ROLE, user=user_id, new_role=role)


def remove_member(tx: Tx, user_id: str) -> None:
    tx.run(_REMOVE_MEMBER, user=user_id)


def has_other_admin(tx: Tx, user_id: str) -> bool:
    return tx.first(_OTHER_ADMIN, user=user_id) is not None


def memberships(tx: Tx, user_id: str) -> list[Membership]:
    """In every workspace, the oldest first."""
    return [Membership(*row) for row in tx.all(_MEMBERSHIPS, user=user_id)]


def workspace(tx: Tx) -> Workspace | None:
    row = tx.first(_WORKSPACE)
    return Workspace(row[0], row[1], _moment(row[2]), row[3]) if row else None


def workspaces(tx: Tx) -> list[Workspace]:
    return [Workspace(row[0], row[1], _moment(row[2]), row[3]) for row in tx.all(_WORKSPACES)]


def lock_workspace(tx: Tx) -> None:
    """Changes to who belongs to it then happen one after another, also across replicas."""
    tx.run(_LOCK_WORKSPACE)


def rename_workspace(tx: Tx, name: str) -> None:
    tx.run(_RENAME, new_name=name)


def invitation_by_digest(tx: Tx, digest: str) -> tuple[str, Invitation] | None:
    """Its tenant, and the invitation."""
    row = tx.first(_INVITATION, digest=digest)
    return (row[0], invitations.decode(row[1])) if row else None


def uninvite(tx: Tx, column: str, value: str) -> None:
    tx.run(_UNINVITE[column], value=value)


def uninvite_by_key(tx: Tx, key_id: str) -> None:
    for invitation in invitations.every(tx):
        if invitation.key_id == key_id:
            invitations.delete(tx, invitation.id)


def _moment(at: int) -> datetime:
    return datetime.fromtimestamp(at / 1e6, UTC)
