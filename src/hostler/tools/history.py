"""The search_history tool, which an agent gets once its history has been shortened."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from hostler.core.content import text_of
from hostler.core.records import (
    AgentMessage,
    MessageReceived,
    Record,
    ToolCall,
    ToolResult,
    UserMessage,
)
from hostler.tools.base import BadInput, ToolContext
from hostler.tools.define import tool

MOST_MATCHES = 10
SNIPPET = 300
PAGE = 6000

Position = Annotated[int, Meta(ge=0, lt=2**53)]


class HistoryArguments(Struct):
    query: Annotated[str, Meta(max_length=500, description="Words that must all occur.")] = ""
    before: Annotated[Position, Meta(description="Search only entries older than this.")] = 0
    entry: Annotated[Position, Meta(description="Read this entry instead of searching.")] = 0
    offset: Position = 0


@tool(HistoryArguments, read_only=True)
async def search_history(context: ToolContext, arguments: HistoryArguments) -> str:
    """Search all of this conversation, including what was summarised or cut. Newest first."""
    if arguments.entry:
        return await _read(context, arguments.entry, arguments.offset)
    if not (words := arguments.query.lower().split()):
        raise BadInput("Give a `query`, or the number of an `entry`.")
    found: list[str] = []
    own_results: dict[str, str] = {}
    async for record in context.history(arguments.before or None):
        if isinstance(record, ToolCall) and record.name == "search_history":
            # Earlier searches echo what they found. Their results came up just before them.
            if echo := own_results.pop(record.id, None):
                found.remove(echo)
            continue
        who, text = _entry(record)
        if all(word in text.lower() for word in words):
            if len(found) == MOST_MATCHES:
                return "\n".join([*found, f"[For older matches, pass before={record.seq + 1}.]"])
            start = max(text.lower().index(words[0]) - SNIPPET // 3, 0)
            found.append(f"[entry {record.seq}, offset {start}] {who}: {text[start:][:SNIPPET]}")
            if isinstance(record, ToolResult):
                own_results[record.call_id] = found[-1]
    return "\n".join(found) or "No matches."


async def retold(context: ToolContext, most: int) -> str:
    """The end of the conversation, in at most that many characters, for another model."""
    entries: list[str] = []
    async for record in context.history():
        who, text = _entry(record)
        if text:
            entries.append(f"{'agent' if who == 'you' else who}: {text[:PAGE]}")
            if (most := most - len(entries[-1])) < 0:
                entries[-1] = "[Earlier steps are left out.]"
                break
    return "\n".join(reversed(entries))


async def _read(context: ToolContext, seq: int, offset: int) -> str:
    record = await anext(context.history(seq + 1), None)
    who, text = _entry(record) if record and record.seq == seq else ("", "")
    if not text:
        raise BadInput(f"There is no entry {seq}. Find one with `query`.")
    more = f"\n[For more, pass offset={offset + PAGE}.]" if len(text) > offset + PAGE else ""
    return f"{who}: {text[offset : offset + PAGE]}{more}"


def _entry(record: Record) -> tuple[str, str]:
    match record:
        case UserMessage():
            return "user", text_of(record.content)
        case MessageReceived():
            return record.sender_name or "parent", text_of(record.content)
        case AgentMessage():
            return "you", record.text
        case ToolCall():
            return "call", f"{record.name} {msgspec.json.encode(record.input).decode()}"
        case ToolResult():
            return "result", text_of(record.content)
    return "", ""
