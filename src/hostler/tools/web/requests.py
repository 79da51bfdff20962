"""One HTTP request of a web tool: guarded, bounded, and in the audit trail."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from hostler.core.traffic import Passage
from hostler.net.client import guarded_client
from hostler.net.dial import reason
from hostler.net.routes import Refused
from hostler.tools.base import ToolContext, ToolError

MOST_BYTES = 20 * 2**20
REDIRECTS = (301, 302, 303, 307, 308)

_USER_AGENT = f"Mozilla/5.0 (compatible; Hostler/{version('hostler')})"


class Answer(NamedTuple):
    status: int
    media_type: str
    charset: str | None
    location: str | None
    body: bytearray


@contextmanager
def audited(context: ToolContext, method: str, url: URL) -> Iterator[Passage]:
    passage = Passage(
        id="",
        kind="request",
        host=url.raw_host or "",
        port=url.port,
        method=method,
        path=url.raw_path[:1000],
    )
    try:
        yield passage
    except BaseException as error:
        denied = isinstance(error, ToolError) and error.kind == "denied"
        passage.verdict = "refused" if denied else "failed"
        passage.reason = str(error) if isinstance(error, ToolError) else "It was cut short."
        raise
    finally:
        context.audit(passage)


async def request(
    passage: Passage,
    url: URL,
    grants: Sequence[str],
    *,
    seconds: float,
    most_bytes: int = MOST_BYTES,
    headers: dict[str, str],
    json: Any = None,
) -> Answer:
    """Follows no redirect, so that the caller judges each one. Raises ToolError."""
    try:
        async with (
            asyncio.timeout(seconds),
            guarded_client(grants) as client,
            client.request(
                passage.method or "GET",
                url,
                headers={"User-Agent": _USER_AGENT} | headers,
                json=json,
                allow_redirects=False,
                max_field_size=2**16,  # some sites send very long policies
            ) as response,
        ):
            passage.status, body = response.status, bytearray()
            if response.status not in REDIRECTS:
                await _read(response, body, most_bytes, passage)
            location = response.headers.get("Location")
            return Answer(response.status, response.content_type, response.charset, location, body)
    except TimeoutError:
        raise ToolError(f"{passage.host} took more than {seconds:g} seconds.") from None
    except (aiohttp.ClientError, ValueError) as error:
        if isinstance(error.__context__, Refused):
            raise ToolError(str(error), "denied") from None
        raise ToolError(f"The request to {passage.host} failed: {_why(error)}.") from None


async def _read(
    response: aiohttp.ClientResponse, body: bytearray, most: int, passage: Passage
) -> None:
    """aiohttp decompresses a piece at a time, so the limit holds for what comes out."""
    size = response.content_length or 0
    while size <= most and (piece := await response.content.read(2**16)):
        body += piece
        size = passage.bytes_received = len(body)
        await asyncio.sleep(0)  # a read that finds data waiting lets nothing else run
    if size > most:
        raise ToolError(
            f"The answer is larger than {most // 2**20} MB. With a sandbox, download it there."
        )


def _why(error: Exception) -> str:
    """Not aiohttp's whole text, which can hold the URL's query and the site's own words."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return reason(error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorError):
        return reason(error.os_error)
    if type(error) is aiohttp.ClientConnectionError:
        return str(error).rstrip(".")
    return f"its answer is broken or cut short ({type(error).__name__})"
