"""Forks, rewinds and erasing."""

import msgspec

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.oma.sessions import render
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.runtime import history, points
from hostler.store import heads

router = Router()


class Rewind(Body):
    after_event_id: str | None = None


class Fork(Rewind):
    title: str | None = None


class Erase(Body):
    secret: str


@router.get("/v1/oma/sessions/{id}/turns", Permission.READ)
def turns(call: Call) -> Json:
    heads.get(call.tx, call.path["id"])
    return {"data": points.turns(call.tx, call.path["id"])}


@router.post("/v1/oma/sessions/{id}/fork", Permission.WRITE)
async def fork(call: Call, body: Fork) -> msgspec.Raw:
    runtime, tenant, session_id = call.runtime, call.caller.tenant, call.path["id"]
    await history.save_at_rest(runtime, tenant, session_id, present=body.after_event_id is None)
    answer = await call.write(
        lambda: render(*history.fork(runtime, call.tx, session_id, body.after_event_id, body.title))
    )
    await history.settle(runtime, tenant, msgspec.json.decode(answer)["id"])
    return answer


@router.post("/v1/oma/sessions/{id}/rewind", Permission.WRITE)
async def rewind(call: Call, body: Rewind) -> msgspec.Raw:
    runtime, tenant, session_id = call.runtime, call.caller.tenant, call.path["id"]
    await history.before_rewind(runtime, tenant, session_id)
    answer = await call.write(
        lambda: render(*history.rewind(runtime, call.tx, session_id, body.after_event_id))
    )
    await history.settle(runtime, tenant, session_id)
    return answer


@router.post("/v1/oma/sessions/{id}/erase", Permission.WRITE)
async def erase(call: Call, body: Erase) -> msgspec.Raw:
    from hostler.runtime.erasing import Erasure

    report = await Erasure(call.runtime, call.caller.tenant, call.path["id"], body.secret).run()
    return await call.write(lambda: report)  # erasing again is harmless, and has the first answer
