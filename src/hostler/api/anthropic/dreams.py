"""/v1/dreams"""

from typing import Literal

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.dreams import Dream, DreamStatus
from hostler.core.errors import Invalid
from hostler.runtime import dreams
from hostler.store import dreams as stored

router = Router()


class Store(Body, tag="memory_store"):
    memory_store_id: str


class Sessions(Body, tag="sessions"):
    session_ids: list[str]


class Model(Body):
    id: str
    speed: Literal["standard", "fast"] | None = None


class CreateNew(Body, tag="create_new"):
    pass


class UpdateExisting(Body, tag="update_existing"):
    memory_store_id: str


class NewDream(Body):
    inputs: list[Store | Sessions]
    model: str | Model
    instructions: str | None = None
    output_behavior: CreateNew | UpdateExisting | None = None


class DreamQuery(ListQuery, kw_only=True):
    statuses: list[DreamStatus] = []


@router.post("/v1/dreams", Permission.WRITE)
def create(call: Call, body: NewDream) -> Json:
    store, sessions = _inputs(body.inputs)
    model = Model(body.model) if isinstance(body.model, str) else body.model
    if model.speed == "fast":
        raise Invalid("A dream runs only at the `standard` speed.", param="model.speed")
    target = body.output_behavior
    if isinstance(target, UpdateExisting) and target.memory_store_id != store.memory_store_id:
        message = "A dream can update only the memory store in its `inputs`."
        raise Invalid(message, param="output_behavior.memory_store_id")
    dream = dreams.create(
        call.runtime,
        call.tx,
        store.memory_store_id,
        sessions.session_ids,
        model.id,
        body.instructions,
        in_place=isinstance(target, UpdateExisting),
    )
    return _render(dream)


@router.get("/v1/dreams", Permission.READ)
def list_all(call: Call, query: DreamQuery) -> Json:
    found, more = stored.page(call.tx, query.window(), query.statuses)
    return page(query, [_render(dreams.with_usage(call.tx, dream)) for dream in found], more)


@router.get("/v1/dreams/{id}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(dreams.get(call.runtime, call.tx, call.path["id"]))


@router.post("/v1/dreams/{id}/cancel", Permission.WRITE)
def cancel(call: Call) -> Json:
    return _render(dreams.cancel(call.runtime, call.tx, call.path["id"]))


@router.post("/v1/dreams/{id}/archive", Permission.WRITE)
def archive(call: Call) -> Json:
    return _render(dreams.archive(call.runtime, call.tx, call.path["id"]))


def _inputs(given: list[Store | Sessions]) -> tuple[Store, Sessions]:
    match given:
        case [Store() as store, Sessions() as sessions]:
            return store, sessions
        case [Sessions() as sessions, Store() as store]:
            return store, sessions
    raise Invalid("Give one `memory_store` input and one `sessions` input.", param="inputs")


def _render(dream: Dream) -> Json:
    return {
        "type": "dream",
        "id": dream.id,
        "status": dream.status,
        "inputs": [Store(dream.store_id), Sessions(dream.session_ids)],
        "outputs": [Store(dream.output_id)] if dream.output_id else [],
        "output_behavior": UpdateExisting(dream.store_id) if dream.in_place else CreateNew(),
        "model": Model(dream.model, "standard"),
        "instructions": dream.instructions,
        "session_id": dream.session_id,
        "error": dream.error,
        "usage": {
            "input_tokens": dream.usage.input,
            "output_tokens": dream.usage.output,
            "cache_read_input_tokens": dream.usage.cache_read,
            "cache_creation_input_tokens": dream.usage.cache_write,
        },
        "created_at": dream.created_at,
        "ended_at": dream.ended_at,
        "archived_at": dream.archived_at,
    }
