"""The process that `Catalogue` starts: a query on stdin, a `Listing` on stdout."""

import sys
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from hostler.core.cards import Prices
from hostler.models.catalogue import Listing, Tiers


def look_up(provider_id: str, base_url: str, model: str) -> Listing:
    # An unknown gateway is taken to charge what the model's maker does.
    for id, url in ((provider_id or None, base_url or None), (None, None)):
        with suppress(LookupError):
            return _listing(get_snapshot().find_provider_model(model, None, id, url)[1])
    return Listing()


def _listing(model: ModelInfo) -> Listing:
    # The answer is kept all day, so off-peak discounts are ignored: a budget errs on the safe side.
    hours = [datetime.now(UTC).replace(hour=hour) for hour in range(24)]
    peak = max(hours, key=lambda at: _rate(model.get_prices(at), "output_mtok", 0) or 0)
    fast = model.get_prices(peak, {"speed": "fast", "service_tier": "priority"})
    return Listing(model.context_window, _tiers(model.get_prices(peak)), _tiers(fast))


def _tiers(price: ModelPrice) -> Tiers:
    names = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
    tiered = [rate for name in names if isinstance(rate := getattr(price, name), TieredPrices)]
    tiers = []
    for start in sorted({0, *(tier.start for rate in tiered for tier in rate.tiers)}):
        input, output, read, write = (_rate(price, name, start) for name in names)
        if input is not None:
            tiers.append((start, Prices(input, output or 0, read, write)))
    return tiers


def _rate(price: ModelPrice, name: str, start: int) -> float | None:
    rate = getattr(price, name)
    if isinstance(rate, TieredPrices):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base)
    return None if rate is None else float(rate)


if __name__ == "__main__":
    query = msgspec.json.decode(sys.stdin.buffer.read())
    sys.stdout.buffer.write(msgspec.json.encode(look_up(*query)))
