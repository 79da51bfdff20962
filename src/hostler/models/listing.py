"""The models that a provider offers."""

from collections.abc import Iterable
from typing import Any

from hostler.core.cards import ListedModel
from hostler.models.exchange import Exchange

_LISTS = ("data", "models", "inferenceProfileSummaries", "modelSummaries")
_IDS = ("id", "key", "inferenceProfileId", "modelId", "name")
_NAMES = ("display_name", "displayName", "inferenceProfileName", "modelName", "name")
_WINDOWS = (
    "max_input_tokens",  # Anthropic
    "inputTokenLimit",  # Gemini
    "context_length",  # OpenRouter
    "max_model_len",  # vLLM
    "max_context_length",  # LM Studio, Mistral
    "context_window",
)


def rows_in(answer: Any) -> list[dict[str, Any]]:
    """The objects that an answer lists, under whichever name its provider uses."""
    rows = first(answer, _LISTS, list) if isinstance(answer, dict) else answer
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def first(row: Any, names: tuple[str, ...], kind: type) -> Any:
    """The first of these fields that holds a usable `kind`."""
    values: Iterable[Any] = (row.get(name) for name in names) if isinstance(row, dict) else ()
    return next(
        (v for v in values if type(v) is kind and v and not (isinstance(v, int) and v < 0)), None
    )


def listed(row: dict[str, Any]) -> ListedModel | None:
    """None for a row that is not a model to talk to."""
    id = first(row, _IDS, str)
    methods = first(row, ("supportedGenerationMethods",), list) or ["generateContent"]
    if not id or "embed" in f"{id} {row.get('type')}" or "generateContent" not in methods:
        return None
    id = id.removeprefix("models/")
    return ListedModel(id, first(row, _NAMES, str) or id, first(row, _WINDOWS, int))


async def list_models(exchange: Exchange) -> list[ListedModel]:
    answers = [await exchange.look_up(url) for url in exchange.dialect.models_urls()]
    return [model for answer in answers for row in rows_in(answer) if (model := listed(row))]
