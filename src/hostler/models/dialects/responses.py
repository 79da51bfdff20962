"""OpenAI's Responses API, used without server-side state: reasoning comes back encrypted."""

from typing import Any

import msgspec
from msgspec import Struct

from hostler.core.content import Content, Document, Image, Text
from hostler.core.conversation import Call, Conversation, Part, Result
from hostler.models.dialects import media, openai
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


class _Piece(Struct, gc=False):
    text: str | None = None
    refusal: str | None = None


class _Item(Struct, gc=False):
    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    encrypted_content: str | None = None
    summary: list[_Piece] | None = None
    content: list[_Piece] | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: openai.TokenDetails | None = None
    output_tokens_details: openai.TokenDetails | None = None


class _Response(Struct, gc=False):
    status: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    incomplete_details: Json | None = None
    error: Any = None


class _Event(_Response, gc=False):
    """From a gateway that does not stream, the one event is the response itself."""

    type: str = ""
    output_index: int = 0
    summary_index: int = 0
    delta: Any = None
    item: _Item | None = None
    response: _Response | None = None


_decode = msgspec.json.Decoder(_Event, strict=False).decode
_THINKING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


class _Reader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._spans: dict[int, Span] = {}
        self._spoken: set[int] = set()
        self._refused = False

    def read(self, events: list[bytes]) -> None:
        draft = self.draft
        for data, event in decoded(_decode, events):
            kind, index = event.type, event.output_index
            if kind in ("response.output_text.delta", "response.refusal.delta"):
                self._spoken.add(index)
                draft.say(event.delta)
            elif kind == "response.function_call_arguments.delta" and index in self._spans:
                draft.add(self._spans[index], event.delta)
            elif kind in _THINKING:
                draft.add(self._thought(index), event.delta)
            elif kind == "response.reasoning_summary_part.added" and event.summary_index:
                draft.add(self._thought(index), "\n\n")
            elif event.item and kind == "response.output_item.done":
                self._finish_item(index, event.item)
            elif event.item and event.item.type == "function_call":
                self._spans[index] = draft.call(event.item.call_id, event.item.name)
            elif kind == "error" or event.error:
                raise failure(None, data)
            elif kind in _ENDS or (not kind and event.status):
                self._finish(event.response or event, data)
                return

    def _thought(self, index: int) -> Span:
        if index not in self._spans:
            self._spans[index] = self.draft.open("thinking")
        return self._spans[index]

    def _finish_item(self, index: int, item: _Item) -> None:
        """The whole item, which some servers send without any deltas before it."""
        draft = self.draft
        if item.type == "function_call":
            call = self._spans.get(index) or draft.call(None, None)
            call.id, call.name = item.call_id or call.id, item.name or call.name
            if item.arguments:
                draft.size -= sum(map(len, call.chunks))
                call.chunks.clear()
                draft.add(call, item.arguments)
        elif item.type == "reasoning":
            thought = self._thought(index)
            if not thought.chunks:
                pieces = item.summary or item.content or ()
                draft.add(thought, "\n\n".join(piece.text or "" for piece in pieces))
            if secret := item.encrypted_content:
                draft.keep(thought, {"id": item.id, "encrypted_content": secret}, len(secret))
        elif item.type == "message":
            for piece in item.content or ():
                self._refused |= bool(piece.refusal)
                if index not in self._spoken:
                    draft.say(piece.text or piece.refusal or "")

    def _finish(self, response: _Response, data: bytes) -> None:
        if usage := response.usage:
            cache = usage.input_tokens_details or openai.NO_DETAILS
            self.usage = usage_within(
                usage.input_tokens,
                usage.output_tokens,
                cache.cached_tokens,
                cache.cache_write_tokens,
                (usage.output_tokens_details or openai.NO_DETAILS).reasoning_tokens,
            )
        if response.error or response.status in ("failed", "cancelled"):
            raise failure(None, data)
        if not self.draft.spans:
            for index, item in enumerate(response.output or ()):
                self._finish_item(index, item)
        reason = (response.incomplete_details or {}).get("reason")
        if self._refused or reason == "content_filter":
            self.stop = "refusal"
        else:
            self.stop = "length" if reason or response.status == "incomplete" else "end"
        self.done = True


class Responses(Dialect):
    reader = _Reader
    history_field = "input"
    is_fast = property(openai.is_fast)

    def url(self) -> str:
        return f"{self.base_url}/responses"

    def settings(self, conversation: Conversation) -> Json:
        endpoint, effort = self.endpoint, self.choice.effort
        reasons = openai.reasons(endpoint.model)
        tools = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": object_schema(tool.schema),
                "strict": False,  # or every optional argument would become required
            }
            for tool in conversation.tools
        ]
        summary = self.wish("summary", self.choice.tuning.summary) or (effort and "auto")
        reasoning = present({"effort": effort, "summary": summary})
        typed = openai.answer_format(self, conversation)
        text = {
            "format": typed and {"type": "json_schema", **typed},
            "verbosity": openai.verbosity(self),
        }
        return {
            "model": endpoint.model,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"] if reasons else None,
            "reasoning": reasoning if reasons and reasoning else None,
            "text": present(text) or None,
            "prompt_cache_options": openai.cache_options(self),
            "max_output_tokens": self.max_tokens and max(self.max_tokens, 16),
            "temperature": endpoint.sampling.temperature,
            "top_p": endpoint.sampling.top_p,
            **openai.extras(self, conversation, fastest="ultrafast"),
            "tools": tools or None,
            "instructions": conversation.system if conversation.system.strip() else None,
        }

    def user(self, content: list[Content]) -> bytes:
        return self.items({"role": "user", "content": [self._block(block) for block in content]})

    def assistant(self, parts: list[Part]) -> bytes:
        # OpenAI's models want to be told again which of their messages were answers.
        working = any(isinstance(part, Call) for part in parts)
        phase = {"phase": "commentary" if working else "final_answer"}
        items: list[Json] = []
        for part in parts:
            if isinstance(part, Text):
                message = {"type": "message", "role": "assistant", "content": part.text}
                items.append(message | phase if self.provider.openai_extras else message)
            elif isinstance(part, Call):
                call = {"call_id": self.call_id(part), "name": call_name(part)}
                arguments = dump(part.input).decode()
                items.append({"type": "function_call", **call, "arguments": arguments})
            elif part.state:
                summary = [{"type": "summary_text", "text": part.text}] if part.text else []
                items.append({"type": "reasoning", **part.state, "summary": summary})
        while items[-1]["type"] == "reasoning":  # it is refused without the item that it led to
            items.pop()
        return self.items(*items)

    def results(self, results: list[Result]) -> bytes:
        items: list[Json] = []
        for result in results:
            text, attachments = media.split(result, self._takes)
            blocks = [self._block(block) for block in (Text(text), *attachments)]
            output = {
                "call_id": self.call_id(result.call),
                "output": blocks if attachments else text,
            }
            items.append({"type": "function_call_output", **output})
        return self.items(*items)

    def _takes(self, block: Content) -> bool:
        pdf = self.provider.files and media.is_pdf(block)
        return self.endpoint.vision and (pdf or media.is_picture(block))

    def _block(self, block: Content) -> Json:
        if isinstance(block, Image) and self._takes(block):
            return {"type": "input_image", "image_url": media.address(block), "detail": "auto"}
        if isinstance(block, Document) and self._takes(block):
            file = openai.file(block) if block.data else {"file_url": block.url}
            return {"type": "input_file", **file}
        return {"type": "input_text", "text": media.as_text(block)}
