"""The edit tool."""

import asyncio
import re
from bisect import bisect_left
from collections.abc import Iterator

from msgspec import Struct

from hostler.tools.base import BadInput, ToolContext, ToolError
from hostler.tools.define import tool
from hostler.tools.endings import with_endings
from hostler.tools.files import MAX_FILE_BYTES, FilePath, change_lock, file_access, load, save

MAX_REPLACEMENTS = 100_000


class EditArguments(Struct):
    file_path: FilePath
    old_string: str
    new_string: str
    replace_all: bool = False


@tool(EditArguments)
async def edit(context: ToolContext, arguments: EditArguments) -> str:
    """Replace exact text in a file. `old_string` must occur once, unless `replace_all` is set."""
    path, old, new = arguments.file_path, arguments.old_string, arguments.new_string
    if not old:
        raise BadInput("`old_string` is empty. Quote the text to replace, or use write.")
    sandbox = await context.sandbox()
    async with change_lock(sandbox), file_access("edit", path):
        data = await load(sandbox, path, MAX_FILE_BYTES)
        data, count = await asyncio.to_thread(
            replace, data, old.encode(), new.encode(), everywhere=arguments.replace_all
        )
        await save(sandbox, path, data)
    return f"Edited {path}: {count} replacement{'s' if count > 1 else ''}."


def replace(data: bytes, old: bytes, new: bytes, *, everywhere: bool) -> tuple[bytes, int]:
    """Models write LF whatever a file uses, so text without CR also matches and takes on CRLF."""
    spans = list(_find(data, old))
    if not spans:
        raise ToolError(
            "`old_string` was not found. Read the file, and quote it exactly, whitespace included."
        )
    if len(spans) > 1 and not everywhere:
        raise ToolError(
            f"`old_string` appears {len(spans)} times. Quote more of the text around it, so that "
            "it is unique, or set `replace_all`."
        )
    adapts = b"\n" in new and b"\r" not in old + new and b"\r\n" in data
    result, done, line_end = bytearray(), 0, -1
    for start, end in spans:
        text = new
        if adapts:
            if line_end < start:
                line_end = found if (found := data.find(b"\n", start)) >= 0 else len(data)
                neighbour = found if found >= 0 else data.rfind(b"\n")
                ending = b"\r\n" if data.endswith(b"\r", 0, neighbour) else b"\n"
            text = with_endings(new, data[start:end], ending)
        result += data[done:start] + text
        done = end
        if len(result) > 2 * MAX_FILE_BYTES:
            raise ToolError("The edited file would be too large. Use bash instead.")
    return bytes(result + data[done:]), len(spans)


def _find(data: bytes, old: bytes) -> Iterator[tuple[int, int]]:
    text, removed = data, []
    if b"\n" in old and b"\r" not in old:
        text = data.replace(b"\r\n", b"\n")
        # Where each CRLF is in `text`.
        removed = [crlf.start() - index for index, crlf in enumerate(re.finditer(b"\r\n", data))]
    if text.count(old) > MAX_REPLACEMENTS:
        raise ToolError("`old_string` appears too many times. Quote more text, or use bash.")
    end = 0
    while (start := text.find(old, end)) >= 0:
        end = start + len(old)
        yield start + bisect_left(removed, start), end + bisect_left(removed, end)
