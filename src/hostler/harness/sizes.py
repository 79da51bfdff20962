"""Rough sizes in tokens. What providers report corrects them, so they need only be steady."""

import msgspec

from hostler.core.content import Content, Document, Image, Text
from hostler.core.conversation import AssistantEntry, Entry, ResultsEntry, UserEntry

CHARS_PER_TOKEN = 4
_FRAMING = 12
_IMAGE = 1600
_PDF_CHARS_PER_TOKEN = 40


def tokens_of(value: object) -> int:
    """Of anything that is sent as text or JSON."""
    return len(msgspec.json.encode(value)) // CHARS_PER_TOKEN


def content_tokens(content: list[Content]) -> int:
    tokens = _FRAMING
    for block in content:
        tokens += tokens_of(block.text) if type(block) is Text else _block_tokens(block)
    return tokens


def entry_tokens(entry: Entry) -> int:
    if type(entry) is AssistantEntry:
        return _FRAMING + tokens_of(entry.parts)
    if not isinstance(entry, ResultsEntry):
        assert isinstance(entry, UserEntry)
        return content_tokens(entry.content)
    tokens = 0
    for result in entry.results:
        tokens += _FRAMING + content_tokens(result.content)
    return tokens


def _block_tokens(block: Content) -> int:
    if isinstance(block, Image):
        return _IMAGE
    if isinstance(block, Document) and block.text is None:
        return _IMAGE + len(block.data or "") // _PDF_CHARS_PER_TOKEN
    return tokens_of(block)


def plain(content: list[Content]) -> str:
    """All the text in some content, with a note for each picture or PDF."""
    return "\n".join(map(_plain, content))


def _plain(block: Content) -> str:
    if isinstance(block, Text):
        return block.text
    if isinstance(block, Image):
        return "[an image]"
    if isinstance(block, Document):
        return f"[a document: {block.title or 'untitled'}]\n{block.text or ''}".strip()
    return "\n".join([f"[{block.title}, from {block.source}]", *block.passages])


def clip(text: str, tokens: int) -> str:
    """The start and the end of a text that is too long."""
    if (size := tokens_of(text)) <= tokens:
        return text
    return cut_middle(text, len(text) * max(tokens - 8, 0) // size)


def cut_middle(text: str, keep: int) -> str:
    tail = keep // 3
    left_out = f"\n[{len(text) - keep:,} characters left out]\n"
    return text[: keep - tail] + left_out + text[len(text) - tail :]
