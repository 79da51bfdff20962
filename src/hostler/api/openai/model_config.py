"""An agent's settings for its model."""

from typing import Literal

from msgspec import UNSET, UnsetType, field
from msgspec.structs import replace

from hostler.api.decoding import Body
from hostler.api.openai.draft import Draft
from hostler.api.pages import Json
from hostler.core.errors import Invalid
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
        tune(draft, tier=None if fields.service_tier == "auto" else fields.service_tier)
    if fields.compaction is not UNSET:
        draft.hint("compaction", fields.compaction and {"async": False})
    if fields.text is not UNSET:
        _shape(draft, fields.text or TextOptions())
    if fields.experimental is not UNSET:
        aware = (fields.experimental or Experimental(False)).time_awareness
        draft.set(time_aware=draft.spec.time_aware if aware is UNSET else aware)


def tune(draft: Draft, **changes: object) -> None:
    model = draft.spec.model
    draft.set(model=replace(model, tuning=replace(model.tuning, **changes)))


def _reason(draft: Draft, reasoning: Reasoning) -> None:
    if reasoning.effort is not UNSET:
        persistent = reasoning.effort == "persistent"
        draft.set(model=replace(draft.spec.model, effort="max" if persistent else reasoning.effort))
        draft.hint("persistent", persistent)
    if reasoning.summary is not UNSET:
        tune(draft, summary=reasoning.summary)


def _shape(draft: Draft, text: TextOptions) -> None:
    form = text.format or TextFormat("text")
    if (form.type == "json_schema") != (form.schema is not None):
        problem = "A format has a `schema` if its type is json_schema, and only then."
        raise Invalid(problem, param=draft.at("text.format.schema"))
    draft.set(extensions=replace(draft.spec.extensions, output_schema=form.schema))
    tune(draft, verbosity=None if text.verbosity == "medium" else text.verbosity)


def render(spec: AgentSpec) -> Json:
    model, tuning, schema = spec.model, spec.model.tuning, spec.extensions.output_schema
    persistent = model.effort == "max" and spec.echo.get("persistent")
    form = {"type": "text"} if schema is None else {"type": "json_schema", "schema": schema}
    return {
        "model": model.id,
        "reasoning": {
            "effort": "persistent" if persistent else model.effort,
            "summary": tuning.summary,
        },
        "text": {"format": form, "verbosity": tuning.verbosity or "medium"},
        "service_tier": tuning.tier or "auto",
        "compaction": spec.echo.get("compaction"),
        "experimental": {"time_awareness": spec.time_aware},
    }
