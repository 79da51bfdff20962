"""What OpenAI's two dialects share."""

import hashlib
import re

from msgspec import Struct

from hostler.core.content import Document
from hostler.core.conversation import Conversation
from hostler.models.dialects import media
from hostler.models.dialects.base import Dialect, Json, dump

_NO_REASONING = re.compile(r"(chat)?gpt-[34]|.*-chat-latest")


class TokenDetails(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


NO_DETAILS = TokenDetails()


def reasons(model: str) -> bool:
    """False for the OpenAI models that refuse any setting about reasoning."""
    return not _NO_REASONING.match(model)


def extras(dialect: Dialect, conversation: Conversation) -> Json:
    if not dialect.provider.openai_extras:
        return {}
    # Requests with one key go to the same cache; the first entry tells sessions apart.
    start = dump([conversation.system, conversation.entries[:1]])
    key = hashlib.sha256(start).hexdigest()[:32]
    return {
        "service_tier": "priority" if dialect.choice.speed == "fast" else None,
        "prompt_cache_key": key if dialect.endpoint.prompt_caching else None,
    }


def file(block: Document) -> Json:
    name = (block.title or "document").removesuffix(".pdf")
    return {"filename": f"{name}.pdf", "file_data": media.address(block)}
