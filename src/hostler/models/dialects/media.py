"""Content that a model cannot take as it is, turned into text."""

import base64
from collections.abc import Callable

from hostler.core.content import Content, Document, Image, SearchResult, Text
from hostler.core.conversation import Result

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
PDF = "application/pdf"


def is_picture(block: Content, *, by_url: bool = True) -> bool:
    if not isinstance(block, Image):
        return False
    return block.media_type in IMAGE_TYPES if block.data else by_url and bool(block.url)


def is_pdf(block: Content, *, by_url: bool = True) -> bool:
    if not isinstance(block, Document) or block.text is not None:
        return False
    return block.media_type in (PDF, None) and bool(block.data or (by_url and block.url))


def split(
    result: Result, takes: Callable[[Content], bool], *, mark_error: bool = True
) -> tuple[str, list[Content]]:
    """The text of a tool's result, and the attachments that have to travel beside it."""
    texts = [as_text(block) for block in result.content if not takes(block)]
    text = "\n".join(texts) or "The result is attached."
    if mark_error and result.is_error and text[:5].lower() != "error":
        text = f"Error: {text}"
    return text, [block for block in result.content if takes(block)]


def address(block: Image | Document) -> str:
    if block.data:
        return f"data:{block.media_type or PDF};base64,{block.data}"
    return block.url or ""


def as_text(block: Content) -> str:
    if isinstance(block, Text):
        return block.text
    if isinstance(block, SearchResult):
        return "\n".join([f"[Search result: {block.title} ({block.source})]", *block.passages])
    where = f" at {block.url}" if block.url and not block.url.startswith("data:") else ""
    if isinstance(block, Image):
        return f"[An image{where} was left out: this model cannot take it.]"
    text = block.text
    if text is None and block.data and (block.media_type or "").startswith("text/"):
        try:
            text = base64.b64decode(block.data).decode(errors="replace")
        except ValueError:
            text = None
    title = f"Document: {block.title}" if block.title else "A document"
    if text is None:
        return f"[{title}{where} was left out: this model cannot take it.]"
    return "\n".join(filter(None, (f"[{title}]", block.context, text)))
