"""An agent's settings for its model."""

from typing import Literal

from msgspec import UNSET, UnsetType, field
from msgspec.structs import replace

from hostler.api.decoding import Body, refuse
from hostler.api.openai.draft import Draft
from hostler.api.pages import Json
from hostler.core.specs import AgentSpec, Effort

ServiceTier = Literal["auto", "default", "flex", "priority", "fast", "ultrafast"]


class Reasoning(Body):
    effort: Effort | Literal["persistent"] | UnsetType | None = UNSET
    summary: Literal["auto", "concise", "detailed"] | UnsetType | None = UNSET


class TextFormat(Body):
    type: Literal["text", "json_schema"]
    schema: Json | None = None


class TextOptions(Body):
    format: TextFormat | None = None
    verbosity: Literal["low", "medium", "high"] | None = None


class Compaction(Body):
    is_async: bool | None = field(default=None, name="async")


class Experimental(Body):
    time_awareness: bool | UnsetType = UNSET


class ModelFields(Body, kw_only=True):
    """Omitted fields stay as they are, and a null resets."""

    model: str | UnsetType = UNSET
    reasoning: Reasoning | UnsetType | None = UNSET
    service_tier: ServiceTier | UnsetType | None = UNSET
    text: TextOptions | UnsetType | None = UNSET
    compaction: Compaction | UnsetType | None = UNSET
    experimental: Experimental | UnsetType | None = UNSET


def apply(draft: Draft, fields: ModelFields) -> None:
    if fields.model is not UNSET:
        draft.set(model=replace(draft.spec.model, id=fields.model))
    if fields.reasoning is not UNSET:
        _reason(draft, fields.reasoning or Reasoning(None, None))
    if fields.service_tier is not UNSET:
        draft.hint("service_tier", fields.service_tier != "auto" and fields.service_tier)
    if fields.compaction is not UNSET:
        draft.hint("compaction", fields.compaction and {"async": False})
    if isinstance(text := fields.text, TextOptions):
        typed = text.format and text.format != TextFormat("text")
        refuse(typed, draft.at("text.format"), "typed output")
        chosen = text.verbosity in ("low", "high")
        refuse(chosen, draft.at("text.verbosity"), "a choice of verbosity")
    if isinstance(fields.experimental, Experimental):
        aware = fields.experimental.time_awareness is True
        refuse(aware, draft.at("experimental.time_awareness"), "time awareness")


def _reason(draft: Draft, reasoning: Reasoning) -> None:
    if reasoning.effort is not UNSET:
        refuse(reasoning.effort == "persistent", draft.at("reasoning.effort"), "this effort")
        draft.set(model=replace(draft.spec.model, effort=reasoning.effort))
    if reasoning.summary is not UNSET:
        chosen = reasoning.summary in ("concise", "detailed")
        refuse(chosen, draft.at("reasoning.summary"), "a choice of reasoning summary")
        draft.hint("reasoning_summary", reasoning.summary)


def render(spec: AgentSpec) -> Json:
    return {
        "model": spec.model.id,
        "reasoning": {"effort": spec.model.effort, "summary": spec.echo.get("reasoning_summary")},
        "text": {"format": {"type": "text"}, "verbosity": "medium"},
        "service_tier": spec.echo.get("service_tier", "auto"),
        "compaction": spec.echo.get("compaction"),
        "experimental": {"time_awareness": False},
    }
