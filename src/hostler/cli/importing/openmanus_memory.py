"""What the [agentmemory] table of an OpenManus config means in Hostler."""

import msgspec
from msgspec import Struct

from hostler.cli.importing.openmanus_llm import Card, card_from
from hostler.cli.text import Json
from hostler.core.errors import Invalid
from hostler.core.recall import NO_MODEL, RecallSettings

SECTION = "agentmemory"
_RENAMED = {"project": "store", "auto_remember_completion": "save_on_completion"}
_SAME = ("top_k", "vector_weight", "keyword_weight")
_EMBEDDING = ("embedding_provider", "embedding_model", "embedding_base_url", "embedding_api_key")


class _Table(Struct):
    enabled: bool = False
    hybrid_search: bool = True
    vector_backend: str = "faiss"
    embedding_provider: str = ""
    embedding_model: str = ""
    embedding_base_url: str = ""
    embedding_api_key: str = ""


def recall_from(
    values: Json, model_id: str, cards: dict[str, Card], left: dict[str, str]
) -> Json | None:
    """An agent's `_oma.recall`. It takes its keys out of `values`, and may add a card."""
    known = (*_Table.__struct_fields__, *_RENAMED, *_SAME)
    given = {key: values.pop(f"{SECTION}.{key}") for key in known if f"{SECTION}.{key}" in values}

    def leave(keys: tuple[str, ...], reason: str) -> None:
        left.update({f"{SECTION}.{key}": reason for key in keys if key in given})

    try:
        table = msgspec.convert(given, _Table, strict=False)
        chosen = {_RENAMED.get(key, key): given[key] for key in (*_RENAMED, *_SAME) if key in given}
        chosen = {"at_start": True, "save_on_completion": True} | chosen
        recall: Json = msgspec.to_builtins(msgspec.convert(chosen, RecallSettings, strict=False))
    except msgspec.ValidationError as error:
        leave(known, f"recall is left off: {error}".replace("`$.", "`"))
        return None
    if not table.enabled:
        leave(known[1:], "[agentmemory] is not enabled")
        return None
    off = {table.vector_backend.lower(), table.embedding_provider.lower()} & {"none", "disabled"}
    if off or not table.hybrid_search:
        leave(_EMBEDDING, "hybrid search is off")
        return recall | {"embedding_model": NO_MODEL}
    if not table.embedding_model:
        leave(_EMBEDDING, "no embedding_model is named")
        return recall
    try:
        cards[model_id] = card = card_from(
            {
                "model": table.embedding_model,
                "base_url": table.embedding_base_url,
                "api_key": table.embedding_api_key,
                "api_type": table.embedding_provider,
            }
        )
    except Invalid as error:
        leave(_EMBEDDING, f"no embedding model was made. {error.message}")
        return recall
    if reason := card.left.get("api_key"):
        leave(("embedding_api_key",), reason)
    return recall | {"embedding_model": model_id}
