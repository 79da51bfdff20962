"""A conversation driven by hand, as the harness would drive it."""

from typing import Any

import pytest

from hostler.core.cards import Endpoint, Prices
from hostler.core.content import Content, Text
from hostler.core.conversation import (
    AssistantEntry,
    Call,
    Conversation,
    ModelError,
    Reply,
    Result,
    ResultsEntry,
    ToolDefinition,
    UserEntry,
)
from hostler.core.specs import ModelChoice
from hostler.models.client import ModelClient
from tests.support.model import MockModel
from tests.support.model_script import Answer

KEY = "sk-test-0123456789abcdef"
DIALECTS: dict[str, dict[str, Any]] = {
    "anthropic": {"provider": "anthropic", "model": "claude-sonnet-5-6"},
    "chat": {"provider": "openai-compatible", "model": "plain"},
    "responses": {"provider": "openai", "model": "gpt-6.2-sol", "dialect": "responses"},
    "gemini": {"provider": "gemini", "model": "gemini-3-pro"},
    "bedrock": {"provider": "bedrock", "model": "us.anthropic.claude-sonnet-5-6-v1:0"},
}
every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
BASH = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
READ = {"type": "object", "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = [ToolDefinition("bash", "Run a command.", BASH), ToolDefinition("read", "", READ)]


def endpoint_for(mock: MockModel, dialect: str = "chat", /, **fields: Any) -> Endpoint:
    # With prices on the card, no process is started to look them up.
    usual = {"base_url": mock.url, "private_allowed": True, "prices": Prices(1, 2)}
    return Endpoint(**usual | DIALECTS[dialect] | fields)


class Talk:
    def __init__(
        self, client: ModelClient, mock: MockModel, dialect: str, /, *answers: Answer, **fields: Any
    ) -> None:
        self.client, self.mock = client, mock
        self.script = mock.play(*answers)
        self.key: str | None = KEY
        self.choice = ModelChoice("card")
        self.conversation = Conversation("Be brief.", TOOLS)
        self.deltas: list[tuple[int, str, str]] = []
        self.switch(dialect, **fields)
        self.say(Text(self.script.prompt))

    @property
    def request(self) -> dict[str, Any]:
        return self.script.requests[-1]

    def switch(self, dialect: str, /, **fields: Any) -> None:
        self.endpoint = endpoint_for(self.mock, dialect, **fields)

    def say(self, *content: Content) -> None:
        self.conversation.entries.append(UserEntry(list(content)))

    async def ask(self) -> Reply:
        self.deltas.clear()
        return await self.client.complete(
            self.endpoint, self.key, self.choice, self.conversation, self._on_delta
        )

    def _on_delta(self, index: int, kind: str, text: str) -> None:
        self.deltas.append((index, kind, text))

    async def step(self, *output: Content, is_error: bool = False) -> Reply:
        """Ask, keep the reply, and answer its calls, or else tell the model to go on."""
        reply = await self.ask()
        self.conversation.entries.append(AssistantEntry(reply.parts, reply.origin))
        results = [Result(call, list(output) or [Text("ran")], is_error) for call in calls(reply)]
        self.conversation.entries.append(
            ResultsEntry(results) if results else UserEntry([Text("Go on.")])
        )
        return reply

    async def failure(self) -> ModelError:
        with pytest.raises(ModelError) as caught:
            await self.ask()
        return caught.value


def calls(reply: Reply) -> list[Call]:
    return [part for part in reply.parts if isinstance(part, Call)]


def chunk(finish: str | None = None, **delta: Any) -> dict[str, Any]:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
