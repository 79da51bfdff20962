"""Embeddings, from a provider's OpenAI-style endpoint or from a small model on this machine."""

import math
import os
import struct
import warnings
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from hostler.core.conversation import ModelError
from hostler.models.providers import dialect_of

if TYPE_CHECKING:
    from hostler.models.exchange import Exchange

MINILM = "Xenova/all-MiniLM-L6-v2"  # the ONNX form of sentence-transformers/all-MiniLM-L6-v2
MOST_DIMENSIONS = 8192
SECONDS = 120


class _Row(Struct):
    embedding: list[float]
    index: int = 0


class _Answer(Struct):
    data: list[_Row]


async def from_provider(exchange: "Exchange", texts: Sequence[str]) -> list[bytes]:
    endpoint = exchange.endpoint
    if dialect_of(endpoint) not in ("chat", "responses"):
        raise ModelError(
            "rejected", f"{endpoint.provider} has no OpenAI-style /embeddings. Use another card."
        )
    path, mark, query = exchange.dialect.url().partition("?")
    url = path.removesuffix("/chat/completions").removesuffix("/responses") + "/embeddings"
    body = {"model": endpoint.model, "input": texts} | endpoint.extra_body
    answer = await exchange.look_up(url + mark + query, body, seconds=SECONDS)
    try:
        rows = sorted(msgspec.convert(answer, _Answer).data, key=lambda row: row.index)
    except msgspec.ValidationError:
        rows = []
    if len(rows) != len(texts) or len({len(row.embedding) for row in rows}) != 1:
        raise ModelError("server", f"{endpoint.model} did not give one vector for each text.")
    return [packed(row.embedding) for row in rows]


def packed(vector: Sequence[float]) -> bytes:
    """Of unit length, in half floats."""
    length = math.hypot(*vector)
    if not (0 < length < math.inf and len(vector) <= MOST_DIMENSIONS):
        raise ModelError("server", "The embedding model gave a vector that cannot be used.")
    return struct.pack(f"<{len(vector)}e", *[value / length for value in vector])


def from_local_model(texts: Sequence[str]) -> list[bytes] | str:
    """The vectors, or why there are none. For a worker process, since the model takes 200 MB."""
    try:
        return [packed(vector.tolist()) for vector in _local_model().embed(texts, batch_size=1)]
    except ImportError:
        return "The local embedding model needs Hostler's `embeddings` extra."
    except Exception as error:
        return f"The local embedding model could not be loaded or run: {str(error)[:300]}"


@cache
def _local_model() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    warnings.filterwarnings("ignore", "Cannot enable progress bars")
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub.constants import HF_HUB_CACHE

    if all(known["model"] != MINILM for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(MINILM, PoolingType.MEAN, True, ModelSource(hf=MINILM), 384)
    threads = max(1, min(4, (os.cpu_count() or 1) // 2))
    return TextEmbedding(MINILM, cache_dir=HF_HUB_CACHE, threads=threads)
