"""/v1/skills, in two shapes: older SDKs ask for theirs with a beta header."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page
from hostler.api.routing import Router
from hostler.api.skill_uploads import read_upload
from hostler.core.access import Permission
from hostler.core.ids import micros
from hostler.core.skills import SkillChoice, SkillVersion
from hostler.runtime import skills
from hostler.store import skills as stored

router = Router()


class SkillParam(Body):
    """An entry of an agent's `skills`."""

    type: Literal["custom", "anthropic"]
    skill_id: str
    version: str | None = None

    def choice(self) -> SkillChoice:
        return SkillChoice(self.skill_id, self.version or "latest", self.type)


def render_choice(choice: SkillChoice) -> Json:
    return {"type": choice.source, "skill_id": choice.skill_id, "version": choice.version}


class VersionQuery(ListQuery, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


class SkillQuery(VersionQuery, kw_only=True):
    source: Literal["custom", "anthropic", "anthropic_example", "plugin"] = "custom"


@router.post("/v1/skills", Permission.WRITE, streams_body=True)
async def create(call: Call) -> msgspec.Raw:
    upload, fields = await read_upload(call, "display_name", "display_title")
    label = fields.get("display_name") or fields.get("display_title")
    return await call.write(lambda: _render(call, skills.create(call.tx, upload, label)))


@router.get("/v1/skills", Permission.READ)
def list_all(call: Call, query: SkillQuery) -> Json:
    ours = query.source == "custom"
    found, more = stored.rows.page(call.tx, query.window()) if ours else ([], False)
    return _page(query, [_render(call, skill) for skill in found], more)


@router.get("/v1/skills/{id}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(call, skills.get(call.tx, call.path["id"]))


@router.delete("/v1/skills/{id}", Permission.WRITE)
def delete(call: Call) -> Json:
    stored.delete(call.tx, call.path["id"])
    _free_storage(call)
    return {"type": "skill_deleted", "id": call.path["id"], "skill_id": call.path["id"]}


@router.post("/v1/skills/{id}/versions", Permission.WRITE, streams_body=True)
async def create_version(call: Call) -> msgspec.Raw:
    upload, _ = await read_upload(call)
    return await call.write(
        lambda: _render_version(call, skills.add_version(call.tx, call.path["id"], upload))
    )


@router.get("/v1/skills/{id}/versions", Permission.READ)
def list_versions(call: Call, query: VersionQuery) -> Json:
    skill = skills.get(call.tx, call.path["id"])
    found, more = stored.page_of_versions(call.tx, skill.id, query.window())
    return _page(query, [_render_version(call, version) for version in found], more)


@router.get("/v1/skills/{id}/versions/{version}", Permission.READ)
def retrieve_version(call: Call) -> Json:
    return _render_version(call, _version(call))


@router.get("/v1/skills/{id}/versions/{version}/content", Permission.READ)
async def download(call: Call) -> None:
    version = await call.read(lambda: _version(call))
    chunks = call.runtime.blobs.of(call.caller.tenant).read(version.digest)
    await call.download(chunks, f"{version.header.name}.zip", "application/zip", version.size)


@router.delete("/v1/skills/{id}/versions/{version}", Permission.WRITE)
def delete_version(call: Call) -> Json:
    older = _is_older(call)  # whose programs delete every version, and then the skill
    gone = skills.delete_version(call.tx, call.path["id"], call.path["version"], even_last=older)
    _free_storage(call)
    ids = {"id": _stamp(gone)} if older else {"id": gone.id, "skill_version_id": gone.id}
    return {"type": "skill_version_deleted", **ids}


def _version(call: Call) -> SkillVersion:
    return skills.version_of(call.tx, skills.get(call.tx, call.path["id"]), call.path["version"])


def _free_storage(call: Call) -> None:
    call.tx.after_commit(lambda: call.runtime.storage.collect_soon(call.caller.tenant))


def _is_older(call: Call) -> bool:
    return "skills-2025-10-02" in (call.header(b"anthropic-beta") or "")


def _stamp(version: SkillVersion) -> str:
    return str(micros(version.created_at))


def _page(query: ListQuery, data: list[Json], more: bool) -> Json:
    found = page(query, data, more)
    return found | {"has_more": found["next_page"] is not None}


def _render(call: Call, skill: stored.Skill) -> Json:
    shared = {
        "type": "skill",
        "id": skill.id,
        "created_at": skill.created_at,
        "updated_at": skill.updated_at,
    }
    if _is_older(call):
        return shared | {
            "display_title": skill.display_name,
            "latest_version": skill.latest and _stamp(skill.latest),
            "source": "custom",
        }
    return shared | {
        "display_name": skill.display_name,
        "latest_version_id": skill.latest.id if skill.latest else "",
        "source": {"type": "custom"},
    }


def _render_version(call: Call, version: SkillVersion) -> Json:
    name = version.header.name
    return {
        "type": "skill_version",
        "id": version.id,
        "skill_id": version.skill_id,
        "name": name,
        "description": version.header.description,
        "created_at": version.created_at,
        **({"directory": name, "version": _stamp(version)} if _is_older(call) else {}),
    }
