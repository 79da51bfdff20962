"""The write tool."""

from msgspec import Struct

from hostler.tools.base import ToolContext
from hostler.tools.define import tool
from hostler.tools.files import FilePath, change_lock, file_access, save


class WriteArguments(Struct):
    file_path: FilePath
    content: str


@tool(WriteArguments)
async def write(context: ToolContext, arguments: WriteArguments) -> str:
    """Create a file, or replace all of one. Missing folders are made."""
    path, data = arguments.file_path, arguments.content.encode()
    sandbox = await context.sandbox()
    async with change_lock(sandbox), file_access("write", path):
        await save(sandbox, path, data)
    return f"Wrote {len(data)} bytes to {path}."
