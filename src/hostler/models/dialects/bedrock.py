"""Amazon Bedrock's Converse API, which serves all its models."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from hostler.core.content import Content, Document, Image, Text
from hostler.core.conversation import Call, Conversation, ModelError, Part, Result, Stop
from hostler.models.dialects import aws, claude, media
from hostler.models.dialects.base import (
    Alternating,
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

_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "refusal",
    "content_filtered": "refusal",
    "refusal": "refusal",
}
_CACHES = re.compile(r"claude-(?!3-(5-sonnet|[a-z]))|nova")
_CACHE_POINT = {"cachePoint": {"type": "default"}}


class _Tool(Struct, gc=False, rename="camel"):
    tool_use_id: str | None = None
    name: str | None = None
    input: str = ""


class _Reasoning(Struct, gc=False, rename="camel"):
    text: str = ""
    signature: str = ""
    redacted_content: str = ""


class _Piece(Struct, gc=False, rename="camel"):
    text: str | None = None
    tool_use: _Tool | None = None
    reasoning_content: _Reasoning | None = None


class _Block(Struct, gc=False, rename="camel"):
    content_block_index: int = 0
    start: _Piece | None = None
    delta: _Piece | None = None


class _Event(Struct, gc=False, rename="camel"):
    content_block_start: _Block | None = None
    content_block_delta: _Block | None = None
    message_stop: Json | None = None
    metadata: Json | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Event, strict=False).decode


class _Reader(Reader):
    framing = aws.EventStreamParser

    def __init__(self) -> None:
        super().__init__()
        self._spans: dict[int, Span] = {}

    def read(self, events: list[bytes]) -> None:
        for data, event in decoded(_decode, events):
            if block := event.content_block_delta or event.content_block_start:
                self._piece(block.content_block_index, block.delta or block.start or _Piece())
            elif event.message_stop is not None:
                reason = event.message_stop.get("stopReason", "")
                if reason.startswith("malformed"):
                    raise ModelError("server", f"The provider gave up on the reply ({reason}).")
                self.stop = _STOPS.get(reason, "end")
            elif event.metadata is not None:
                usage = event.metadata.get("usage") or {}
                read = usage.get("cacheReadInputTokens", 0)
                write = usage.get("cacheWriteInputTokens", 0)
                prompt = usage.get("inputTokens", 0) + read + write
                self.usage = usage_within(prompt, usage.get("outputTokens"), read, write)
                self.done = self.stop is not None
            elif event.error:
                raise failure(None, data)

    def _piece(self, index: int, piece: _Piece) -> None:
        draft, span = self.draft, self._spans.get(index)
        if piece.text:
            draft.say(piece.text)
        elif tool := piece.tool_use:
            span = self._spans[index] = span or draft.call(tool.tool_use_id, tool.name)
            draft.add(span, tool.input)
        elif reasoning := piece.reasoning_content:
            span = self._spans[index] = span or draft.open("thinking")
            draft.add(span, reasoning.text)
            draft.extend(span, "signature", reasoning.signature)
            draft.extend(span, "redacted", reasoning.redacted_content)


class Converse(Alternating):
    reader = _Reader
    blocks_field = b"content"

    def url(self) -> str:
        return f"{self.base_url}/model/{quote(self.endpoint.model, safe='')}/converse-stream"

    def models_urls(self) -> list[str]:
        control = re.sub(
            r"//bedrock-runtime(?=[\w.-]+\.amazonaws\.com$)", "//bedrock", self.base_url
        )
        return [
            f"{control}/inference-profiles?maxResults=1000",
            f"{control}/foundation-models?byInferenceType=ON_DEMAND&byOutputModality=TEXT",
        ]

    def default_limit(self) -> int | None:
        # Left alone, Claude gets a few thousand tokens here.
        return claude.output_limit(self.endpoint) if claude.is_claude(self.endpoint.model) else None

    def headers(self, key: str | None) -> dict[str, str]:
        return {} if key and ":" in key else super().headers(key)

    def signed(self, key: str | None, method: str, url: str, body: list[bytes]) -> dict[str, str]:
        if not key or ":" not in key:
            return {}
        region = re.search(r"\.([a-z]{2}(?:-[a-z]+)+-\d+)\.", self.base_url)
        now = datetime.now(UTC)
        return aws.sign(key, region[1] if region else "us-east-1", method, url, b"".join(body), now)

    @property
    def caches_for_an_hour(self) -> bool:
        return claude.is_recent(self.endpoint.model) and bool(self.choice.tuning.cache_ttl)

    def settings(self, conversation: Conversation) -> Json:
        endpoint, system = self.endpoint, conversation.system
        self._documents = 0
        cache = [_CACHE_POINT] if endpoint.prompt_caching and _CACHES.search(endpoint.model) else []
        if cache and self.caches_for_an_hour and self.wish("cache_ttl", True):
            cache = [{"cachePoint": {"type": "default", "ttl": "1h"}}]
        self.closing = b",%b]}]}" % dump(cache[0]) if cache else Alternating.closing
        specs = [
            {
                "name": tool.name,
                "description": tool.description or tool.name,
                "inputSchema": {"json": object_schema(tool.schema)},
            }
            for tool in conversation.tools
        ]
        effort = claude.reasoning_fields(self) if claude.is_claude(endpoint.model) else {}
        output = None
        if schema := claude.answer_schema(self, conversation.schema):
            structure = {"jsonSchema": {"name": "answer", "schema": dump(schema).decode()}}
            output = {"textFormat": {"type": "json_schema", "structure": structure}}
        tuning = self.choice.tuning
        tier = self.wish("tier", "priority" if tuning.is_fast else tuning.tier)
        config: Json = {"maxTokens": self.max_tokens}
        if "thinking" not in effort:  # sampling settings are refused together with it
            config |= {
                "temperature": endpoint.sampling.temperature,
                "topP": endpoint.sampling.top_p,
            }
        return {
            "inferenceConfig": present(config),
            "additionalModelRequestFields": effort or None,
            "outputConfig": output,
            "serviceTier": tier and {"type": tier},
            "toolConfig": {"tools": [{"toolSpec": spec} for spec in specs]} if specs else None,
            "system": [{"text": system}, *cache] if system.strip() else None,
        }

    def user(self, content: list[Content]) -> bytes:
        return self.blocks(b"user", self._content(content))

    def assistant(self, parts: list[Part]) -> bytes:
        blocks: list[Json] = []
        for part in parts:
            if isinstance(part, Text):
                blocks.append({"text": part.text})
            elif isinstance(part, Call) and self.schemas:
                call = {"toolUseId": self.call_id(part), "name": call_name(part)}
                blocks.append({"toolUse": {**call, "input": part.input}})
            elif isinstance(part, Call):  # tool blocks are refused in a request without tools
                blocks.append({"text": f"[Called {part.name}: {dump(part.input).decode()}]"})
            elif part.state and "redacted" in part.state:
                blocks.append({"reasoningContent": {"redactedContent": part.state["redacted"]}})
            elif part.state:
                said = {"text": part.text, "signature": part.state["signature"]}
                blocks.append({"reasoningContent": {"reasoningText": said}})
        while "reasoningContent" in blocks[-1]:
            blocks.pop()
        return self.blocks(b"assistant", blocks)

    def results(self, results: list[Result]) -> bytes:
        blocks: list[Json] = []
        attached: list[Content] = []
        for result in results:
            # Only some models take a result's `status`, or an image inside it.
            text, attachments = media.split(result, self._takes)
            if self.schemas:
                id = self.call_id(result.call)
                blocks.append({"toolResult": {"toolUseId": id, "content": [{"text": text}]}})
            else:
                blocks.append({"text": f"[Result of {result.call.name}]\n{text}"})
            attached += attachments
        return self.blocks(b"user", blocks + self._content(attached))

    def _takes(self, block: Content) -> bool:
        inline = media.is_picture(block, by_url=False) or media.is_pdf(block, by_url=False)
        return self.endpoint.vision and inline

    def _content(self, content: list[Content]) -> list[Json]:
        blocks: list[Json] = []
        for block in content:
            if isinstance(block, Image) and self._takes(block):
                format = (block.media_type or "").removeprefix("image/")
                blocks.append({"image": {"format": format, "source": {"bytes": block.data}}})
            elif isinstance(block, Document) and self._takes(block):
                # A document needs a text beside it, and a plain name that no other has.
                self._documents += 1
                name = f"Document {self._documents}"
                document = {"format": "pdf", "name": name, "source": {"bytes": block.data}}
                blocks += [
                    {"text": f"[{name}: {block.title or 'untitled'}]"},
                    {"document": document},
                ]
            else:
                blocks.append({"text": media.as_text(block)})
        return blocks
