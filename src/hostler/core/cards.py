"""Model cards: how to reach a model."""

from msgspec import Struct

from hostler.core.specs import Resource


class Prices(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars per million tokens. Cached tokens cost as much as `input` unless set."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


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


class ModelCard(Resource):
    model_id: str
    endpoint: Endpoint
    sealed_key: bytes | None = None
    key_preview: str | None = None
