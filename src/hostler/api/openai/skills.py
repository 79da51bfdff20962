"""/openai/v1/skills"""

import msgspec

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.api.skill_uploads import read_upload
from hostler.core.access import Permission
from hostler.core.errors import Invalid, NotFound
from hostler.core.skills import SkillVersion
from hostler.runtime import skills
from hostler.store import skills as stored
from hostler.store.paging import Window, sift
from hostler.store.skills import Skill
from hostler.store.sql import Tx

SKILLS = "/openai/v1/skills"
SKILL = SKILLS + "/{id}"
VERSIONS = SKILL + "/versions"
VERSION = VERSIONS + "/{version}"

router = Router()


class SkillChanges(Body):
    default_version: str


@router.post(SKILLS, Permission.WRITE, streams_body=True)
async def create(call: Call) -> msgspec.Raw:
    upload, _ = await read_upload(call)
    return await call.write(lambda: _render(call.tx, skills.create(call.tx, upload)))


@router.get(SKILLS, Permission.READ)
def list_all(call: Call, query: CursorQuery) -> Json:
    def fetch(window: Window) -> tuple[list[Skill], bool]:
        return stored.rows.page(call.tx, window)

    found, more = sift(fetch, query.window(), lambda skill: skill.latest is not None)
    return page(query, (_render(call.tx, skill) for skill in found), more)


@router.get(SKILL, Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(call.tx, _skill(call))


@router.post(SKILL, Permission.WRITE)
def update(call: Call, body: SkillChanges) -> Json:
    skill = _skill(call)
    try:
        return _render(call.tx, skills.set_default(call.tx, skill.id, body.default_version))
    except NotFound as error:
        error.param = "default_version"
        raise


@router.delete(SKILL, Permission.WRITE)
def delete(call: Call) -> Json:
    stored.delete(call.tx, skill_id := _skill(call).id)
    _free_storage(call)
    return {"object": "skill.deleted", "id": skill_id, "deleted": True}


@router.get(SKILL + "/content", Permission.READ)
@router.get(VERSION + "/content", Permission.READ)
async def download(call: Call) -> None:
    version = await call.read(lambda: _version(call))
    chunks = call.runtime.blobs.of(call.caller.tenant).read(version.digest)
    await call.download(chunks, f"{version.header.name}.zip", "application/zip", version.size)


@router.post(VERSIONS, Permission.WRITE, streams_body=True)
async def create_version(call: Call) -> msgspec.Raw:
    upload, fields = await read_upload(call, "default")
    if (default := fields.get("default", "false").lower()) not in ("true", "false"):
        raise Invalid("`default` is true or false.", param="default")

    def add() -> Json:
        version = skills.add_version(call.tx, _skill(call).id, upload)
        if default == "true":
            skills.set_default(call.tx, version.skill_id, version.id)
        return _render_version(version)

    return await call.write(add)


@router.get(VERSIONS, Permission.READ)
def list_versions(call: Call, query: CursorQuery) -> Json:
    found, more = stored.page_of_versions(call.tx, _skill(call).id, query.window())
    return page(query, map(_render_version, found), more)


@router.get(VERSION, Permission.READ)
def retrieve_version(call: Call) -> Json:
    return _render_version(_version(call))


@router.delete(VERSION, Permission.WRITE)
def delete_version(call: Call) -> Json:
    gone = skills.delete_version(call.tx, _skill(call).id, call.path["version"])
    _free_storage(call)
    shown = {"id": gone.id, "version": str(gone.number), "deleted": True}
    return {"object": "skill.version.deleted"} | shown


def saved_skill(tx: Tx, skill_id: str) -> Skill:
    if not skill_id.startswith("skill_"):
        raise NotFound(
            f"The skill {skill_id[:100]!r} is not available on this server, which has none of the "
            f"skills that OpenAI publishes. Upload your own with POST {SKILLS}, and use its id."
        )
    return stored.rows.get(tx, skill_id)


def _skill(call: Call) -> Skill:
    return saved_skill(call.tx, call.path["id"])


def _version(call: Call) -> SkillVersion:
    return skills.version_of(call.tx, _skill(call), call.path.get("version", "default"))


def _free_storage(call: Call) -> None:
    call.tx.after_commit(lambda: call.runtime.storage.collect_soon(call.caller.tenant))


def _render(tx: Tx, skill: Skill) -> Json:
    default, latest = (skills.version_of(tx, skill, one) for one in ("default", "latest"))
    return {
        "object": "skill",
        "id": skill.id,
        "name": skill.name,
        "description": default.header.description,
        "default_version": str(default.number),
        "latest_version": str(latest.number),
        "created_at": int(skill.created_at.timestamp()),
    }


def _render_version(version: SkillVersion) -> Json:
    return {
        "object": "skill.version",
        "id": version.id,
        "skill_id": version.skill_id,
        "version": str(version.number),
        "name": version.header.name,
        "description": version.header.description,
        "created_at": int(version.created_at.timestamp()),
    }
