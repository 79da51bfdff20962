"""The copies of a tenant's packs in an object store."""

import contextlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from hostler.core.errors import Misconfigured, Unavailable

_PACK = re.compile(r"[0-9a-f]{32}")


def check(url: str) -> None:
    if not url.startswith(("s3://", "file:///")):
        raise Misconfigured("HOSTLER_BLOB_URL must be s3://BUCKET/PREFIX or file:///FOLDER.")
    try:
        _store(url)
    except ImportError:
        raise Misconfigured("For HOSTLER_BLOB_URL, install Hostler's `s3` extra.") from None
    except Exception as error:
        raise Misconfigured(f"Cannot use HOSTLER_BLOB_URL: {_reason(error)}") from None


def listing(url: str) -> list[tuple[str, int]]:
    with _reaching():
        found = [(each["path"], each["size"]) for page in _store(url).list() for each in page]
    return [(name, size) for name, size in found if _PACK.fullmatch(name)]


def read_range(url: str, name: str, length: int, start: int) -> bytes:
    with _reaching():
        return bytes(_store(url).get_range(name, start=start, length=length))


def download(url: str, name: str) -> Iterator[bytes]:
    """Raises FileNotFoundError."""
    with _reaching():
        yield from _store(url).get(name).stream(2**20)


async def upload(url: str, name: str, data: bytes) -> None:
    with _reaching():
        await _store(url).put_async(name, data, use_multipart=False)


async def delete(url: str, name: str) -> None:
    with contextlib.suppress(FileNotFoundError), _reaching():
        await _store(url).delete_async(name)


@lru_cache(64)
def _store(url: str) -> Any:
    from datetime import timedelta

    from obstore.store import from_url

    if url.startswith("file:"):
        return from_url(url, mkdir=True)
    # The endpoint is the operator's own choice, and a local MinIO has no certificate.
    return from_url(
        url,
        client_options={"allow_http": True, "timeout": timedelta(minutes=5)},
        retry_config={"max_retries": 3},
    )


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:
        raise Unavailable(f"The server cannot use its blob store: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    return str(error).partition("\n")[0]
