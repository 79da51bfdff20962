"""/v1/oma/environments/{id}/build"""

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.specs import Environment
from hostler.runtime import environments
from hostler.store import collections
from hostler.store.builds import Build

router = Router()
_FIELDS = ("status", "layer", "error", "log", "started_at", "ended_at")


class Start(Body):
    rebuild: bool = False


@router.get("/v1/oma/environments/{id}/build", Permission.READ)
async def retrieve(call: Call) -> Json:
    environment = await call.read(lambda: collections.environments.get(call.tx, call.path["id"]))
    return _render(environment, await call.runtime.builds.status(call.caller.tenant, environment))


@router.post("/v1/oma/environments/{id}/build", Permission.WRITE)
async def start(call: Call, body: Start) -> Json:
    environment = await call.read(lambda: environments.get_unarchived(call.tx, call.path["id"]))
    build = await call.runtime.builds.start(call.caller.tenant, environment, rebuild=body.rebuild)
    return _render(environment, build)


def _render(environment: Environment, build: Build | None) -> Json:
    fields = {name: getattr(build, name, None) for name in _FIELDS}
    if build is None:
        fields |= {"status": "ready", "log": ""}
    return {"type": "environment_build", "environment_id": environment.id, **fields}
