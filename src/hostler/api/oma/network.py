"""/v1/oma/network: grants, and the audit trail."""

import msgspec

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page, page_of
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.traffic import Grant, Passage, Verdict
from hostler.store import collections, traffic

router = Router()


class GrantCreate(Body):
    host: str
    workspace_id: str | None = None
    environment_id: str | None = None


class AuditQuery(ListQuery):
    session_id: str | None = None
    environment_id: str | None = None
    host: str | None = None
    verdict: Verdict | None = None


@router.post("/v1/oma/network/grants", Permission.INSTANCE)
def create_grant(call: Call, body: GrantCreate) -> Json:
    granted, tenant = call.runtime.networks.granted, body.workspace_id or call.caller.tenant
    return _grant(granted.create(call.tx, body.host, tenant, body.environment_id))


@router.get("/v1/oma/network/grants", Permission.INSTANCE)
def list_grants(call: Call, query: ListQuery) -> Json:
    for_all = {"for_every_workspace": call.runtime.settings.allow_private_hosts}
    return page_of(call, traffic.grants, query, _grant) | for_all


@router.delete("/v1/oma/network/grants/{id}", Permission.INSTANCE)
def delete_grant(call: Call) -> Json:
    call.runtime.networks.granted.delete(call.tx, call.path["id"])
    return {"type": "network_grant_deleted", "id": call.path["id"]}


@router.get("/v1/oma/network/audit", Permission.READ)
async def audit(call: Call, query: AuditQuery) -> Json:
    def read() -> Json:
        if query.session_id:
            collections.sessions.get(call.tx, query.session_id)
        rows, more = traffic.passage_page(
            call.tx,
            query.window(),
            session_id=query.session_id,
            environment_id=query.environment_id,
            host=query.host and query.host.lower(),
            verdict=query.verdict,
        )
        return page(query, [_passage(row) for row in rows], more)

    await call.runtime.networks.audit.flush()
    return await call.read(read)


def _grant(grant: Grant) -> Json:
    return {
        "type": "network_grant",
        "id": grant.id,
        "host": grant.host,
        "workspace_id": grant.tenant,
        "environment_id": grant.environment_id,
        "created_at": grant.created_at,
    }


def _passage(passage: Passage) -> Json:
    fields = msgspec.structs.asdict(passage)
    del fields["archived_at"]
    fields["ended_at"] = fields.pop("updated_at")
    return {"type": "network_passage", **fields}
