"""LM Studio's own API, which can load a model with the window that we want."""

from contextlib import suppress
from typing import Any

from hostler.core.cards import Instance, ListedModel
from hostler.core.conversation import ModelError
from hostler.models.exchange import Exchange
from hostler.models.listing import first, listed, rows_in
from hostler.models.providers import LMSTUDIO_WINDOW

LOAD_SECONDS = 600
_SMALLEST_WINDOW = 8192


async def list_models(exchange: Exchange) -> list[ListedModel]:
    return (await _survey(exchange))[0]


async def _survey(exchange: Exchange) -> tuple[list[ListedModel], bool]:
    """The models, and whether this release can load them."""
    try:
        # Releases before 0.4 answer an unknown path with 200 and an error, or with 404.
        answer = await exchange.look_up(f"{exchange.root}/api/v1/models")
    except ModelError as error:
        if error.kind != "not_found":
            raise
        answer = None
    can_load = isinstance(answer, dict) and "models" in answer
    if not can_load:
        answer = await exchange.look_up(f"{exchange.root}/api/v0/models")
    models = []
    for row in rows_in(answer):
        if model := listed(row):
            model.instances = _instances(row)
            models.append(model)
    return models, can_load


def _instances(row: dict[str, Any]) -> list[Instance]:
    if row.get("state") == "loaded":
        return [Instance(str(row.get("id")), first(row, ("loaded_context_length",), int))]
    return [
        Instance(str(each.get("id")), first(each.get("config"), ("context_length",), int))
        for each in rows_in(row.get("loaded_instances"))
    ]


async def find_instance(exchange: Exchange, load: bool, known: Instance | None) -> Instance | None:
    """The instance to talk to. With `load`, one is loaded unless one with enough room is there.

    `known` is the last one that we settled for. Instances that we did not load are never unloaded.
    """
    name = exchange.endpoint.model
    models, can_load = await _survey(exchange)
    for model in models:
        for instance in model.instances:
            if instance == known or instance.id == name != model.id:
                return instance
    found = next((model for model in models if model.id == name), None)
    if found is None:
        return None  # the call itself will say what is wrong
    wanted = exchange.endpoint.context_window or LMSTUDIO_WINDOW
    wanted = min(wanted, found.context_window or wanted)
    best = max(found.instances, key=lambda instance: instance.window or 0, default=None)
    room = (best.window or 0) if best else 0
    if not (load and can_load) or room >= wanted:
        return best
    while wanted > room:
        try:
            loaded = await _load(exchange, wanted)
        except ModelError as error:
            # Most likely memory is short, so ask for less.
            hopeless = not best and wanted <= _SMALLEST_WINDOW
            if hopeless or error.kind in ("connection", "authentication"):
                raise
            wanted = 0 if wanted <= _SMALLEST_WINDOW else max(wanted // 2, _SMALLEST_WINDOW)
            continue
        if not best or loaded.id == best.id or (loaded.window or wanted) > room:
            return loaded
        with suppress(ModelError):  # it was given no more room than the one already there
            await unload(exchange, loaded.id)
        break
    return best


async def _load(exchange: Exchange, window: int) -> Instance:
    name = exchange.endpoint.model
    request = {"model": name, "context_length": window, "echo_load_config": True}
    url = f"{exchange.root}/api/v1/models/load"
    answer = await exchange.look_up(url, request, seconds=LOAD_SECONDS)
    received = first(first(answer, ("load_config",), dict), ("context_length",), int)
    return Instance(first(answer, ("instance_id",), str) or name, received)


async def unload(exchange: Exchange, instance_id: str) -> None:
    url = f"{exchange.root}/api/v1/models/unload"
    await exchange.look_up(url, {"instance_id": instance_id}, seconds=60)


async def unload_model(exchange: Exchange) -> list[str]:
    """Unload the instance that the endpoint names, or every instance of its model."""
    name = exchange.endpoint.model
    models, can_load = await _survey(exchange)
    if not can_load:
        raise ModelError("rejected", "This LM Studio cannot unload over HTTP. Update it to 0.4.")
    ids = [each.id for model in models for each in model.instances if name in (model.id, each.id)]
    for id in ids:
        await unload(exchange, id)
    return ids
