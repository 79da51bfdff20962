"""Which model a thread's next call goes to, and with what limits."""

from msgspec.structs import replace

from hostler.core.cards import Endpoint, ModelFacts
from hostler.core.conversation import ModelError
from hostler.core.records import Notice
from hostler.core.specs import ModelChoice
from hostler.runtime.cards import Cards, Connection
from hostler.runtime.thread import Thread


class ModelRoute:
    """A fallback stands for the rest of its turn. The next turn starts with the agent's model."""

    def __init__(self, thread: Thread, cards: Cards) -> None:
        self._thread = thread
        self._cards = cards
        self._keyed: tuple[str | None, Cards] | None = None  # a turn, and its keys
        self._fallen: list[ModelChoice] = []
        self._fallen_in: tuple[str | None, ModelChoice] | None = None
        self._warnings: set[str] = set()

    @property
    def choice(self) -> ModelChoice:
        own = self._thread.model
        if self._fallen and self._fallen_in != (self._thread.state.turn, own):
            self._fallen = []
        return self._fallen[-1] if self._fallen else own

    async def connect(self) -> tuple[Endpoint, str | None, ModelFacts]:
        """Raises ModelError."""
        choice, extensions = self.choice, self._thread.session.agent.spec.extensions
        endpoint, key, _ = await self._resolve(choice.id)
        facts = await self._cards.client.describe(endpoint, key, load=True)

        asked, most = extensions.model_settings.max_tokens, facts.max_tokens
        if facts.context_window:  # the prompt needs room too
            most = min(most or facts.context_window, max(facts.context_window // 2, 1))
        wanted = asked or facts.max_tokens
        sent = min(wanted, most) if wanted and most else wanted
        if sent != wanted and (asked or endpoint.max_tokens):
            self.warn(
                "max_tokens_clamped",
                f"max_tokens is {wanted:,}, but {choice.id} is asked for at most {sent:,}. "
                "If it can do more, raise max_tokens or context_window on its card.",
            )
        if sent != facts.max_tokens:
            endpoint, facts = replace(endpoint, max_tokens=sent), replace(facts, max_tokens=sent)
        return endpoint, key, facts

    async def _resolve(self, model_id: str) -> Connection:
        thread = self._thread
        if self._keyed is None or self._keyed[0] != thread.state.turn:
            self._keyed = thread.state.turn, self._cards.for_turn(thread)
        return await self._keyed[1].resolve(thread.journal.tenant, model_id)

    async def next_fallback(self) -> str | None:
        own = self._thread.model
        try:
            *_, chain = await self._resolve(own.id)
        except ModelError:
            return None
        tried = {own.id, self.choice.id, *(choice.id for choice in self._fallen)}
        return next((model_id for model_id in chain if model_id not in tried), None)

    def fall_back(self, model_id: str, error: ModelError) -> None:
        own = self._thread.model
        message = f"{self.choice.id} failed, so {model_id} takes over this turn. {error.message}"
        self._thread.append(Notice(code="fallback", message=message))
        self._fallen.append(replace(own, id=model_id))
        self._fallen_in = (self._thread.state.turn, own)

    def warn(self, code: str, message: str) -> None:
        """Once for each kind, not at every step."""
        if code not in self._warnings:
            self._warnings.add(code)
            self._thread.append(Notice(code=code, message=message))
