"""Content blocks, from the wire to the core's and back."""

from collections.abc import Iterable
from typing import assert_never

from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.core.content import Content, Document, Image, SearchResult, Text
from hostler.core.errors import Invalid


class TextBlock(Body, tag="text"):
    text: str
    cache_control: Json | None = None  # a hint: Hostler places its own cache marks


class Base64Source(Body, tag="base64"):
    media_type: str
    data: str


class TextSource(Body, tag="text"):
    media_type: str
    data: str


class UrlSource(Body, tag="url"):
    url: str


class FileSource(Body, tag="file"):
    file_id: str


class ImageBlock(Body, tag="image"):
    source: Base64Source | UrlSource | FileSource


class DocumentBlock(Body, tag="document"):
    source: Base64Source | TextSource | UrlSource | FileSource
    title: str | None = None
    context: str | None = None


class Citations(Body):
    enabled: bool


class SearchResultBlock(Body, tag="search_result"):
    source: str
    title: str
    content: list[TextBlock]
    citations: Citations


class RedactedBlock(Body, tag="redacted"):
    pass


MessageBlock = TextBlock | ImageBlock | DocumentBlock | RedactedBlock
ResultBlock = MessageBlock | SearchResultBlock


def parse_content(blocks: Iterable[ResultBlock]) -> list[Content]:
    return [_parse(block) for block in blocks]


def _parse(block: ResultBlock) -> Content:
    match block:
        case TextBlock():
            return Text(block.text)
        case ImageBlock():
            return Image(**_source(block.source))
        case DocumentBlock():
            return Document(**_source(block.source), title=block.title, context=block.context)
        case SearchResultBlock():
            passages = [passage.text for passage in block.content]
            return SearchResult(block.source, block.title, passages, block.citations.enabled)
        case RedactedBlock():
            raise Invalid("A client cannot send a redacted block. Leave it out.", param="content")


def _source(source: Base64Source | TextSource | UrlSource | FileSource) -> dict[str, str]:
    if isinstance(source, FileSource):
        return {"file_id": source.file_id}
    if isinstance(source, Base64Source | TextSource):
        field = "data" if isinstance(source, Base64Source) else "text"
        return {"media_type": source.media_type, field: source.data}
    return {"url": source.url}


def render_content(content: Iterable[Content]) -> list[object]:
    return [block if isinstance(block, Text) else _render(block) for block in content]


def _render(block: Image | Document | SearchResult) -> Json:
    match block:
        case Image():
            return {"type": "image", "source": _render_source(block)}
        case Document():
            source = _render_source(block)
            return {
                "type": "document",
                "source": source,
                "title": block.title,
                "context": block.context,
            }
        case SearchResult():
            return {
                "type": "search_result",
                "source": block.source,
                "title": block.title,
                "content": [Text(passage) for passage in block.passages],
                "citations": {"enabled": block.citations},
            }
        case _:
            assert_never(block)


def _render_source(block: Image | Document) -> Json:
    if block.file_id is not None:
        return {"type": "file", "file_id": block.file_id}
    if block.url is not None:
        return {"type": "url", "url": block.url}
    if isinstance(block, Document) and block.text is not None:
        return {"type": "text", "media_type": "text/plain", "data": block.text}
    return {"type": "base64", "media_type": block.media_type, "data": block.data}
