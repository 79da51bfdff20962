"""What every dialect has in common."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from functools import lru_cache
from importlib import import_module
from typing import Any, ClassVar, Protocol, Self, TypeVar

import msgspec

from hostler.core.cards import Endpoint
from hostler.core.content import Content, Text
from hostler.core.conversation import (
    AssistantEntry,
    Call,
    Conversation,
    Entry,
    ModelError,
    Part,
    Result,
    ResultsEntry,
    Stop,
    Thought,
)
from hostler.core.specs import ModelChoice
from hostler.core.usage import Usage
from hostler.models.draft import Draft
from hostler.models.estimate import Estimator
from hostler.models.providers import base_url_of, dialect_of, provider_of
from hostler.models.sse import SseParser

Json = dict[str, Any]
T = TypeVar("T")

_DIALECTS = {
    "anthropic": "hostler.models.dialects.anthropic:Messages",
    "chat": "hostler.models.dialects.chat:Chat",
    "responses": "hostler.models.dialects.responses:Responses",
    "gemini": "hostler.models.dialects.gemini:Gemini",
    "bedrock": "hostler.models.dialects.bedrock:Converse",
}
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_ESCAPE = re.compile(rb"(\\ud[89ab]..\\ud[c-f]..|\\\\)|\\ud[89a-f]..", re.IGNORECASE)
# Providers refuse these in a request that has no tools, such as for a summary.
_NEED_TOOLS = ("tool_choice", "parallel_tool_calls", "toolConfig", "tool_config")
# How a provider that refuses an optional setting names it.
_NAMED_BY = {
    "schema": r"schema|format|grammar|structured|json|mime|output_?config",
    "verbosity": r"verbosity",
    "summary": r"summar|adaptive",
    "tier": r"tier",
    "cache_ttl": r"ttl|prompt_cache|cache_?(control|point)",
}
_MOST_DECLINED = 1000
_encode = msgspec.json.Encoder().encode


class Framing(Protocol):
    def feed(self, chunk: bytes) -> list[bytes]: ...
    def finish(self) -> list[bytes]: ...


class Reader(ABC):
    """Folds one reply's events into a draft. A reply that never sets `stop` was cut short."""

    framing: ClassVar[Callable[[], Framing]] = SseParser

    def __init__(self) -> None:
        self.draft = Draft()
        self.stop: Stop | None = None
        self.usage = Usage()
        self.done = False  # nothing more will come, even if the connection stays open
        self.bare_done = False  # the stream was closed in good order, but gave no sign of an end

    @abstractmethod
    def read(self, events: list[bytes]) -> None:
        """Raises ModelError for an error in the stream."""


