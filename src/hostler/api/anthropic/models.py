"""/v1/models: the model cards, and the models that keys in the server's environment reach."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from hostler.api.call import Call
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.cards import ModelCard
from hostler.core.errors import Invalid, NotFound
from hostler.runtime.cards import no_such_model
from hostler.store import lookups

router = Router()
_UNKNOWN_DATE = datetime.fromtimestamp(0, UTC)


class ModelQuery(Struct):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20
    after_id: str | None = None
    before_id: str | None = None
    lifecycle: list[Literal["active", "deprecated", "retired"]] = []


@router.get("/v1/models", Permission.READ)
def list_all(call: Call, query: ModelQuery) -> Json:
    wanted = not query.lifecycle or "active" in query.lifecycle
    models = call.runtime.cards.available(call.tx) if wanted else {}
    names = list(models)
    if (cursor := query.before_id or query.after_id) is not None:
        if cursor not in models:
            raise Invalid(f"The list has no model {cursor[:100]!r} to page from.")
        at = names.index(cursor)
        names = names[:at] if query.before_id else names[at + 1 :]
    page = names[-query.limit :] if query.before_id else names[: query.limit]
    return {
        "data": [_render(name, models[name]) for name in page],
        "has_more": len(names) > len(page),
        "first_id": page[0] if page else None,
        "last_id": page[-1] if page else None,
    }


@router.get("/v1/models/{id:path}", Permission.READ)
def retrieve(call: Call) -> Json:
    name = call.path["id"]
    card = lookups.card_for_model(call.tx, name)
    if card is None and call.runtime.cards.connection(call.tx, name) is None:
        raise NotFound(no_such_model(name))
    return _render(name, card)


def _render(name: str, card: ModelCard | None) -> Json:
    return {
        "type": "model",
        "id": name,
        "display_name": name,
        "lifecycle": "active",
        "created_at": card.created_at if card else _UNKNOWN_DATE,
        "max_input_tokens": card and card.endpoint.context_window,
        "max_tokens": card and card.endpoint.max_tokens,
        "capabilities": None,
    }
