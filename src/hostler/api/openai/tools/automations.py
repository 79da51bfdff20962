"""The `automations` tool: the agent schedules its own wakeups."""

from typing import Literal

from msgspec import Raw

from hostler.api.decoding import Body
from hostler.api.openai.draft import Draft
from hostler.api.openai.fields import parse
from hostler.api.openai.tools.kind import ToolKind
from hostler.api.pages import Json
from hostler.core.specs import AgentSpec


class Automations(Body):
    type: Literal["automations"]


def _read(draft: Draft, given: dict[str, Raw]) -> None:
    for param, raw in given.items():
        parse(raw, Automations, param)
    draft.set(wakeups=bool(given))


def _render(spec: AgentSpec, saved: bool) -> list[Json]:
    return [{"type": "automations"}] if spec.wakeups else []


AUTOMATIONS = ToolKind(_read, _render)
