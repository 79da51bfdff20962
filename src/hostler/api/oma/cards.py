"""/v1/oma/model_cards. A key goes in and never comes out."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from hostler.api.call import Call
from hostler.api.decoding import decode_body
from hostler.api.pages import Json, ListQuery, page_of
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.cards import Endpoint, ModelCard
from hostler.core.errors import Invalid
from hostler.store.collections import model_cards

router = Router()
_ENDPOINT_FIELDS = [name for name in Endpoint.__struct_fields__ if name != "private_allowed"]


class CardFields(Struct):
    """The endpoint's fields stand beside these."""

    model_id: str | UnsetType = UNSET
    api_key: str | UnsetType | None = UNSET
    is_default: bool | None = None
    fallback: (
        Annotated[list[Annotated[str, Meta(pattern=r"^[^\x00]+$")]], Meta(max_length=8)]
        | UnsetType
        | None
    ) = UNSET


@router.post("/v1/oma/model_cards", Permission.WRITE)
async def create(call: Call, body: CardFields) -> msgspec.Raw:
    return await _save(call, body, None)


@router.get("/v1/oma/model_cards", Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    return page_of(call, model_cards, query, render)


@router.get("/v1/oma/model_cards/{id}", Permission.READ)
def retrieve(call: Call) -> Json:
    return render(model_cards.get(call.tx, call.path["id"]))


@router.post("/v1/oma/model_cards/{id}", Permission.WRITE)
async def update(call: Call, body: CardFields) -> msgspec.Raw:
    old = await call.read(lambda: model_cards.get(call.tx, call.path["id"]))
    return await _save(call, body, old)


@router.delete("/v1/oma/model_cards/{id}", Permission.WRITE)
def delete(call: Call) -> Json:
    call.runtime.cards.delete(call.tx, call.path["id"])
    return {"type": "model_card_deleted", "id": call.path["id"]}


async def draft(call: Call, body: CardFields, old: ModelCard | None) -> ModelCard:
    sent = decode_body(call.body, dict[str, Any])
    fields = {name: value for name, value in sent.items() if name not in body.__struct_fields__}
    if unknown := [name for name in fields if name not in _ENDPOINT_FIELDS]:
        raise Invalid(f"A model card has no field {unknown[0][:100]!r}.", param=unknown[0][:100])
    card = await call.runtime.cards.draft(call.caller, old, body.model_id, body.api_key, fields)
    if body.is_default is not None:
        card.is_default = body.is_default
    if body.fallback is not UNSET:
        card.fallback = tuple(body.fallback or ())
    return card


async def _save(call: Call, body: CardFields, old: ModelCard | None) -> msgspec.Raw:
    card = await draft(call, body, old)
    return await call.write(lambda: render(call.runtime.cards.save(call.tx, old, card)))


def render(card: ModelCard) -> Json:
    return {
        "type": "model_card",
        "id": card.id,
        "model_id": card.model_id,
        **{name: getattr(card.endpoint, name) for name in _ENDPOINT_FIELDS},
        "headers": dict.fromkeys(card.endpoint.headers, "(hidden)"),
        "is_default": card.is_default,
        "fallback": card.fallback,
        "has_api_key": card.sealed_key is not None,
        "api_key_preview": card.key_preview,
        "created_at": card.created_at,
        "updated_at": card.updated_at,
    }
