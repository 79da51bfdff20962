"""Checks and shrinks the images that clients send, before a model can choke on them."""

import base64
import binascii

from msgspec.structs import replace

from hostler.core.content import Content, Image, Text
from hostler.core.records import Record, ToolResult, UserMessage
from hostler.tools.images import BadImage, prepare_image


def has_images(record: Record) -> bool:
    """The server's own tools return images that are already checked."""
    if type(record) is UserMessage or (type(record) is ToolResult and record.by == "client"):
        return any(isinstance(block, Image) for block in record.content)
    return False


async def with_safe_images(record: Record) -> Record:
    """A copy for the model. The log keeps what was sent."""
    assert isinstance(record, UserMessage | ToolResult)
    return replace(record, content=[await _safe(block) for block in record.content])


async def _safe(block: Content) -> Content:
    if not isinstance(block, Image) or block.url:
        return block
    try:
        return await prepare_image(base64.b64decode(block.data or ""))
    except BadImage as error:
        return Text(f"[An image was left out. {error}.]")
    except (binascii.Error, ValueError):
        return Text("[An image was left out. It is not valid base64.]")
