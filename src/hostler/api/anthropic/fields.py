"""Rules that several of this API's bodies share."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, UnsetType

MetadataPatch = dict[str, str | None] | UnsetType | None


def patched(metadata: Mapping[str, str], patch: MetadataPatch) -> dict[str, str]:
    """Updates are per key, and a null deletes its key."""
    merged = {**metadata, **(patch or {})}
    return {key: value for key, value in merged.items() if value is not None}


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not UNSET}
