"""What an SDK's strict validation lets through: extra and absent fields, and times as numbers."""

import re
from collections import defaultdict
from datetime import datetime

import pydantic

_INTERFACE = re.compile(r"^export interface (\w+)[^{\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_ALWAYS_THERE = re.compile(r"^    (\w+):", re.MULTILINE)


def required_fields(folder):
    """By type. Only the TypeScript SDK tells a nullable field from an optional one."""
    required = defaultdict(set)
    for path in folder.rglob("*.d.ts"):
        for name, body in _INTERFACE.findall(path.read_text()):
            required[name] |= set(_ALWAYS_THERE.findall(body))
    return required


def faults(parsed, raw, required):
    """Such as `extra Type.field`, for a parsed response and the JSON that it came from."""
    if isinstance(parsed, list):
        for pair in zip(parsed, raw, strict=True):
            yield from faults(*pair, required)
    elif isinstance(parsed, pydantic.BaseModel):
        kind = type(parsed).__name__.partition("[")[0]
        known = {field.alias or name: name for name, field in type(parsed).model_fields.items()}
        yield from (f"extra {kind}.{name}" for name in raw.keys() - known.keys())
        absent = (required.get(kind, set()) & known.keys()) - raw.keys()
        yield from (f"absent {kind}.{name}" for name in absent)
        for name in raw.keys() & known.keys():
            value = getattr(parsed, known[name])
            if isinstance(value, datetime) and not (isinstance(raw[name], str) and value.tzinfo):
                yield f"not RFC 3339 {kind}.{name}"
            yield from faults(value, raw[name], required)
