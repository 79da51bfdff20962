"""A reply while it streams in, in no provider's dialect."""

import secrets
from collections.abc import Container, Mapping
from typing import Any, Literal

from hostler.core.content import Text
from hostler.core.conversation import Call, ModelError, OnDelta, Part, Stop, Thought
from hostler.core.limits import too_deep
from hostler.models import markup
from hostler.models.arguments import CUT_OFF, Unusable, parse_arguments

MAX_REPLY_CHARACTERS = 8 * 2**20
MAX_PARTS = 1024


class Span:
    """One part of the reply. The chunks of a call are its arguments."""

    __slots__ = ("chunks", "id", "kind", "name", "sent", "state")

    def __init__(self, kind: Literal["text", "thinking", "call"]) -> None:
        self.kind = kind
        self.chunks: list[str] = []
        self.sent = 0
        self.id = self.name = ""
        self.state: dict[str, Any] | None = None


class Draft:
    """`size` grows with every piece of output, so it also tells progress from keep-alives."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.size = 0
        self._last: Span | None = None
        self._blank = ""
        self._flushed = 0

    def open(self, kind: Literal["text", "thinking", "call"]) -> Span:
        if len(self.spans) == MAX_PARTS:
            raise ModelError("server", f"The model's reply has more than {MAX_PARTS} parts.")
        span = self._last = Span(kind)
        self.spans.append(span)
        self.size += 1
        self._blank = ""
        return span

    def call(self, id: str | None, name: str | None) -> Span:
        span = self.open("call")
        span.id, span.name = id or "", name or ""
        self.size += len(span.id) + len(span.name)
        return span

    def say(self, text: str) -> None:
        self.size += len(text)
        if (span := self._last) and span.kind == "text":
            span.chunks.append(text)
        elif text.strip():
            text = self._blank + text
            self.open("text").chunks.append(text)
        else:  # white space alone never becomes a part, since providers refuse it in a history
            self._blank += text

    def think(self, text: str) -> Span:
        span = self._last if self._last and self._last.kind == "thinking" else self.open("thinking")
        self.add(span, text)
        return span

    def add(self, span: Span, text: str) -> None:
        if text:
            self.size += len(text)
            span.chunks.append(text)

    def keep(self, span: Span, state: dict[str, Any], size: int) -> None:
        """Attach the provider's own data, which took `size` bytes on the wire."""
        self.size += size
        span.state = state if span.state is None else span.state | state

    def extend(self, span: Span, field: str, piece: str) -> None:
        """Add to a string in the provider's own data, such as a signature."""
        if piece:
            self.keep(span, {field: (span.state or {}).get(field, "") + piece}, len(piece))

    def flush(self, on_delta: OnDelta) -> None:
        """Pass on what is new. Deltas that arrived together go out as one."""
        if self.size > MAX_REPLY_CHARACTERS:
            raise ModelError("server", "The model's reply is longer than 8 MB.")
        for index in range(self._flushed, len(self.spans)):
            span = self.spans[index]
            if span.kind != "call" and (text := "".join(span.chunks[span.sent :])):
                span.sent = len(span.chunks)
                on_delta(index, span.kind, text)
            self._flushed = index

    def finish(
        self,
        stop: Stop,
        schemas: Mapping[str, dict[str, Any]],
        used_ids: Container[str],
        parse_markup: bool,
    ) -> tuple[list[Part], Stop]:
        if stop in ("end", "tool_use") and schemas and self._last and self._last.kind == "thinking":
            self._rescue_calls(schemas, parse_markup)
        parts: list[Part] = []
        ids: set[str] = set()
        for span in self.spans:
            text = "".join(span.chunks)
            if span.state and too_deep(span.state):
                raise ModelError("server", "The model's reply is nested too deeply.")
            if span.kind == "text":
                parts.append(Text(text))
            elif span.kind == "thinking":
                parts.append(Thought(text, span.state))
            else:
                # Some servers send no ids, or count from zero in every reply.
                sound = 0 < len(span.id) <= 4096 and span.id.isprintable() and span.id.strip()
                if not sound or span.id in ids or span.id in used_ids:
                    span.id = f"call_{secrets.token_hex(12)}"
                ids.add(span.id)
                cut = stop in ("length", "refusal") and span is self._last
                parts.append(_call(span, text, schemas, cut))
        if stop in ("end", "tool_use"):  # servers mix these two up
            stop = "tool_use" if ids else "end"
        return parts, stop

    def _rescue_calls(self, tools: Container[str], parse: bool) -> None:
        """A reply that is only reasoning, with a call printed in it, is not a finished turn."""
        if any(span.kind != "thinking" for span in self.spans):
            return
        reasoning = "".join(self.spans[-1].chunks)
        if not markup.has_call(reasoning):
            return
        calls = markup.trailing_calls(reasoning) if parse else []
        if not calls or any(name not in tools for name, _ in calls):
            advice = "" if parse else " Set parse_call_markup on its card to accept such calls."
            raise ModelError("server", f"The model wrote a tool call inside its reasoning.{advice}")
        for name, arguments in calls:
            self.add(self.call(None, name), arguments)


def _call(span: Span, raw: str, schemas: Mapping[str, dict[str, Any]], cut: bool) -> Call:
    name = span.name if span.name in schemas else _meant(span.name, schemas)
    try:
        if not name:
            raise Unusable("The call named no tool, so it did not run.")
        if cut and not raw.strip():
            raise Unusable(CUT_OFF)
        return Call(span.id, name, parse_arguments(raw, schemas.get(name)), span.state)
    except Unusable as fault:
        return Call(span.id, name or "unnamed", {}, span.state, str(fault))


def _meant(name: str, tools: Mapping[str, Any]) -> str:
    """The one tool that a name such as "functions.Bash" or "bash<|channel|>" can mean."""
    bare = name.partition("<|")[0].strip().removeprefix("functions.").lower()
    matches = [tool for tool in tools if tool.lower() == bare]
    return matches[0] if len(matches) == 1 else "".join(filter(str.isprintable, name[:128])).strip()
