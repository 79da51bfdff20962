"""The Tool seam."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from msgspec import Struct

from hostler.core.content import Content
from hostler.core.conversation import ToolDefinition
from hostler.sandbox.base import Sandbox


class ToolError(Exception):
    """A failure addressed to the model: it says what to do differently."""


class ToolOutput(Struct):
    content: list[Content]
    is_error: bool = False
    exit_code: int | None = None


class ToolContext(Protocol):
    @property
    def thread_id(self) -> str: ...

    async def sandbox(self) -> Sandbox: ...


@dataclass(frozen=True, slots=True)
class Tool:
    """`run` gets the model's arguments unchecked. Cancelling it stops what it started.

    Only a `read_only` tool is run again after a crash.
    """

    definition: ToolDefinition
    run: Callable[[ToolContext, dict[str, Any]], Awaitable[ToolOutput]]
    read_only: bool = False
