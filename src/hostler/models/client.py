"""The one way to call a model. Importing it is cheap: the rest loads in `prepare`."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from hostler.core.cards import Endpoint, ModelFacts
from hostler.core.conversation import Conversation, ModelError, OnDelta, Reply
from hostler.core.errors import Invalid
from hostler.core.specs import ModelChoice
from hostler.core.usage import Usage
from hostler.models.catalogue import Catalogue, Listing, cost_of

if TYPE_CHECKING:
    from hostler.models.exchange import Exchange
    from hostler.models.transport import Transport

_HEAVY = ("exchange", "dialects.anthropic", "dialects.chat")


class ModelClient:
    """Methods raise ModelError and nothing else, and can be cancelled at any point."""

    def __init__(self, allow_private_hosts: Sequence[str] = ()) -> None:
        self._grants = tuple(allow_private_hosts)
        self._transport: Transport | None = None
        self._catalogue = Catalogue()
        self._exchanges: WeakKeyDictionary[Conversation, Exchange] = WeakKeyDictionary()

    async def prepare(self) -> None:
        """Load aiohttp off the event loop. Optional: the first call does it otherwise."""
        await self._prepared()

    async def _prepared(self) -> "Transport":
        if self._transport is None:
            await asyncio.to_thread(lambda: [import_module(f"hostler.models.{m}") for m in _HEAVY])
            from hostler.models.transport import Transport

            self._transport = self._transport or Transport()
        return self._transport

    async def close(self) -> None:
        await self._catalogue.close()
        if self._transport:
            await self._transport.close()

    async def complete(
        self,
        endpoint: Endpoint,
        key: str | None,
        choice: ModelChoice,
        conversation: Conversation,
        on_delta: OnDelta,
    ) -> Reply:
        """One streamed attempt. Retries and fallback are the caller's."""
        exchange = self._exchanges.get(conversation)
        if exchange is None or exchange.made_for != (endpoint, key, choice):
            exchange = self._exchanges[conversation] = await self._exchange(endpoint, key, choice)
        listing = None if endpoint.prices else self._listing(exchange)
        try:
            reply = await exchange.stream(conversation, on_delta)
        except ModelError as error:
            if error.usage.prompt or error.usage.output:
                error.usage = await _priced(error.usage, exchange, listing)
            raise
        reply.usage = await _priced(reply.usage, exchange, listing)
        return reply

    async def describe(self, endpoint: Endpoint, key: str | None = None) -> ModelFacts:
        exchange = await self._exchange(endpoint, key)
        listing = Listing()
        if not (endpoint.context_window and endpoint.prices) and (task := self._listing(exchange)):
            listing = await asyncio.shield(task)
        return ModelFacts(
            context_window=endpoint.context_window or listing.context_window,
            max_tokens=exchange.dialect.max_tokens,
            prices=endpoint.prices or listing.prices(),
            requested_window=endpoint.context_window,
        )

    async def _exchange(
        self, endpoint: Endpoint, key: str | None, choice: ModelChoice | None = None
    ) -> "Exchange":
        transport = await self._prepared()
        from hostler.models.exchange import Exchange

        try:
            return Exchange(transport, self._grants, endpoint, key, choice)
        except Invalid as error:
            kind = error.param == "api_key"
            raise ModelError("authentication" if kind else "rejected", error.message) from None

    def _listing(self, exchange: "Exchange") -> asyncio.Task[Listing] | None:
        dialect = exchange.dialect
        if dialect.provider.local:  # it costs nothing, whatever a hosted namesake does
            return None
        model = exchange.endpoint.model
        return self._catalogue.find(dialect.provider.catalogue, dialect.base_url, model)


async def _priced(
    usage: Usage, exchange: "Exchange", listing: asyncio.Task[Listing] | None
) -> Usage:
    """The card's prices come first, then the cost that the provider states, then the catalogue."""
    prices = exchange.endpoint.prices
    if listing and usage.cost is None:
        found = listing.result() if listing.done() else await asyncio.shield(listing)
        prices = found.prices(usage.prompt, exchange.dialect.choice.speed == "fast")
    return replace(usage, cost=cost_of(usage, prices)) if prices else usage
