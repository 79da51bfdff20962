"""/v1/oma/presets: the ready-made agents."""

from typing import Annotated

from msgspec import Meta

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.presets import PRESETS, Preset, preset_named
from hostler.runtime import agents
from hostler.runtime.presets import environment_for

router = Router()


class Save(Body):
    model: str
    name: Annotated[str, Meta(pattern=r"\S")] | None = None


@router.get("/v1/oma/presets", Permission.READ)
def list_all(call: Call) -> Json:
    return {"data": [_render(preset) for preset in PRESETS.values()], "next_page": None}


@router.get("/v1/oma/presets/{name}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(preset_named(call.path["name"]))


@router.post("/v1/oma/presets/{name}/save", Permission.WRITE)
def save(call: Call, body: Save) -> Json:
    agent = agents.create(call.tx, preset_named(call.path["name"]).spec(body.model, body.name))
    return {"agent_id": agent.id, **environment(call)}


@router.post("/v1/oma/presets/{name}/environment", Permission.WRITE)
def environment(call: Call) -> Json:
    found = environment_for(call.tx, call.runtime.builds, preset_named(call.path["name"]))
    return {"environment_id": found.id if found else None}


def _render(preset: Preset) -> Json:
    return {
        "type": "preset",
        "name": preset.name,
        "description": preset.description,
        "system": preset.system,
        "tools": preset.tools,
        "packages": {"pip": preset.pip} if preset.pip else {},
    }
