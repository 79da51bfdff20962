"""Loads, checks and shrinks what clients attach, before a model can choke on it."""

import base64

from msgspec.structs import replace

from hostler.core.content import Content, Document, Image, Text, decode_text
from hostler.core.context import SessionContext
from hostler.core.errors import NotFound, TooLarge
from hostler.core.limits import MAX_BODY_BYTES
from hostler.core.records import ErrorRaised, Failure, Record, ToolResult, UserMessage
from hostler.tools.images import BadImage, looks_like_image, prepare_image


class _Unreadable(Exception):
    pass


def has_attachments(record: Record) -> bool:
    """The server's own tools return images that are already checked."""
    if type(record) is UserMessage or (type(record) is ToolResult and record.by != "server"):
        return any(map(_needs_work, record.content))
    return False


async def with_attachments(context: SessionContext, record: Record, report: bool) -> Record:
    """A copy for the model. The log keeps what was sent, and if `report`, what was left out."""
    assert isinstance(record, UserMessage | ToolResult)
    content, errors, room = list(record.content), [], MAX_BODY_BYTES
    for index, block in enumerate(content):
        if not (isinstance(block, Image | Document) and _needs_work(block)):
            continue
        try:
            if room < 0:
                raise TooLarge(f"Those before it take over {MAX_BODY_BYTES >> 20} MB")
            content[index] = loaded = await _load(context, block)
            room -= len(loaded.data or getattr(loaded, "text", ""))
        except (NotFound, TooLarge, BadImage, _Unreadable) as error:
            noun = "An image" if isinstance(block, Image) else "A document"
            message = f"{noun} was left out. {str(error).removesuffix('.')}."
            content[index] = Text(f"[{message}]")
            cause = "file_not_found" if isinstance(error, NotFound) else "media_processing_failed"
            details = {"cause": cause, "record_id": record.id, "content_index": str(index)}
            errors.append(
                ErrorRaised(failure=Failure("resource", message, details), will_retry=True)
            )
    if report and errors:
        context.append(*errors)
    return replace(record, content=content)


def _needs_work(block: Content) -> bool:
    if isinstance(block, Image):
        return not block.url
    return isinstance(block, Document) and block.file_id is not None


async def _load(context: SessionContext, block: Image | Document) -> Image | Document:
    if block.file_id is None:
        try:
            data = base64.b64decode(block.data or "")
        except ValueError:
            raise _Unreadable("It is not valid base64") from None
        return await prepare_image(data)
    name, data = await context.read_attachment(block.file_id)
    if isinstance(block, Image) or looks_like_image(data):
        return await prepare_image(data)
    block = replace(block, file_id=None, title=block.title or name)
    if data.startswith(b"%PDF-"):
        return replace(block, media_type="application/pdf", data=base64.b64encode(data).decode())
    return replace(block, media_type="text/plain", text=_text(name, data) or "(empty file)")


def _text(name: str, data: bytes) -> str:
    if (text := decode_text(data)) is not None:
        return text
    raise _Unreadable(f"{name} is not a PDF, or text in UTF-8 or UTF-16. Mount it as a resource")
