"""What a message or a tool result is made of."""

from collections.abc import Iterable

from msgspec import Struct


class Text(Struct, tag="text"):
    text: str


class Image(Struct, tag="image"):
    """Either base64 `data` with its `media_type`, or a `url` that the provider fetches."""

    media_type: str | None = None
    data: str | None = None
    url: str | None = None


class Document(Struct, tag="document"):
    """One of base64 `data`, plain `text`, or a `url` that the provider fetches."""

    media_type: str | None = None
    data: str | None = None
    text: str | None = None
    url: str | None = None
    title: str | None = None
    context: str | None = None


class SearchResult(Struct, tag="search_result"):
    source: str
    title: str
    passages: list[str]
    citations: bool = False


Content = Text | Image | Document | SearchResult


def text_of(content: Iterable[Content]) -> str:
    return "\n".join(block.text for block in content if isinstance(block, Text))
