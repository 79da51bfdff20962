"""What a fetched document says. This runs only in the child process."""

import asyncio
import io
import re
from time import monotonic

from hostler.tools.base import ToolError
from hostler.tools.images import BadImage, looks_like_image, prepare_image
from hostler.tools.web.charsets import decode
from hostler.tools.web.children import Reading, Result

MOST_TEXT_BYTES = 5 * 2**20
PDF_SECONDS = 20

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


def read(job: Reading, data: bytes) -> Result:
    """The first bytes outrank the declared type, which is often wrong for downloads."""
    if data[:1024].lstrip().startswith(b"%PDF-") or (
        job.media_type == "application/pdf" and b"%PDF-" in data[:1024]
    ):
        return Result(_bounded(_pdf(data)), is_pdf=True)
    if looks_like_image(data):
        try:
            return Result(image=asyncio.run(prepare_image(data)))
        except BadImage as error:
            raise ToolError(f"{error}.") from None
    is_html = job.media_type in _HTML_TYPES or (
        job.media_type == "application/octet-stream" and bool(_HTML_START.match(data))
    )
    text = decode(data, job.charset, markup=is_html or job.media_type.endswith("xml"))
    if len(_CONTROL.findall(start := text[:4096])) * 100 > len(start):
        raise ToolError(
            "It is not a page, a PDF, text or an image. With a sandbox, download it there."
        )
    text = text.replace("\0", "")
    if not (is_html and "<" in text):
        return Result(_bounded(text))
    from hostler.tools.web.html import convert

    text, refresh = convert(_CONTROL.sub("", text), job.url, full=job.full)
    return Result(_bounded(text), refresh=refresh)


def _bounded(text: str) -> bytes:
    if len(data := text.encode(errors="replace")) <= MOST_TEXT_BYTES:
        return data
    note = f"\n[The rest, after {MOST_TEXT_BYTES // 2**20} MB of text, was left out.]"
    return (data[:MOST_TEXT_BYTES].decode(errors="ignore") + note).encode()


def _pdf(data: bytes) -> str:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise ToolError("The PDF needs a password.")
    parts, size, deadline = [], 0, monotonic() + PDF_SECONDS
    for number, page in enumerate(reader.pages, 1):
        if size > MOST_TEXT_BYTES or monotonic() > deadline:
            parts.append(f"[PDF pages {number} to {len(reader.pages)} were left out: too long.]")
            break
        try:
            size += len(text := page.extract_text().strip())
        except Exception:  # one damaged page should not cost the rest
            text = "[This page could not be read.]"
        parts.append(f"## PDF page {number}\n\n{text}")
    if not size:
        raise ToolError(
            "The PDF has no text that can be read, so it may be a scan. With a sandbox, download "
            "it there and use `read`."
        )
    return "\n\n".join(parts)
