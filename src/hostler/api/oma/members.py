"""Members and invitations of a workspace, and the server's workspaces and users."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import ListQuery, paged, paged_rows
from hostler.api.routing import Router
from hostler.api.shapes import Deleted, Items, Page, Written
from hostler.core import people as core
from hostler.core.access import Permission, Role
from hostler.runtime.people import credentials, joining, members, signup
from hostler.store import people
from hostler.store.sql import Tx

router = Router()


class Member(Struct, tag="member"):
    """`id` is the user's."""

    id: str
    email: str
    name: str
    role: Role
    joined_at: datetime
    signed_in_at: datetime | None


class MemberQuery(ListQuery):
    workspace_id: str | None = None


class MemberUpdate(Body):
    role: Role


class DeletedWithEmail(Deleted):
    email: str


class InvitationCreate(Body):
    email: str
    role: Role = "member"


class Invitation(Struct, tag="invitation"):
    id: str
    email: str
    role: Role
    created_at: datetime
    expires_at: datetime


class NewInvitation(Invitation, tag="invitation"):
    url: str


class WorkspaceName(Body):
    name: str


class Workspace(Struct, tag="workspace"):
    id: str
    name: str
    created_at: datetime
    members: int


class DeletedWorkspace(Deleted):
    name: str


class User(Struct, tag="user"):
    id: str
    email: str
    name: str
    workspaces: list[core.Membership]
    created_at: datetime
    signed_in_at: datetime | None


class OneTimeLink(Struct):
    """`url` is only a path while no server is listening."""

    type: Literal["password_reset", "signup_link"]
    url: str
    email: str | None = None


@router.get("/v1/oma/members", Permission.READ)
def list_members(call: Call, query: MemberQuery) -> Page[Member]:
    with call.tx.within(query.workspace_id or call.caller.tenant):
        members.require_reach(call.caller, call.tx)
        rows, more = people.member_page(call.tx, query.window())
    return paged(query, [_member(row) for row in rows], more)


@router.post("/v1/oma/members/{id}", Permission.ADMIN)
def update_member(call: Call, body: MemberUpdate) -> Member:
    return _member(members.change_role(call.runtime, call.tx, call.path["id"], body.role))


@router.delete("/v1/oma/members/{id}", Permission.ADMIN)
def remove_member(call: Call) -> DeletedWithEmail:
    """Also revokes the keys, invitations and previews that they made in this workspace."""
    user = members.remove(call.runtime, call.tx, call.path["id"]).user
    return DeletedWithEmail("member_deleted", user.id, user.email)


@router.post("/v1/oma/invitations", Permission.ADMIN)
def invite(call: Call, body: InvitationCreate) -> NewInvitation:
    """The link is shown this once. Hostler sends no mail."""
    one, token = joining.invite(call.tx, call.caller, body.email, body.role)
    url = f"{call.origin() or ''}/join#{token}"
    return NewInvitation(one.id, one.email, one.role, one.created_at, one.expires_at, url)


@router.get("/v1/oma/invitations", Permission.ADMIN)
def list_invitations(call: Call, query: ListQuery) -> Page[Invitation]:
    def render(one: core.Invitation) -> Invitation:
        return Invitation(one.id, one.email, one.role, one.created_at, one.expires_at)

    return paged_rows(call, people.invitations, query, render)


@router.delete("/v1/oma/invitations/{id}", Permission.ADMIN)
def withdraw_invitation(call: Call) -> DeletedWithEmail:
    invitation = people.invitations.get(call.tx, call.path["id"])
    people.invitations.delete(call.tx, invitation.id)
    return DeletedWithEmail("invitation_deleted", invitation.id, invitation.email)


@router.post("/v1/oma/workspace", Permission.ADMIN)
def rename_workspace(call: Call, body: WorkspaceName) -> Workspace:
    return Workspace(*members.rename_workspace(call.tx, body.name))


@router.post("/v1/oma/workspaces", Permission.INSTANCE)
def create_workspace(call: Call, body: WorkspaceName) -> Workspace:
    return Workspace(*members.create_workspace(call.tx, call.caller, body.name))


@router.get("/v1/oma/workspaces", Permission.INSTANCE)
def list_workspaces(call: Call) -> Items[Workspace]:
    return Items([Workspace(*row) for row in people.workspaces(call.tx)])


@router.delete("/v1/oma/workspaces/{id}", Permission.INSTANCE)
async def delete_workspace(call: Call) -> Written[DeletedWorkspace]:
    """Delete it with all that it holds, while none of its sessions runs. Accounts stay."""
    from hostler.evals import runs
    from hostler.integrations import connections
    from hostler.runtime.people import closing

    def stop_others(tx: Tx) -> None:
        runs.delete_all(tx)
        connections.delete_all(call.runtime, tx)

    def finish() -> DeletedWorkspace:
        with call.tx.within(call.path["id"]):
            gone = closing.finish(call.runtime, call.tx)
        return DeletedWorkspace("workspace_deleted", gone.id, gone.name)

    await closing.empty(call.runtime, call.path["id"], stop_others)
    return await call.write(finish)


@router.get("/v1/oma/users", Permission.INSTANCE)
def list_users(call: Call, query: ListQuery) -> Page[User]:
    def render(one: core.User) -> User:
        places = people.memberships(call.tx, one.id)
        return User(one.id, one.email, one.name, places, one.created_at, one.signed_in_at)

    rows, more = people.user_page(call.tx, query.window())
    return paged(query, [render(row) for row in rows], more)


@router.delete("/v1/oma/users/{id}", Permission.INSTANCE)
def delete_user(call: Call) -> DeletedWithEmail:
    """Removes them from every workspace, and deletes their account. Their sessions stay."""
    user = members.delete_account(call.runtime, call.tx, call.path["id"])
    return DeletedWithEmail("user_deleted", user.id, user.email)


@router.post("/v1/oma/users/{id}/reset_password", Permission.INSTANCE)
def reset_password(call: Call) -> OneTimeLink:
    """Not for a workspace's admin, since the account may be in other workspaces too."""
    user, token = credentials.start_reset(call.tx, call.caller, call.path["id"])
    return OneTimeLink("password_reset", f"{call.origin() or ''}/reset#{token}", user.email)


@router.post("/v1/oma/signup_links", Permission.INSTANCE)
def signup_link(call: Call) -> OneTimeLink:
    call.caller.require_lasting("a sign-up link")
    joining.require_no_admin(call.tx)
    return OneTimeLink("signup_link", signup.link(call.runtime.box, call.origin() or ""))


def _member(member: people.Member) -> Member:
    user = member.user
    return Member(user.id, user.email, user.name, member.role, member.since, user.signed_in_at)
