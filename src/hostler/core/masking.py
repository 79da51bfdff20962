"""Hides known secrets in text: the backstop for one that a host echoes or a user pastes."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from operator import eq
from typing import Any, Literal, TypeVar, get_args, get_origin
from urllib.parse import quote, quote_plus

from msgspec import Struct
from msgspec.structs import fields, replace

from hostler.core.records import AgentMessage, BaseRecord, Thinking

R = TypeVar("R", bound=BaseRecord)

MASK = "[masked]"
SHORTEST = 8  # less would match ordinary words
SHORTEST_PIECE = 16  # of a secret's start or end
SHORTEST_AT_CUT = 4
MOST_SECRETS = 2000

_CUT = re.compile(r"\n\[[\d,]+ \w+ left out\]\n")
_ENDS_A_PIECE = re.compile(r"[\s…\[]|\Z")
_ESCAPE = re.compile(r"%[0-9A-F]{2}")
# Fields that the server matches or parses, and base64 media. Those typed Literal join them.
_STRUCTURE = re.compile(
    r"(\w+_)?id|thread|turn|root|watcher|origin|waiting_on|name|data|media_type|agent|resources"
)


def forms(secret: str) -> set[str]:
    """How a secret looks in plain text, a URL, JSON and base64."""
    in_url = {quote(secret, safe=""), quote(secret), quote_plus(secret)}
    in_json = {json.dumps(secret, ensure_ascii=only)[1:-1] for only in (True, False)}
    found = {secret, *in_url, *in_json}
    found |= {_ESCAPE.sub(lambda escape: escape[0].lower(), one) for one in in_url}
    found |= {one.replace("/", "\\/") for one in in_json}
    for offset in range(3):  # by what comes before it, such as the user's name in Basic auth
        data = bytes(offset) + secret.encode()
        its_own = slice(-(-offset * 4 // 3), len(data) * 4 // 3)
        found |= {
            way(data).decode()[its_own] for way in (base64.b64encode, base64.urlsafe_b64encode)
        }
    return found


class Mask:
    """It only learns, so a secret that was just replaced stays hidden."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._known: dict[str, set[str]] = {}
        self._forms: set[str] = set()
        self.learn(secrets)

    def __bool__(self) -> bool:
        return bool(self._forms)

    def learn(self, secrets: Iterable[str]) -> None:
        known = self._known
        for secret in secrets:
            if len(secret) >= SHORTEST:
                known[secret] = known.pop(secret, set()) or forms(secret)
        while len(known) > MOST_SECRETS:
            del known[next(iter(known))]
        self._forms = set().union(*known.values())

    def text(self, text: str, *, cuts: bool = True) -> str:
        """With `cuts`, also the short pieces beside a note that output was left out."""
        if len(text) < SHORTEST:
            return text
        return _hide(text, self.spans(text, cuts))

    def record(self, record: R) -> R:
        """The record itself if it holds no secret, and else a copy."""
        streamed = isinstance(record, AgentMessage | Thinking)  # it must agree with its deltas
        masked: R = self._walk(record, not streamed) if self._forms else record
        return masked

    def spans(self, text: str, cuts: bool) -> list[tuple[int, int]]:
        """Where the secrets are, in order and without overlaps."""
        found = [span for form in self._forms for span in _occurrences(text, form)]
        for cut in _CUT.finditer(text) if cuts else ():
            found += (span for form in self._forms for span in _pieces_at(text, form, *cut.span()))
        merged: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

    def settled(self, text: str) -> int:
        """How much of a text's start can be no part of a secret that later text completes."""
        low, high = 0, len(text)
        while low < high:
            tail = text[(middle := (low + high) // 2) :]
            if any(tail in form for form in self._forms):
                high = middle
            else:
                low = middle + 1
        return low

    def _walk(self, value: Any, cuts: bool) -> Any:
        if isinstance(value, str):
            return self.text(value, cuts=cuts)
        masked: Any = value
        if isinstance(value, list | tuple):
            masked = type(value)(self._walk(item, cuts) for item in value)
        elif isinstance(value, dict):
            masked = {self._walk(key, cuts): self._walk(item, cuts) for key, item in value.items()}
        elif isinstance(value, Struct):
            names = _text_fields(type(value))
            masked = replace(value, **{n: self._walk(getattr(value, n), cuts) for n in names})
        return value if masked == value else masked


class MaskedStream:
    """Masks a text that comes in chunks. What it returns adds up to `mask.text` of the whole."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._held = ""

    def add(self, chunk: str) -> str:
        text = self._held + chunk
        ready, spans = self._mask.settled(text), self._mask.spans(text, cuts=False)
        while spans and spans[-1][1] > ready:
            ready = min(ready, spans.pop()[0])
        self._held = text[ready:]
        return _hide(text[:ready], spans)

    def finish(self) -> str:
        return self._mask.text(self._held, cuts=False)


def _hide(text: str, spans: list[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts.append(text[position:start])
        position = end
    return MASK.join([*parts, text[position:]])


def _occurrences(text: str, form: str) -> Iterator[tuple[int, int]]:
    """All of it, its end, or its start where a word or line was cut. No scan ever goes back."""
    first, last = form[:SHORTEST_PIECE], form[-SHORTEST_PIECE:]
    end = 0
    while (at := text.find(last, end)) >= 0:
        start, end = max(end, at + len(last) - len(form)), at + len(last)
        yield end - _agreeing(reversed(text[start:end]), reversed(form)), end
    if first == form or first not in text:
        return
    end = 0
    while (at := text.find(form, end)) >= 0:
        yield at, (end := at + len(form))
    end = 0
    while (at := text.find(first, end)) >= 0:
        end = at + _agreeing(text[at : at + len(form)], form)
        # Other tokens start alike, as all JWTs do, and go on differently.
        if _ENDS_A_PIECE.match(text, end):
            yield at, end


def _agreeing(one: Iterable[str], other: Iterable[str]) -> int:
    return len(list(takewhile(bool, map(eq, one, other))))


def _pieces_at(text: str, form: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for size in range(SHORTEST_AT_CUT, min(SHORTEST_PIECE, len(form))):
        if text.endswith(form[:size], 0, start):
            yield start - size, start
        if text.startswith(form[-size:], end):
            yield end, end + size


@cache
def _text_fields(kind: type[Struct]) -> list[str]:
    return [
        f.name for f in fields(kind) if not (_STRUCTURE.fullmatch(f.name) or _is_choice(f.type))
    ]


def _is_choice(kind: Any) -> bool:
    return get_origin(kind) is Literal or any(map(_is_choice, get_args(kind)))
