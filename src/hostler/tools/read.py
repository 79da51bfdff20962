"""The read tool."""

import base64
import posixpath
import shlex
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from msgspec import Meta, Struct

from hostler.core.content import Content, Document
from hostler.sandbox.base import FileError
from hostler.sandbox.files import absolute
from hostler.sandbox.output import character_start
from hostler.tools.base import BadInput, ToolContext, ToolOutput
from hostler.tools.define import tool
from hostler.tools.files import FilePath, file_access, read_up_to
from hostler.tools.images import BadImage, looks_like_image, prepare_image

MAX_BYTES = 110_000
MAX_LINES = 5000
MAX_MEDIA_BYTES = 20 * 2**20
_SNIFF_BYTES = 4096

Chunks = AsyncGenerator[bytes, None]


class ReadArguments(Struct):
    file_path: FilePath
    view_range: Annotated[
        list[int], Meta(description="[first, last] lines, from 1. A last of 0 means to the end.")
    ] = []


@tool(ReadArguments, read_only=True)
async def read(context: ToolContext, arguments: ReadArguments) -> ToolOutput | str:
    """Read a text file, an image or a PDF. Long text is cut, with a note on how to read on."""
    path, view_range = arguments.file_path, arguments.view_range or [1, 0]
    if len(view_range) != 2 or 0 < view_range[1] < view_range[0]:
        raise BadInput("`view_range` must be [first, last] with first <= last, such as [1, 200].")
    sandbox = await context.sandbox()
    async with file_access("read", path), aclosing(sandbox.read_file(path)) as chunks:
        await read_up_to(chunks, _SNIFF_BYTES, data := bytearray())
        binary = b"\0" in data[:_SNIFF_BYTES]
        is_pdf = data.startswith(b"%PDF-") and (binary or path.lower().endswith(".pdf"))
        # Only a GIF's signature could begin a text, and a real one has a NUL soon after.
        if is_pdf or (looks_like_image(data) and (binary or not data.startswith(b"GIF"))):
            if arguments.view_range:
                raise BadInput("Images and PDFs have no lines. Leave out `view_range`.")
            if not await read_up_to(chunks, MAX_MEDIA_BYTES, data):
                raise FileError(f"It is larger than {MAX_MEDIA_BYTES // 2**20} MB")
            return ToolOutput([_pdf(data, path) if is_pdf else await _image(data)])
        if binary:
            raise FileError("It is binary, and not an image or a PDF")
        return await _lines(chunks, data, path, max(view_range[0], 1), view_range[1])


async def _image(data: bytearray) -> Content:
    try:
        return await prepare_image(bytes(data))
    except BadImage as error:
        raise FileError(str(error)) from None


def _pdf(data: bytearray, path: str) -> Content:
    if b"%%EOF" not in data[-2048:]:
        raise FileError("The PDF is incomplete")
    encoded = base64.b64encode(data).decode()
    return Document("application/pdf", encoded, title=posixpath.basename(path))


async def _lines(chunks: Chunks, data: bytearray, path: str, first: int, last: int) -> str:
    """Lines `first` to `last` of `data` and then `chunks`, or as many as fit."""
    line, offset = 1, 0
    while (count := data.count(b"\n")) < first - line:
        line, offset = line + count, offset + len(data)
        unfinished = bool(data) and not data.endswith(b"\n")
        data.clear()
        if await read_up_to(chunks, 0, data):
            return f"[The file has only {line - 1 + unfinished} lines.]"
    rest = bytearray(data.split(b"\n", first - line)[-1])
    offset += len(data) - len(rest)
    ended = await read_up_to(chunks, MAX_BYTES, rest)

    lines = rest[: MAX_BYTES + 1].split(b"\n")
    if not ended:
        lines.pop()  # it may be only part of a line
    if not lines:
        cut = character_start(rest, MAX_BYTES)
        more = f"tail -c +{offset + cut + 1} {shlex.quote(absolute(path))} | head -c 30000"
        return (
            f"{rest[:cut].decode(errors='replace')}\n[Line {first} is cut after {cut} bytes. For "
            f"more of it, run `{more}` in bash. For later lines, use view_range [{first + 1}, 0].]"
        )
    wanted = lines[: last - first + 1] if last > 0 else lines
    complete = ended or (last > 0 and first + len(wanted) > last)
    # What follows the final newline is not a line.
    if complete and len(wanted) - (not wanted[-1]) <= MAX_LINES:
        return b"\n".join(wanted).decode(errors="replace")
    shown = wanted[:MAX_LINES]
    text, following = b"\n".join(shown).decode(errors="replace"), first + len(shown)
    return (
        f"{text}\n[Lines {first} to {following - 1} are shown. "
        f"To read on, use view_range [{following}, {max(last, 0)}].]"
    )
