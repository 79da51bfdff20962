"""An MCP tool's result, as content that is safe to keep in a conversation."""

import base64
from contextlib import suppress
from typing import Any

import msgspec

from hostler.core.content import Content, Document, Image, Text
from hostler.sandbox.output import Capture
from hostler.tools.base import ToolOutput
from hostler.tools.images import BadImage, prepare_image

# What the log keeps. The harness shows the model a part that fits, and saves the rest to a file.
MAX_TEXT_BYTES = 2**20
MAX_MEDIA_BYTES = 8 * 2**20
MAX_MEDIA = 32
MAX_BLOCKS = 1000


async def to_output(result: dict[str, Any]) -> ToolOutput:
    blocks, kept = list(result.get("content", ())), _Kept()
    structured = result.get("structuredContent")
    if structured is not None and not _is_repeated(structured, blocks):
        blocks.append({"type": "text", "text": msgspec.json.encode(structured).decode()})
    for place, block in enumerate(blocks):
        if place == MAX_BLOCKS or kept.text_room < 1000:
            kept.content.append(Text(f"[{len(blocks) - place} more blocks left out]"))
            break
        await kept.add(block)
    return ToolOutput(kept.content or [Text("(no output)")], bool(result.get("isError")))


def _is_repeated(structured: Any, blocks: list[dict[str, Any]]) -> bool:
    """Servers are asked to send it as text too, and some wrap a plain text in one field."""
    values = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        values += structured.values()
    for text in (block["text"] for block in blocks if block["type"] == "text"):
        with suppress(msgspec.DecodeError, RecursionError):
            if text in values or msgspec.json.decode(text) in values:
                return True
    return bool(blocks) and blocks in values


class _Kept:
    def __init__(self) -> None:
        self.content: list[Content] = []
        self.text_room = MAX_TEXT_BYTES
        self._media = self._media_bytes = 0

    async def add(self, block: dict[str, Any]) -> None:
        match block:
            case {"type": "text", "text": text}:
                self._say(text)
            case {"type": "resource", "resource": {"text": text, "uri": uri}}:
                if (text := self._bounded(text)).strip():
                    self.content.append(Document(text=text, title=uri[:500]))
                else:
                    self._say(f"[{uri} is empty]")
            case {"type": "resource", "resource": {"blob": data, "uri": uri} as resource}:
                await self._add_data(data, resource.get("mimeType", "unknown"), uri[:500])
            case {"type": "resource_link", "uri": uri}:
                about = (block.get(key) for key in ("name", "mimeType", "description"))
                self._say(f"[resource {uri}: {', '.join(filter(None, about))}]")
            case {"data": data, "mimeType": kind}:
                await self._add_data(data, kind, block["type"])

    async def _add_data(self, encoded: str, kind: str, title: str) -> None:
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            self._say(f"[{title} is left out. It is not base64]")
            return
        if kind.startswith("text/") or kind.endswith(("json", "xml")):
            text = data.decode(errors="replace")
            await self.add({"type": "resource", "resource": {"text": text, "uri": title}})
        elif problem := await self._add_media(data, kind, title):
            self._say(f"[{title} ({kind}, {len(data):,} bytes) is left out. {problem}]")

    async def _add_media(self, data: bytes, kind: str, title: str) -> str | None:
        media: Image | Document
        self._media += 1
        if self._media > MAX_MEDIA:
            return f"A result has at most {MAX_MEDIA} of them"
        if kind.startswith("image/") or title == "image":
            try:
                media = await prepare_image(data)
            except BadImage as error:
                return str(error)
        elif data.startswith(b"%PDF-"):
            media = Document("application/pdf", base64.b64encode(data).decode(), title=title)
        else:
            return "A model cannot read this type"
        if (size := self._media_bytes + len(media.data or "")) > MAX_MEDIA_BYTES:
            return "The result is too large"
        self._media_bytes = size
        self.content.append(media)
        return None

    def _say(self, text: str) -> None:
        if (text := self._bounded(text)).strip():
            self.content.append(Text(text))

    def _bounded(self, text: str) -> str:
        (capture := Capture(self.text_room)).add(data := text.encode(errors="replace"))
        self.text_room -= len(data)
        return capture.text()
