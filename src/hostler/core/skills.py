"""Skills and their versions, how an agent names them, and how they reach its prompt."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from hostler.core.content import Strict
from hostler.core.errors import Invalid
from hostler.core.extensions import Extensions
from hostler.core.ids import now

Mode = Literal["progressive", "budgeted", "tool", "inline"]

_SETTINGS = {
    "skill_mount": "progressive, budgeted, tool or inline",
    "skill_list_budget": "a share of the window, above 0 and up to 1",
    "skill_description_max_chars": "a whole number above 0",
}


class SkillChoice(Strict):
    """`skill_id` may be a skill's name, as it is for those that Anthropic hosts."""

    skill_id: str
    version: str = "latest"
    source: Literal["custom", "anthropic"] = "custom"


class Header(Struct, frozen=True, omit_defaults=True):
    """What a skill says of itself. An `unlisted` one is loaded only when a message calls for it."""

    name: str
    description: str
    triggers: tuple[str, ...] = ()
    always: bool = False
    unlisted: bool = False


class SkillVersion(Struct, kw_only=True):
    """It never changes. Its files are one zip in the blob store, in a folder of its name."""

    id: str
    skill_id: str
    number: int
    header: Header
    digest: str
    size: int
    files: int
    created_at: datetime = field(default_factory=now)


class Mounting(Struct, frozen=True):
    skill_mount: Mode = "progressive"
    skill_list_budget: float = 0.02
    skill_description_max_chars: int = 1024


def mounting(extensions: Extensions, metadata: Mapping[str, str]) -> Mounting:
    """`_oma` beats the metadata. Raises Invalid for a mistyped setting."""
    chosen: dict[str, Any] = {}
    for key, text in metadata.items():
        if not (name := _setting_meant(key)):
            continue
        value = _value(name, text)
        if key == name and value is None:
            raise Invalid(f"{name} is {_SETTINGS[name]}, not {text!r}.", param=f"metadata.{key}")
        # A similar key with some other kind of value is the user's own.
        if key != name and value is not None:
            raise Invalid(f"There is no setting {key}. Write {name}.", param=f"metadata.{key}")
        if key == name:
            chosen[name] = value
    chosen |= {name: value for name in _SETTINGS if (value := getattr(extensions, name))}
    return Mounting(**chosen)


def _setting_meant(key: str) -> str | None:
    if not key.lower().startswith("sk"):
        return None
    from difflib import get_close_matches

    return next(iter(get_close_matches(key.lower(), _SETTINGS, 1, 0.85)), None)


def _value(name: str, text: str) -> Any:
    try:
        return getattr(msgspec.convert({name: text.strip()}, Extensions, strict=False), name)
    except msgspec.ValidationError:
        return None
