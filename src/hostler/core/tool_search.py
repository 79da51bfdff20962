"""When an agent's MCP tools are kept out of the prompt until it searches for them."""

import msgspec
from msgspec import Struct

from hostler.core.errors import Invalid
from hostler.core.extensions import Extensions
from hostler.core.specs import AgentSpec

SEARCH = "tool_search"
INVOKE = "mcp_invoke"


class SearchSettings(Struct, frozen=True):
    """With `fixed`, found tools are called through INVOKE, and the tool list never changes."""

    mode: str = "auto"
    auto_threshold: float = 0.1
    limit: int = 8
    always_load: tuple[str, ...] = ()
    fixed: bool = False


_FIELDS = {SEARCH: "mode"} | {
    f"{SEARCH}_{name}": name for name in SearchSettings.__struct_fields__[1:]
}


def search_settings(spec: AgentSpec) -> SearchSettings:
    """From `_oma`, or else from metadata. Raises Invalid."""
    given = {key: _read(key, text) for key, text in spec.metadata.items() if key.startswith(SEARCH)}
    given |= {key: one for key in _FIELDS if (one := getattr(spec.extensions, key)) is not None}
    return msgspec.convert({_FIELDS[key]: one for key, one in given.items()}, SearchSettings)


def _read(key: str, text: str) -> object:
    param = f"metadata.{key}"
    if key not in _FIELDS:
        raise Invalid(f"There is no setting {key}. There are: {', '.join(_FIELDS)}.", param=param)
    try:
        value: object = text.strip()
        if _FIELDS[key] == "always_load":
            names = [name.strip() for name in text.split(",") if name.strip()]
            value = msgspec.json.decode(text) if text.lstrip().startswith("[") else names
        return getattr(msgspec.convert({key: value}, Extensions, strict=False), key)
    except msgspec.DecodeError as error:
        hint = " Use auto, on or off." if key == SEARCH else ""
        raise Invalid(
            f"The setting {key} cannot be {text!r}: {error}.{hint}", param=param
        ) from None
