"""Google's Gemini API."""

import re
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from hostler.core.content import Content, Document, Image, Text
from hostler.core.conversation import Call, Conversation, ModelError, Part, Result, Stop
from hostler.models.dialects import media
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
from hostler.models.failures import failure

# Google's documented stand-in for the signature of a call that another model made.
UNSIGNED = "skip_thought_signature_validator"

_STOPS: dict[str, Stop] = {"STOP": "end", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_BROKEN = re.compile(r"MALFORMED|TOOL_CALL|^OTHER|UNSPECIFIED")  # any other reason is a refusal
_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192}


class _Call(Struct, gc=False):
    id: str | None = None
    name: str | None = None
    args: Any = None


class _Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: _Call | None = None


class _Content(Struct, gc=False):
    parts: list[_Part] | None = None


class _Candidate(Struct, gc=False, rename="camel"):
    content: _Content | None = None
    finish_reason: str | None = None


class _Usage(Struct, gc=False, rename="camel"):
    prompt_token_count: int = 0
    cached_content_token_count: int = 0
    candidates_token_count: int = 0
    thoughts_token_count: int = 0


class _Chunk(Struct, gc=False, rename="camel"):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Usage | None = None
    prompt_feedback: Json | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Chunk, strict=False).decode


class _Reader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._signature: str | None = None

    def read(self, events: list[bytes]) -> None:
        for data, chunk in decoded(_decode, events):
            if chunk.error:
                raise failure(None, data)
            if usage := chunk.usage_metadata:
                self.usage = usage_within(
                    usage.prompt_token_count,
                    usage.candidates_token_count + usage.thoughts_token_count,
                    usage.cached_content_token_count,
                    reasoning=usage.thoughts_token_count,
                )
            if chunk.prompt_feedback and chunk.prompt_feedback.get("blockReason"):
                self.stop = "refusal"
            for candidate in (chunk.candidates or ())[:1]:
                for part in (candidate.content and candidate.content.parts) or ():
                    self._part(part)
                if candidate.finish_reason:
                    self._finish(candidate.finish_reason)

    def _part(self, part: _Part) -> None:
        draft, signature = self.draft, part.thought_signature
        if function := part.function_call:
            call = draft.call(function.id, function.name)
            draft.add(call, dump(function.args).decode())
            if signature:
                draft.keep(call, {"signature": signature}, len(signature))
            return
        if part.text:
            draft.think(part.text) if part.thought else draft.say(part.text)
        self._signature = signature or self._signature

    def _finish(self, reason: str) -> None:
        if reason == "MISSING_THOUGHT_SIGNATURE":
            raise ModelError("bad_signature", "The provider is missing a thought signature.")
        if _BROKEN.search(reason):
            raise ModelError("server", f"The provider gave up on the reply ({reason}).")
        self.stop = _STOPS.get(reason, "refusal")
        # A text has no room for its signature, so a thought carries it.
        if signature := self._signature:
            thoughts = (span for span in self.draft.spans if span.kind == "thinking")
            thought = next(thoughts, None) or self.draft.open("thinking")
            self.draft.keep(thought, {"signature": signature}, len(signature))


class Gemini(Alternating):
    reader = _Reader
    history_field = "contents"
    blocks_field = b"parts"

    def _root(self) -> str:
        versioned = re.search(r"/v\d\w*$", self.base_url)
        return self.base_url if versioned else f"{self.base_url}/v1beta"

    def url(self) -> str:
        model = quote(self.endpoint.model.removeprefix("models/"), safe="")
        return f"{self._root()}/models/{model}:streamGenerateContent?alt=sse"

    def models_urls(self) -> list[str]:
        return [f"{self._root()}/models?pageSize=1000"]

    def headers(self, key: str | None) -> dict[str, str]:
        return {self.provider.key_header or "x-goog-api-key": key} if key else {}

    def settings(self, conversation: Conversation) -> Json:
        sampling, system = self.endpoint.sampling, conversation.system
        functions = [
            {
                "name": tool.name,
                "description": tool.description,
                "parametersJsonSchema": object_schema(tool.schema),
            }
            for tool in conversation.tools
        ]
        config: Json = {
            "maxOutputTokens": self.max_tokens,
            "temperature": sampling.temperature,
            "topP": sampling.top_p,
            "topK": sampling.top_k,
            "thinkingConfig": self._thinking(),
        }
        schema = self.wish(
            "schema", conversation.schema if self._takes_schema(conversation) else None
        )
        if schema:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": schema}
        tuning = self.choice.tuning
        tier = "priority" if tuning.is_fast else tuning.tier
        return {
            "generationConfig": present(config),
            "serviceTier": self.wish("tier", "standard" if tier == "default" else tier),
            "tools": [{"functionDeclarations": functions}] if functions else None,
            "systemInstruction": {"parts": [{"text": system}]} if system.strip() else None,
        }

    def _takes_schema(self, conversation: Conversation) -> bool:
        """Before Gemini 3, a request has either tools or a schema."""
        older = r"gemma|gemini-[12]\b" if conversation.tools else r"gemma|gemini-(1\b|2\.0)"
        return not re.search(older, self.endpoint.model)

    def _thinking(self) -> Json | None:
        model, effort = self.endpoint.model, self.choice.effort
        if re.search(r"gemma|gemini-(1|2\.0)", model):
            return None
        config: Json = {"includeThoughts": True}
        if effort and "gemini-2" in model:  # Pro cannot stop thinking
            config["thinkingBudget"] = max(_BUDGETS.get(effort, 24576), 128 * ("pro" in model))
        elif effort:  # only the levels that every model has
            levels = {"none": "LOW", "minimal": "LOW", "low": "LOW", "medium": "MEDIUM"}
            config["thinkingLevel"] = levels.get(effort, "HIGH")
        return config

    def user(self, content: list[Content]) -> bytes:
        return self.blocks(b"user", [self._block(block) for block in content])

    def assistant(self, parts: list[Part]) -> bytes:
        blocks: list[Json] = []
        signature, first_call = None, True
        for part in parts:
            if isinstance(part, Text):
                blocks.append({"text": part.text})
            elif isinstance(part, Call):
                call = {"id": self.call_id(part), "name": call_name(part), "args": part.input}
                own = (part.state or {}).get("signature") or (UNSIGNED if first_call else None)
                blocks.append(present({"functionCall": call, "thoughtSignature": own}))
                first_call = False
            elif part.state:
                signature = part.state.get("signature")
        if signature and (texts := [block for block in blocks if "text" in block]):
            texts[-1]["thoughtSignature"] = signature
        return self.blocks(b"model", blocks)

    def results(self, results: list[Result]) -> bytes:
        blocks: list[Json] = []
        attached: list[Content] = []
        for result in results:
            text, attachments = media.split(result, self._takes, mark_error=False)
            call = {"id": self.call_id(result.call), "name": call_name(result.call)}
            response = {"error" if result.is_error else "output": text}
            blocks.append({"functionResponse": {**call, "response": response}})
            attached += attachments
        return self.blocks(b"user", blocks + [self._block(block) for block in attached])

    def _takes(self, block: Content) -> bool:
        picture = isinstance(block, Image) and block.media_type != "image/gif"
        picture = picture and media.is_picture(block, by_url=False)
        return self.endpoint.vision and (picture or media.is_pdf(block, by_url=False))

    def _block(self, block: Content) -> Json:
        if isinstance(block, Image | Document) and self._takes(block):
            return {"inlineData": {"mimeType": block.media_type or media.PDF, "data": block.data}}
        return {"text": media.as_text(block)}
