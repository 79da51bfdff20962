"""A call's arguments as models write them. Only what can mean one thing is repaired."""

import json
import re
from typing import Any

import msgspec

from hostler.core.limits import MAX_NESTING, too_deep

CUT_OFF = (
    "The call was cut off before its arguments were complete, so it did not run. "
    "Send it again, in smaller parts if it was long."
)
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])", re.DOTALL)
_LENIENT = json.JSONDecoder(strict=False)  # line breaks inside strings
_TYPES = {
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "string": (str,),
    "null": (type(None),),
}


class Unusable(Exception):
    """The message is for the model."""


def parse_arguments(raw: str, schema: dict[str, Any] | None) -> dict[str, Any]:
    try:
        value = _parse(raw)
        if isinstance(value, str):  # encoded twice
            value = _parse(value)
    except (ValueError, RecursionError) as error:
        if raw.lstrip().startswith("{") and _unclosed(raw):
            raise Unusable(CUT_OFF) from None
        raise Unusable(
            f"The arguments were not valid JSON ({error}), so the call did not run."
        ) from None
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Unusable("The arguments must be a JSON object, so the call did not run.")
    # Counting brackets is much cheaper than walking, and rules out most values.
    if raw.count("{") + raw.count("[") >= MAX_NESTING and too_deep(value):
        raise Unusable("The arguments were nested too deeply, so the call did not run.")
    return _fit_object(value, schema) if schema else value


def _parse(raw: str) -> Any:
    try:
        return msgspec.json.decode(raw)
    except ValueError:
        pass
    text = fenced[1] if (fenced := _FENCE.fullmatch(raw.strip())) else raw
    text = _TRAILING_COMMA.sub(lambda found: found[1] or "", text).strip()
    # Gateways put "{}" before the real arguments, or send them whole again after the pieces.
    kept = None
    for _ in range(4):
        if not text:
            break
        value, end = _LENIENT.raw_decode(text)
        if kept and value not in (kept, {}):
            raise ValueError("there is more than one value")
        kept, text = kept or value, text[end:].lstrip()
    if text:
        raise ValueError("there is more than one value")
    # The standard parser lets through NaN and lone surrogates, which cannot be stored.
    clean = json.dumps(kept, allow_nan=False, ensure_ascii=False).encode(errors="replace")
    return msgspec.json.decode(clean)


def _unclosed(raw: str) -> bool:
    bare = re.sub(_STRING, "", raw, flags=re.DOTALL)
    return bare.count("{") > bare.count("}")


def _fit_object(value: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return value
    fitted = {}
    for name, item in value.items():
        wanted = properties.get(name)
        # A null where none is allowed is how some models leave out an optional argument.
        if item is None and (types := _types_of(wanted)) and type(None) not in types:
            required = schema.get("required")
            if not (isinstance(required, list) and name in required):
                continue
        fitted[name] = _fit(item, wanted)
    return fitted


def _types_of(schema: Any) -> tuple[type, ...]:
    """The Python types that a schema allows; none if it does not plainly say."""
    if not isinstance(schema, dict):
        return ()
    names = schema.get("type")
    if isinstance(names, str):
        return _TYPES.get(names, ())
    options = [{"type": n} for n in names] if isinstance(names, list) else schema.get("anyOf")
    each = [_types_of(option) for option in options] if isinstance(options, list) else []
    return sum(each, ()) if all(each) else ()


def _fit(value: Any, schema: Any) -> Any:
    types = _types_of(schema)
    if not types:
        return value
    if type(value) not in types:
        value = _convert(value, types)
    if isinstance(value, dict):
        return _fit_object(value, schema)
    if isinstance(value, list):
        return [_fit(item, schema.get("items")) for item in value]
    return value


def _convert(value: Any, types: tuple[type, ...]) -> Any:
    meant = value
    if isinstance(value, str):
        try:
            meant = msgspec.json.decode(value.lower() if value in ("True", "False") else value)
        except (ValueError, RecursionError):
            return value
    if type(meant) is float and float not in types and int in types and meant.is_integer():
        meant = int(meant)
    elif type(value) is int and str in types:
        meant = str(value)
    return meant if type(meant) in types and not too_deep(meant, MAX_NESTING // 2) else value
