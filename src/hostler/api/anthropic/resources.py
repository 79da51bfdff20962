"""/v1/sessions/{id}/resources"""

import re
from typing import Annotated

from msgspec import Meta, Struct

from hostler.api.anthropic.mounts import FileResource, parse_resource, render_resource
from hostler.api.anthropic.sessions import session_of
from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.runtime.resources import find

router = Router()

_CURSOR = re.compile(r"after_(sesrsc_[0-9a-f]+)")


class ResourceUpdate(Body):
    authorization_token: str


class ResourceQuery(Struct):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000
    page: str | None = None


@router.post("/v1/sessions/{id}/resources", Permission.WRITE)
def add(call: Call, body: FileResource) -> Json:
    session, _ = session_of(call, lock=True)
    mounts = call.runtime.resources.attach(
        call.tx, session.id, session.environment, [parse_resource(body)], session.resources
    )
    call.runtime.sessions.update(call.tx, session.id, resources=mounts)
    return render_resource(mounts[-1])


@router.get("/v1/sessions/{id}/resources", Permission.READ)
def list_all(call: Call, query: ResourceQuery) -> Json:
    session, _ = session_of(call)
    if not (cursor := _CURSOR.fullmatch(query.page or "after_sesrsc_0")):
        raise Invalid("This is not a page cursor from this list.", param="page")
    rest = sorted((one for one in session.resources if one.id > cursor[1]), key=lambda one: one.id)
    return {
        "data": [render_resource(mount) for mount in rest[: query.limit]],
        "next_page": f"after_{rest[query.limit - 1].id}" if len(rest) > query.limit else None,
    }


@router.get("/v1/sessions/{id}/resources/{resource_id}", Permission.READ)
def retrieve(call: Call) -> Json:
    session, _ = session_of(call)
    return render_resource(find(session, call.path["resource_id"]))


@router.post("/v1/sessions/{id}/resources/{resource_id}", Permission.WRITE)
def update(call: Call, body: ResourceUpdate) -> Json:
    (session, _), mount_id = session_of(call, lock=True), call.path["resource_id"]
    mounts = call.runtime.resources.set_token(call.tx, session, mount_id, body.authorization_token)
    session, _ = call.runtime.sessions.update(call.tx, session.id, resources=mounts)
    return render_resource(find(session, mount_id))


@router.delete("/v1/sessions/{id}/resources/{resource_id}", Permission.WRITE)
def delete(call: Call) -> Json:
    (session, _), mount_id = session_of(call, lock=True), call.path["resource_id"]
    mounts = call.runtime.resources.detach(call.tx, session, mount_id)
    call.runtime.sessions.update(call.tx, session.id, resources=mounts)
    return {"type": "session_resource_deleted", "id": mount_id, "session_resource_id": mount_id}
