"""What OpenAI's two dialects share."""

import hashlib
import re

from msgspec import Struct

from hostler.core import schemas
from hostler.core.content import Document
from hostler.core.conversation import Conversation
from hostler.models.dialects import media
from hostler.models.dialects.base import Dialect, Json, dump

_OWN = ("openai", "azure")
_BEFORE_5 = re.compile(r"(chat)?gpt-[34]|o\d")
_BEFORE_5_6 = re.compile(r"(chat)?gpt-([34]|5(\.[0-5])?(?![.\d]))|o\d")
_NO_REASONING = re.compile(r"(chat)?gpt-[34]|.*-chat-latest")


class TokenDetails(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


NO_DETAILS = TokenDetails()


def reasons(model: str) -> bool:
    """False for the OpenAI models that refuse any setting about reasoning."""
    return not _NO_REASONING.match(model)


def answer_format(dialect: Dialect, conversation: Conversation) -> Json | None:
    """Other servers force a whole reply into the schema, so that no tool could be called."""
    schema, provider = conversation.schema, dialect.provider.name
    if schema is None or schema.get("type") != "object" or provider == "deepseek":
        return None
    if conversation.tools and provider not in _OWN:
        return None
    strict = {"name": "answer", "schema": schema, "strict": schemas.is_strict(schema)}
    return dialect.wish("schema", strict)


def verbosity(dialect: Dialect) -> str | None:
    known = dialect.provider.name in _OWN and not _BEFORE_5.match(dialect.endpoint.model)
    return dialect.wish("verbosity", dialect.choice.tuning.verbosity if known else None)


def cache_options(dialect: Dialect) -> Json | None:
    endpoint, ttl = dialect.endpoint, dialect.choice.tuning.cache_ttl
    known = dialect.provider.openai_extras and not _BEFORE_5_6.match(endpoint.model)
    return dialect.wish(
        "cache_ttl", {"ttl": ttl} if ttl and known and endpoint.prompt_caching else None
    )


def is_fast(dialect: Dialect) -> bool:
    choice = dialect.choice
    return choice.speed == "fast" or (dialect.provider.openai_extras and choice.tuning.is_fast)


def extras(dialect: Dialect, conversation: Conversation, fastest: str) -> Json:
    if not dialect.provider.openai_extras:
        return {}
    # Requests with one key go to the same cache; the first entry tells sessions apart.
    start = dump([conversation.system, conversation.entries[:1]])
    key = hashlib.sha256(start).hexdigest()[:32]
    tuning = dialect.choice.tuning
    tier = dialect.wish("tier", fastest if tuning.tier == "ultrafast" else tuning.tier)
    return {
        "service_tier": "priority" if dialect.choice.speed == "fast" else tier,
        "prompt_cache_key": key if dialect.endpoint.prompt_caching else None,
    }


def file(block: Document) -> Json:
    name = (block.title or "document").removesuffix(".pdf")
    return {"filename": f"{name}.pdf", "file_data": media.address(block)}
