"""Reading the parts of a body, with errors that give the field's whole path."""

from typing import TypeVar

from msgspec import Raw, Struct

from hostler.api.decoding import decode_body
from hostler.core.errors import Invalid

T = TypeVar("T")


class _Variant(Struct):
    type: str | None = None
    role: str | None = None


def parse(raw: Raw, kind: type[T], param: str) -> T:
    try:
        return decode_body(bytes(raw), kind)
    except Invalid as error:
        path = f"{param}.{error.param}" if error.param else param
        raise Invalid(f"{error.message} (in `{param}`)", param=path) from None


def variant(raw: Raw, param: str) -> str | None:
    """An object's role or type, so that one that is not served is refused whatever its fields."""
    found = parse(raw, _Variant, param)
    return found.role or found.type
