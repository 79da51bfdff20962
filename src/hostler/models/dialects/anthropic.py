"""Anthropic's Messages API."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from hostler.core.content import Content, Document, Image, SearchResult, Text
from hostler.core.conversation import Call, Conversation, Part, Result, Stop
from hostler.models.dialects import claude, media
from hostler.models.dialects.base import (
    Dialect,
    Json,
    Reader,
    call_name,
    decoded,
    dump,
    object_schema,
    present,
    usage_within,
)
from hostler.models.draft import Span
from hostler.models.failures import failure

_CACHE = {"type": "ephemeral"}
_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class _Delta(Struct, gc=False):
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    signature: str | None = None
    stop_reason: str | None = None


class _Block(Struct, gc=False):
    type: str = ""
    id: str | int | None = None
    name: str | None = None
    input: Any = None
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None


class _Details(Struct, gc=False):
    thinking_tokens: int | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens_details: _Details | None = None


class _Event(Struct, gc=False):
    type: str = ""
    index: int = 0
    delta: _Delta | None = None
    content_block: _Block | None = None
    message: "_Event | str | None" = None
    usage: _Usage | None = None
    error: Any = None
    # A whole message, from a gateway that does not stream.
    content: list[_Block] | None = None
    stop_reason: str | None = None


_decode = msgspec.json.Decoder(_Event, strict=False).decode


class _Reader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[int, Span] = {}

    def read(self, events: list[bytes]) -> None:
        draft = self.draft
        for data, event in decoded(_decode, events):
            if delta := event.delta:
                if delta.text:
                    draft.say(delta.text)
                elif delta.partial_json:
                    if call := self._calls.get(event.index):
                        draft.add(call, delta.partial_json)
                elif delta.thinking:
                    draft.think(delta.thinking)
                elif delta.signature:
                    draft.extend(draft.think(""), "signature", delta.signature)
                elif delta.stop_reason:
                    self.stop = _STOPS.get(delta.stop_reason, "end")
            elif event.content_block:
                self._start(event.index, event.content_block)
            elif event.type == "message_stop":
                self.done, self.bare_done = True, self.stop is None and bool(draft.spans)
                return
            elif isinstance(event.message, _Event):
                event = event.message
            elif event.error or event.type == "error":
                raise failure(None, data)
            elif event.stop_reason:
                for index, block in enumerate(event.content or ()):
                    self._start(index, block)
                self.stop = _STOPS.get(event.stop_reason, "end")
            if event.usage:
                self._count(event.usage)

    def _start(self, index: int, block: _Block) -> None:
        draft = self.draft
        self._calls.pop(index, None)
        if block.type == "tool_use":
            call = self._calls[index] = draft.call(str(block.id or ""), block.name)
            if block.input:
                draft.add(call, dump(block.input).decode())
        elif block.type == "thinking":
            draft.add(thought := draft.open("thinking"), block.thinking or "")
            draft.extend(thought, "signature", block.signature or "")
        elif block.type == "redacted_thinking" and block.data:
            draft.extend(draft.open("thinking"), "redacted", block.data)
        elif block.text:
            draft.say(block.text)

    def _count(self, new: _Usage) -> None:
        """Counts are running totals, and a later event repeats only some of them."""
        old, details = self.usage, new.output_tokens_details
        read = new.cache_read_input_tokens or old.cache_read
        write = new.cache_creation_input_tokens or old.cache_write
        prompt = (new.input_tokens or old.input) + read + write
        reasoning = details.thinking_tokens if details else old.reasoning
        self.usage = usage_within(prompt, new.output_tokens or old.output, read, write, reasoning)


class Messages(Dialect):
    reader = _Reader
    call_ids = re.compile(r"[A-Za-z0-9_-]{1,64}")

    def url(self) -> str:
        return f"{self.base_url.removesuffix('/v1')}/v1/messages"

    def models_urls(self) -> list[str]:
        return [f"{self.base_url.removesuffix('/v1')}/v1/models?limit=1000"]

    def default_limit(self) -> int:
        return claude.output_limit(self.endpoint)

    def headers(self, key: str | None) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"}
        if key:
            headers[self.provider.key_header or "x-api-key"] = key
        if self.choice.speed == "fast":
            headers["anthropic-beta"] = "fast-mode-2026-02-01"
        return headers

    @property
    def caches_for_an_hour(self) -> bool:
        return self.provider.name == "anthropic" and bool(self.choice.tuning.cache_ttl)

    def settings(self, conversation: Conversation) -> Json:
        endpoint, choice = self.endpoint, self.choice
        official = self.provider.name == "anthropic"
        cache = _CACHE if endpoint.prompt_caching else None
        if cache and self.caches_for_an_hour and self.wish("cache_ttl", True):
            cache = cache | {"ttl": "1h"}
        # The marker on the system prompt lets sessions of one agent share its cache. The one at
        # the top level follows the end of the history without changing a byte of it.
        system = present({"type": "text", "text": conversation.system, "cache_control": cache})
        tools = [
            {"name": t.name, "description": t.description, "input_schema": object_schema(t.schema)}
            for t in conversation.tools
        ]
        effort = claude.reasoning_fields(self)
        if official and (schema := claude.answer_schema(self, conversation.schema)):
            effort.setdefault("output_config", {})["format"] = {
                "type": "json_schema",
                "schema": schema,
            }
        standard = official and choice.tuning.tier in ("default", "flex")
        return {
            "model": endpoint.model,
            "max_tokens": self.max_tokens,
            "stream": True,
            "cache_control": cache,
            "speed": "fast" if choice.speed == "fast" else None,
            "inference_geo": choice.inference_geo,
            "service_tier": self.wish("tier", "standard_only" if standard else None),
            **effort,
            # Sampling settings are refused together with thinking.
            **({} if "thinking" in effort else msgspec.to_builtins(endpoint.sampling)),
            "tools": tools or None,
            "system": [system] if conversation.system.strip() else None,
        }

    def user(self, content: list[Content]) -> bytes:
        return self.items({"role": "user", "content": [self._block(block) for block in content]})

    def assistant(self, parts: list[Part]) -> bytes:
        blocks: list[Json] = []
        for part in parts:
            if isinstance(part, Call):
                id, name = self.call_id(part), call_name(part)
                blocks.append({"type": "tool_use", "id": id, "name": name, "input": part.input})
            elif isinstance(part, Text):
                blocks.append({"type": "text", "text": part.text})
            elif part.state and "redacted" in part.state:
                blocks.append({"type": "redacted_thinking", "data": part.state["redacted"]})
            elif part.state and (signature := part.state.get("signature")):
                blocks.append({"type": "thinking", "thinking": part.text, "signature": signature})
        while blocks[-1]["type"].endswith("thinking"):  # a message may not end in thinking
            blocks.pop()
        return self.items({"role": "assistant", "content": blocks})

    def results(self, results: list[Result]) -> bytes:
        return self.items({"role": "user", "content": [self._result(each) for each in results]})

    def _result(self, result: Result) -> Json:
        content = result.content
        text = len(content) == 1 and type(only := content[0]) is Text and only.text
        # An error holds only text, and search results cannot be mixed with anything else.
        if not text and (result.is_error or not all(map(_is_passages, content))):
            content = [
                Text(media.as_text(block))
                if result.is_error or isinstance(block, SearchResult)
                else block
                for block in content
            ]
        encoded = {
            "type": "tool_result",
            "tool_use_id": self.call_id(result.call),
            "content": text or [self._block(block) for block in content],
        }
        return {**encoded, "is_error": True} if result.is_error else encoded

    def _block(self, block: Content) -> Json:
        vision = self.endpoint.vision
        if isinstance(block, Text):
            return {"type": "text", "text": block.text}
        if isinstance(block, Image) and vision and media.is_picture(block):
            return {"type": "image", "source": _source(block)}
        # Of the servers that speak this dialect, only Anthropic's is known to take these two.
        if self.provider.name == "anthropic":
            if isinstance(block, Document) and (block.text or (vision and media.is_pdf(block))):
                about = {"title": block.title or None, "context": block.context or None}
                return {"type": "document", "source": _source(block), **present(about)}
            # Citations stay off: they must be on for all results or none, and we keep no citations.
            if isinstance(block, SearchResult) and _is_passages(block):
                return {
                    "type": "search_result",
                    "source": block.source,
                    "title": block.title,
                    "content": [{"type": "text", "text": t} for t in block.passages if t.strip()],
                }
        return {"type": "text", "text": media.as_text(block)}


def _is_passages(block: Content) -> bool:
    return isinstance(block, SearchResult) and any(text.strip() for text in block.passages)


def _source(block: Image | Document) -> Json:
    if isinstance(block, Document) and block.text:
        return {"type": "text", "media_type": "text/plain", "data": block.text}
    if block.data:
        return {"type": "base64", "media_type": block.media_type or media.PDF, "data": block.data}
    return {"type": "url", "url": block.url}
