"""Reading a chat completion, as OpenAI streams it and as its many imitators do."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hostler.core.conversation import ModelError, Stop
from hostler.models.dialects.base import Json, Reader, decoded, dump, usage_within
from hostler.models.dialects.openai import NO_DETAILS, TokenDetails
from hostler.models.draft import Span
from hostler.models.failures import failure

_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_BROKEN = ("error", "abort", "network_error", "insufficient_system_resource")
_DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}
_CALL_FIELDS = frozenset(("index", "id", "type", "function"))


class _Delta(Struct, gc=False):
    content: str | list[Json] | None = None
    tool_calls: list[Json] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Json] | None = None
    refusal: str | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a gateway that does not stream
    finish_reason: str | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    cost: Any = None  # OpenRouter


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    message: Any = None  # vLLM's errors have no wrapper


_decode = msgspec.json.Decoder(_Chunk, strict=False).decode


class ChatReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._by_index: dict[Any, Span] = {}
        self._call: Span | None = None
        self._thought: Span | None = None
        self._details: list[Json] = []
        self._refused = False
        self._size_when_counted = 0

    def read(self, events: list[bytes]) -> None:
        say = self.draft.say
        for data, chunk in decoded(_decode, events):
            if chunk.usage:
                self._count(chunk.usage)
            if chunk.error or (chunk.message and chunk.choices is None):
                raise failure(None, data)
            if not chunk.choices:
                continue
            choice = chunk.choices[0]
            if delta := choice.delta or (None if self.draft.spans else choice.message):
                if delta.reasoning_content or delta.reasoning or delta.reasoning_details:
                    self._reason(delta, len(data))
                if content := delta.content:
                    say(content) if isinstance(content, str) else self._blocks(content)
                if delta.tool_calls:
                    for piece in delta.tool_calls:
                        self._piece_of_call(piece, len(data))
                if delta.refusal:
                    self._refused = True
                    say(delta.refusal)
            if reason := choice.finish_reason:
                if reason in _BROKEN:
                    raise ModelError("server", f"The provider gave up on the reply ({reason}).")
                self.stop = "refusal" if self._refused else _STOPS.get(reason.lower(), "end")
        if events and (b"[DONE]" in events or events[-1].strip() == b"[DONE]"):
            self.done = True
            if self.stop is None and self.draft.spans:
                # A relay may send [DONE] when its source breaks off. A count that follows all the
                # output shows a real end; one on every chunk does not.
                if self.usage.output and self._size_when_counted == self.draft.size:
                    self.stop = "end"
                else:
                    self.bare_done = True

    def _reason(self, delta: _Delta, size: int) -> None:
        if text := delta.reasoning_content or delta.reasoning:
            thought = self.draft.think(text)
            self._thought = self._thought or thought
            if thought.state is None:
                field = "reasoning_content" if delta.reasoning_content else "reasoning"
                thought.state = {"field": field}
        # OpenRouter's signed blocks arrive in pieces, and have to go back whole.
        for piece in delta.reasoning_details or ():
            last = self._details[-1] if self._details else {}
            same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
            body = _DETAIL_TEXTS.get(piece.get("type", ""))
            if same and body and not last.get("signature"):
                more = piece.get(body) or ""
                whole = (last.get(body) or "") + more
                last.update({name: value for name, value in piece.items() if value})
                last[body], grown = whole, len(more)
            else:
                self._details.append(piece)
                grown = size
            self._thought = self._thought or self.draft.open("thinking")
            self.draft.keep(self._thought, {"details": self._details}, grown)

    def _blocks(self, blocks: list[Json]) -> None:
        """Mistral's reasoning models send typed blocks in place of a string."""
        for block in blocks:
            if block.get("type") == "thinking":
                self.draft.think("".join(piece.get("text", "") for piece in block["thinking"]))
            elif isinstance(text := block.get("text"), str):
                self.draft.say(text)

    def _piece_of_call(self, piece: Json, size: int) -> None:
        function = piece.get("function") or {}
        id, name = str(piece.get("id") or ""), str(function.get("name") or "")
        arguments, index = function.get("arguments"), piece.get("index")
        call = self._by_index.get(index)
        if index is None:
            named = (span for span in reversed(self.draft.spans) if id and span.id == id)
            call = next(named, self._call)
        elif call is None and not (id or name) and self._call and not _complete(self._call):
            call = self._call  # the index was raised for each piece of one call
        if call is None or (name and _is_another(call, id, name, arguments)):
            if not (id or name or arguments):
                return
            call = self.draft.call(id, name)
        else:
            call.id = call.id or id
            if name and name != call.name:  # a name can come in pieces, or again with each piece
                call.name = name if name.startswith(call.name) else call.name + name
                self.draft.size += len(name)
        self._call = self._by_index[index] = call
        if isinstance(arguments, str):
            self.draft.add(call, arguments)
        elif arguments is not None:
            self.draft.add(call, dump(arguments).decode())
        # Such as Gemini's signature, which has to go back in the same place.
        if not piece.keys() <= _CALL_FIELDS:
            extra = {k: v for k, v in piece.items() if k not in _CALL_FIELDS and v is not None}
            if extra:
                self.draft.keep(call, extra, size)

    def _count(self, usage: _Usage) -> None:
        self._size_when_counted = self.draft.size
        cache = usage.prompt_tokens_details or NO_DETAILS
        prompt, output = usage.prompt_tokens or 0, usage.completion_tokens or 0
        # Gemini and xAI count reasoning in the total only.
        unlisted = max((usage.total_tokens or 0) - prompt - output, 0) if prompt else 0
        self.usage = usage_within(
            prompt,
            output + unlisted,
            cache.cached_tokens or usage.prompt_cache_hit_tokens,
            cache.cache_write_tokens,
            (usage.completion_tokens_details or NO_DETAILS).reasoning_tokens or unlisted,
        )
        if isinstance(usage.cost, int | float) and 0 < usage.cost < 10**6:
            self.usage = replace(self.usage, cost=float(usage.cost))


def _is_another(call: Span, id: str, name: str, arguments: Any) -> bool:
    """Whether a named piece starts a new call, at a server that gives them all one index."""
    if not call.name:
        return False
    if id and call.id:
        return id != call.id or (name != call.name and _complete(call))
    return _complete(call) and (name != call.name or arguments is not None)


def _complete(call: Span) -> bool:
    if not call.chunks or not call.chunks[-1].rstrip().endswith("}"):
        return False
    try:
        msgspec.json.decode("".join(call.chunks))
    except ValueError:
        return False
    return True
