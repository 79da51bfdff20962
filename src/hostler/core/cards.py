"""Model cards: how to reach a model."""

from typing import Any

from msgspec import Struct

from hostler.core.conversation import ModelErrorKind
from hostler.core.specs import Resource

ENDLESS_WINDOW = 10**9  # of a model that never needs compaction. Nobody is shown it as a size

TOUR_MODEL = "scripted-tour"  # the card that the console's tour leaves behind


class Prices(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars per million tokens. Cached tokens cost as much as `input` unless set."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


class Sampling(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Settings left at None are not sent."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None


class Endpoint(Struct, frozen=True, kw_only=True):
    """Everything that a call needs but the key. `base_url` is as the provider's SDK takes it."""

    provider: str
    model: str
    base_url: str | None = None
    context_window: int | None = None
    max_tokens: int | None = None
    idle_timeout: float = 600  # seconds without output; reasoning can be silent for minutes
    prices: Prices | None = None
    private_allowed: bool = False  # whether the instance's admin chose this address
    dialect: str | None = None  # for a provider that speaks more than one
    api_version: str | None = None  # Azure's dated API, in place of its /v1
    headers: dict[str, str] = {}  # the values are secrets: filled in for a call, never stored here
    sampling: Sampling = Sampling()
    extra_body: dict[str, Any] = {}  # merged into every request; null removes a field
    vision: bool = True  # when false, images and PDFs become text notes
    prompt_caching: bool = True
    # None leaves these three to the provider and the model's name.
    short_call_ids: bool | None = None
    return_reasoning: bool | None = None
    strict_roles: bool | None = None  # the template refuses a user's message after a tool's
    trust_done: bool = False  # [DONE] or message_stop ends a reply, even with no reason given
    parse_call_markup: bool = False  # run calls that the model printed at the end of its reasoning
    script: dict[str, Any] | None = None  # the replies of a `scripted` card


def converses(provider: str, model: str) -> bool:
    """A script, or a model that only embeds, is the default only if someone says so."""
    return provider != "scripted" and "embed" not in model.lower()


class ModelFacts(Struct, frozen=True, kw_only=True):
    """What is known about a model. None means unknown; for `max_tokens`, that none is sent."""

    context_window: int | None = None  # the one to budget against
    max_tokens: int | None = None
    prices: Prices | None = None
    requested_window: int | None = None
    received_window: int | None = None  # what a local server says that it has loaded


class Instance(Struct, frozen=True):
    """A model as a local server has it in memory."""

    id: str
    window: int | None


class ListedModel(Struct):
    """One of the models that a provider offers. Only LM Studio lists `instances`."""

    id: str
    name: str
    context_window: int | None = None
    instances: list[Instance] = []


class Probe(Struct, frozen=True):
    """The outcome of a connection test."""

    ok: bool
    seconds: float
    kind: ModelErrorKind | None = None
    message: str | None = None


class ModelCard(Resource):
    model_id: str
    endpoint: Endpoint
    sealed_key: bytes | None = None
    key_preview: str | None = None
    is_default: bool = False
    fallback: tuple[str, ...] = ()  # model ids, tried in order when this one fails
