"""Turns a request's bytes into typed values, or into an error that names the field."""

import codecs
import re
from functools import cache
from typing import Any, TypeVar, get_origin
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct

from hostler.core.errors import Invalid, Unsupported

T = TypeVar("T")

_LOCATION = re.compile(r" - at `\$\.?(.*)`$")
_FIELD = re.compile(r"(?:unknown|required) field `([^`]*)`")


class Body(Struct, forbid_unknown_fields=True, kw_only=True):
    """A field that we do not know could not take effect, so it is refused."""


def refuse(asked: object, param: str, feature: str, instead: str = "") -> None:
    """Refuse a field that asks for something, since it could not take effect."""
    if asked:
        way_forward = instead or f"Remove `{param}`."
        raise Unsupported(f"Hostler does not support {feature} here. {way_forward}", param=param)


def decode_body(body: bytes, kind: type[T]) -> T:
    """Action POSTs declare JSON and send nothing, which counts as an empty object."""
    try:
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8) or b"{}", type=kind)
    except msgspec.ValidationError as error:
        raise _invalid("request body", error) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Invalid(f"The request body is not valid JSON in UTF-8: {error}") from None
    except RecursionError:
        raise Invalid("The request body is nested too deeply.") from None


def decode_query(query_string: bytes, kind: type) -> Any:
    """Lists come as `name[]=a&name[]=b`, with or without the brackets. Unknown keys are ignored."""
    lists = _list_fields(kind)
    values: dict[str, Any] = {}
    for key, value in parse_qsl(query_string.decode("latin-1")):
        if "\0" in value:
            raise Invalid("A query parameter holds a NUL character.", param=key[:100])
        if (name := key.removesuffix("[]")) in lists:
            values.setdefault(name, []).append(value)
        else:
            values[key] = value
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid("query", error) from None


@cache
def _list_fields(kind: type) -> set[str]:
    return {f.encode_name for f in msgspec.structs.fields(kind) if get_origin(f.type) is list}


def _invalid(part: str, error: msgspec.ValidationError) -> Invalid:
    problem = str(error)
    steps = (match[1] for pattern in (_LOCATION, _FIELD) if (match := pattern.search(problem)))
    param = ".".join(step for step in steps if step)[:200]
    return Invalid(f"Invalid {part}: {problem[:500]}", param=param or None)
