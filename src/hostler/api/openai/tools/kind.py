"""What it takes to serve one type of tool."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec import Raw

from hostler.api.openai.draft import Draft
from hostler.api.pages import Json
from hostler.core.specs import AgentSpec


@dataclass(frozen=True)
class ToolKind:
    """`read` replaces the draft's tools of this type with those given, which may be none.

    Each comes with its path in the request. `render` is told whether the agent is a saved one.
    `start` runs for a new session, whoever gave its tools, and again when they are replaced.
    """

    read: Callable[[Draft, dict[str, Raw]], None]
    render: Callable[[AgentSpec, bool], Iterable[Json]]
    start: Callable[[Draft], None] | None = None