class Dialect(ABC):
    """Writes one conversation's requests to one endpoint, each extending the one before."""

    reader: ClassVar[type[Reader]]
    history_field: ClassVar[str] = "messages"
    closing = b"]}"
    call_ids = re.compile(r"[A-Za-z0-9_-]{1,40}")

    def __init__(self, endpoint: Endpoint, choice: ModelChoice) -> None:
        self.endpoint = endpoint
        self.choice = choice
        self.provider = provider_of(endpoint)
        self.base_url = base_url_of(endpoint)
        self.origin = f"{dialect_of(endpoint)} {self.base_url} {endpoint.model}"
        self.max_tokens = endpoint.max_tokens or self.default_limit()
        self.served_as: str | None = None
        self.schemas: dict[str, Json] = {}
        self.used_ids: set[str] = set()
        self.previous: Entry | None = None
        self._wishes: dict[str, int] = {}
        self._declined: set[int] = set()  # shared with the copies

    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def settings(self, conversation: Conversation) -> Json:
        """Every field but the history. Those that are None are left out."""

    @abstractmethod
    def user(self, content: list[Content]) -> bytes: ...

    @abstractmethod
    def assistant(self, parts: list[Part]) -> bytes:
        """The parts hold private state only if it came from this endpoint and model."""

    @abstractmethod
    def results(self, results: list[Result]) -> bytes: ...

    def default_limit(self) -> int | None:
        """With no limit sent, a server applies the model's own, which it cannot refuse."""
        return None

    def headers(self, key: str | None) -> dict[str, str]:
        if not key:
            return {}
        name = self.provider.key_header
        return {name: key} if name else {"Authorization": f"Bearer {key}"}

    def signed(self, key: str | None, method: str, url: str, body: list[bytes]) -> dict[str, str]:
        """Headers that depend on the request itself."""
        return {}

    def models_urls(self) -> list[str]:
        return [f"{self.base_url}/models"]

    def warning(self, usage: Usage) -> str | None:
        """What the user should know, given the usage that the latest request reported."""
        return None

    @property
    def is_fast(self) -> bool:
        """Whether calls are charged at the prices of fast mode."""
        return self.choice.speed == "fast"

    @property
    def caches_for_an_hour(self) -> bool:
        """Claude charges more for that."""
        return False

    def wish(self, name: str, value: T | None) -> T | None:
        """The value of a setting that a call can do without, unless it was once refused."""
        if value is None or (key := hash((name, dump(value)))) in self._declined:
            return None
        self._wishes[name] = key
        return value

    def gives_up_a_wish(self, error: ModelError) -> bool:
        """Whether a refusal is about a wish in this copy's requests. Later copies leave it out."""
        for name, key in self._wishes.items() if error.kind == "rejected" else ():
            if re.search(_NAMED_BY[name], error.message, re.IGNORECASE):
                if len(self._declined) >= _MOST_DECLINED:
                    self._declined.clear()
                self._declined.add(key)
                return True
        return False

    def for_conversation(self, served_as: str | None) -> Self:
        """A copy to write one conversation with. `served_as` replaces the model's name."""
        dialect = copy(self)
        dialect.served_as = served_as
        return dialect

    def body(self, conversation: Conversation) -> list[bytes]:
        encoded = conversation.encoded(self, lambda: self._opening(conversation), self._entry)
        return [*encoded, self.closing]

    def _opening(self, conversation: Conversation) -> bytes:
        self.schemas = {tool.name: tool.schema for tool in conversation.tools}
        self.used_ids, self.previous, self._wishes = set(), None, {}
        self.estimator = Estimator()
        extra = self.endpoint.extra_body
        if not conversation.tools:
            extra = {name: value for name, value in extra.items() if name not in _NEED_TOOLS}
        settings = _merged(self.settings(conversation), extra)
        if self.served_as:
            settings["model"] = self.served_as
        return dump({**settings, self.history_field: []})[:-2]

    def _entry(self, entry: Entry) -> bytes:
        if isinstance(entry, AssistantEntry):
            for part in entry.parts:
                if type(part) is Call:
                    self.used_ids.add(part.id)
            own = entry.origin == self.origin
            encoded = self.assistant(entry.parts if own else _public(entry.parts))
        elif isinstance(entry, ResultsEntry):
            encoded = self.results(entry.results)
        else:
            encoded = self.user(entry.content)
        self.previous = entry
        return encoded

    def items(self, *items: Json) -> bytes:
        """More items for the history's array."""
        return (b"," if self.previous else b"") + dump(items)[1:-1]

    def call_id(self, call: Call) -> str:
        """An id that this provider takes. It depends on nothing else, so it never changes."""
        if self.call_ids.fullmatch(call.id):
            return call.id
        digest = int.from_bytes(hashlib.sha256(call.id.encode(errors="replace")).digest())
        alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
        return "".join(alphabet[digest // 62**place % 62] for place in range(9))


class Alternating(Dialect):
    """For providers that want one user message between the model's, however many entries it has.

    The user's message is left open, so that the next entry can add to it.
    """

    closing = b"]}]}"
    blocks_field: ClassVar[bytes]

    def blocks(self, role: bytes, blocks: list[Json]) -> bytes:
        inner = dump(blocks)[1:-1]
        if role == b"user" and self.previous and not isinstance(self.previous, AssistantEntry):
            return b"," + inner
        lead = b"]}," if self.previous else b""
        return b'%b{"role":"%b","%b":[%b' % (lead, role, self.blocks_field, inner)


def dialect_for(endpoint: Endpoint, choice: ModelChoice | None = None) -> Dialect:
    name = dialect_of(endpoint)
    module, _, attribute = _DIALECTS.get(name, name).partition(":")
    dialect: type[Dialect] = getattr(import_module(module), attribute)
    return dialect(endpoint, choice or ModelChoice(endpoint.model))


def _public(parts: list[Part]) -> list[Part]:
    return [
        part if isinstance(part, Text) else Call(part.id, part.name, part.input)
        for part in parts
        if not isinstance(part, Thought)
    ]


def _merged(settings: Json, extra: Json) -> Json:
    merged = dict(settings)
    for name, value in extra.items():
        both = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = _merged(merged[name], value) if both else value
    return present(merged)


def present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def call_name(call: Call) -> str:
    """A name that the model made up may be one that providers refuse in a history."""
    return _legal_name(call.name[:64])


@lru_cache(maxsize=1024)
def _legal_name(name: str) -> str:
    return _NOT_IN_NAME.sub("_", name) or "unnamed"


def object_schema(schema: Json) -> Json:
    """Providers want a plain object at a schema's root, so a union there is flattened."""
    unions = ("anyOf", "oneOf", "allOf")
    properties: Json = {}
    for option in (option for union in unions for option in schema.get(union) or ()):
        properties |= option.get("properties", {}) if isinstance(option, dict) else {}
    rest = {name: value for name, value in schema.items() if name not in unions}
    return rest | {"type": "object", "properties": properties | (schema.get("properties") or {})}


def dump(value: Any) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:  # a lone surrogate, such as from a file name
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def decoded(decode: Callable[[bytes], T], events: list[bytes]) -> Iterator[tuple[bytes, T]]:
    """Each event with its decoded form, leaving out keep-alives and other data that is not JSON."""
    for data in events:
        try:
            yield data, decode(data)
        except ValueError:
            if data.lstrip().startswith(b"{"):
                yield data, _decode_damaged(decode, data)


def _decode_damaged(decode: Callable[[bytes], T], data: bytes) -> T:
    # Tokenizers split characters, and some servers pass the halves on.
    clean = _ESCAPE.sub(lambda found: found[1] or rb"\ufffd", data)
    try:
        return decode(clean.decode(errors="replace").encode())
    except ValueError as error:
        raise ModelError("server", f"The model sent an unreadable event: {error}") from None


def usage_within(
    prompt: int | None,
    output: int | None,
    cache_read: int | None = None,
    cache_write: int | None = None,
    reasoning: int | None = None,
) -> Usage:
    """Usage from a count of the whole prompt. Figures that make no sense become zero."""
    whole, out, read, write, thought = (
        count if count and 0 < count < 2**31 else 0
        for count in (prompt, output, cache_read, cache_write, reasoning)
    )
    return Usage(max(whole - read - write, 0), out, read, write, thought)
