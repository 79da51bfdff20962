"""The settings that a session takes at creation and in an update."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from hostler.api.decoding import Body, refuse
from hostler.api.openai import model_config, spend
from hostler.api.openai.draft import Draft
from hostler.core.errors import NotFound
from hostler.runtime.cards import no_such_model


class AccessPrograms(Body):
    cyber: str | None = None


class PromptCacheOptions(Body):
    ttl: Literal["30m", "12h"] = "30m"


class Expiration(Body):
    anchor: Literal["last_active_at"]
    minutes: Annotated[int, Meta(ge=1, le=10 * 366 * 24 * 60)]


class SessionFields(Body, kw_only=True):
    """Omitted fields stay as they are, and a null clears."""

    metadata: dict[str, str] | UnsetType | None = UNSET
    vault_ids: list[str] | UnsetType | None = UNSET
    expires_after: Expiration | UnsetType | None = UNSET
    prompt_cache_options: PromptCacheOptions | UnsetType | None = UNSET
    spend_control: spend.SpendControl | UnsetType | None = UNSET
    review: Literal["none", "auto_review"] | UnsetType = UNSET
    access_programs: AccessPrograms | UnsetType | None = UNSET


def apply(draft: Draft, fields: SessionFields) -> None:
    refuse(
        fields.review == "auto_review",
        "review",
        "automatic review, a service of OpenAI's,",
        "Use review 'none' and limit the sandbox's network.",
    )
    programs = fields.access_programs
    refuse(
        isinstance(programs, AccessPrograms) and programs.cyber not in (None, "standard"),
        "access_programs.cyber",
        "access programs, which exist only at OpenAI,",
        "Omit `access_programs`.",
    )
    if (expiry := fields.expires_after) is not UNSET:
        draft.settings["expires_after_minutes"] = expiry and expiry.minutes
    if fields.vault_ids is not UNSET:
        draft.vault_ids = fields.vault_ids or []
    if (cache := fields.prompt_cache_options) is not UNSET:
        model_config.tune(draft, cache_ttl=cache and cache.ttl)
    if fields.spend_control is not UNSET:
        spend.apply(draft, fields.spend_control)


def require_model(draft: Draft) -> None:
    model = draft.spec.model.id
    if draft.runtime.cards.connection(draft.tx, model) is None:
        raise NotFound(no_such_model(model), param=draft.at("model"), code="model_not_found")
