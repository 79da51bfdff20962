"""Installing skills by name, and reading all that is known of them."""

import asyncio

import msgspec
from msgspec import Struct

from hostler.api.call import Call
from hostler.api.pages import Json, ListQuery, page_of
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.skills import SkillVersion
from hostler.runtime import skills
from hostler.store import skills as stored

router = Router()


class InstallQuery(Struct):
    path: str = ""


class ShowQuery(Struct):
    version: str = "latest"


@router.post("/v1/oma/skills", Permission.WRITE, streams_body=True)
async def install(call: Call, query: InstallQuery) -> msgspec.Raw:
    """The body is a zip of any number of skills. A faulty one does not hold up the others."""
    from hostler.core.skill_files import MAX_BYTES, packages_in

    archive = b"".join([chunk async for chunk in call.chunks(MAX_BYTES)])
    packages, faults = await asyncio.to_thread(packages_in, archive, query.path)
    blobs = call.runtime.blobs.of(call.caller.tenant)
    uploads = [await skills.store(blobs, package) for package in packages]
    call.body = msgspec.json.encode([upload.blob.digest for upload in uploads])

    def commit() -> Json:
        done = (skills.install(call.tx, upload) for upload in uploads)
        data = [_render(skill, skill.latest) | {"outcome": outcome} for skill, outcome in done]
        return {"data": data, "faults": faults}

    return await call.write(commit)


@router.get("/v1/oma/skills", Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    return page_of(call, stored.rows, query, lambda skill: _render(skill, skill.latest))


@router.get("/v1/oma/skills/{id}", Permission.READ)
def retrieve(call: Call, query: ShowQuery) -> Json:
    skill = skills.get(call.tx, call.path["id"])
    version = skills.version_of(call.tx, skill, query.version)
    return _render(skill, version) | {"instructions": stored.instructions(call.tx, version)}


def _render(skill: stored.Skill, version: SkillVersion | None) -> Json:
    return {
        "id": skill.id,
        "name": skill.name,
        "display_name": skill.display_name,
        "description": version and version.header.description,
        "triggers": version.header.triggers if version else [],
        "version": version and version.number,
        "version_id": version and version.id,
        "files": version and version.files,
        "size_bytes": version and version.size,
        "created_at": skill.created_at,
        "updated_at": skill.updated_at,
    }
