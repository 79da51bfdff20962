"""Rules that several of this API's bodies share."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, UnsetType

from hostler.core.errors import Unsupported

MetadataPatch = dict[str, str | None] | UnsetType | None


def patched(metadata: Mapping[str, str], patch: MetadataPatch) -> dict[str, str]:
    """Updates are per key, and a null deletes its key."""
    merged = {**metadata, **(patch or {})}
    return {key: value for key, value in merged.items() if value is not None}


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not UNSET}


def refuse(value: object, param: str, feature: str) -> None:
    """Refuse a field that asks for something, since it could not take effect."""
    if value:
        raise Unsupported(f"This server does not support {feature}. Remove `{param}`.", param=param)
