"""/openai/v1/agents/sessions/{id}/artifacts"""

import posixpath

from hostler.api.call import Call
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.openai.sessions import SESSION, session_of
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.setups import sandbox_id
from hostler.store import artifacts
from hostler.store.artifacts import Artifact
from hostler.store.paging import Window

ARTIFACTS = SESSION + "/artifacts"
ARTIFACT = ARTIFACTS + "/{artifact}"

router = Router()


class ArtifactQuery(CursorQuery, kw_only=True):
    environment_id: str | None = None


@router.get(ARTIFACTS, Permission.READ)
def list_all(call: Call, query: ArtifactQuery) -> Json:
    session, _ = session_of(call)
    if query.environment_id not in (None, sandbox_id(session.id)):
        return page(query, ())
    window = Window(limit=query.limit, after=query.after, descending=query.order == "desc")
    found, more = artifacts.rows.page(call.tx, window, session_id=session.id)
    return page(query, map(_render, found), more)


@router.get(ARTIFACT, Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(_artifact(call))


@router.delete(ARTIFACT, Permission.WRITE)
def delete(call: Call) -> Json:
    gone = artifacts.rows.archive(call.tx, _artifact(call).id)
    return {"object": "agent.session.artifact.deleted", "id": gone.id, "deleted": True}


@router.get(ARTIFACT + "/content", Permission.READ)
async def content(call: Call) -> None:
    artifact = await call.read(lambda: _artifact(call))
    chunks = call.runtime.blobs.of(call.caller.tenant).read(artifact.digest)
    await call.download(chunks, posixpath.basename(artifact.path), size=artifact.size)


def _artifact(call: Call) -> Artifact:
    return artifacts.get(call.tx, call.path["id"], call.path["artifact"])


def _render(artifact: Artifact) -> Json:
    return {
        "object": "agent.session.artifact",
        "id": artifact.id,
        "created_at": int(artifact.created_at.timestamp()),
        "session_id": artifact.session_id,
        "environment_id": sandbox_id(artifact.session_id),
        "turn_id": f"turn_{artifact.turn}",
        "path": artifact.path,
        "size_bytes": artifact.size,
    }
