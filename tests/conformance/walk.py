"""The operations and parameters of an official SDK, found in the installed package."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

_VERBS = {"_get": "GET", "_get_api_list": "GET", "_post": "POST", "_delete": "DELETE"}
_VERBS |= {"_put": "PUT", "_patch": "PATCH"}
_TRANSPORT = {"return", "extra_headers", "extra_query", "extra_body", "timeout"}
_PLAIN = {str: "x", int: 1, float: 1.5, bool: True, NoneType: None, object: "x", Any: "x"}
_PLAIN[datetime] = "2030-01-01T00:00:00Z"


@dataclass(frozen=True)
class Operation:
    name: str  # as it is reached from the client, such as beta.agents.create
    method: str
    path: str
    function: Callable

    @cached_property
    def parameters(self):
        """The type of each argument that is not part of the path."""
        hints = get_type_hints(self.function, include_extras=True).items()
        return {k: t for k, t in hints if k not in _TRANSPORT and f"{{{k}}}" not in self.path}


def operations(resource, name, left_out=()):
    """Every method at or under a resource that makes a request of its own."""
    members = {k: v for base in reversed(type(resource).__mro__) for k, v in vars(base).items()}
    for attribute, member in members.items():
        if attribute.startswith(("_", "with_")) or (full := f"{name}.{attribute}") in left_out:
            continue
        if isinstance(member, cached_property):
            yield from operations(getattr(resource, attribute), full, left_out)
        elif inspect.isfunction(function := inspect.unwrap(member)):
            code = function.__code__
            for method in {_VERBS[used] for used in code.co_names if used in _VERBS}:
                path = next(c for c in code.co_consts if isinstance(c, str) and c.startswith("/"))
                yield Operation(full, method, path, function)


def choices(kind):
    """The alternatives of a type, without its wrappers."""
    kind = getattr(kind, "__value__", kind)
    if (origin := get_origin(kind)) in (Annotated, Required):
        return choices(get_args(kind)[0])
    if origin in (Union, UnionType):
        return [choice for member in get_args(kind) for choice in choices(member)]
    return [] if getattr(kind, "__name__", "") in ("Omit", "NotGiven") else [kind]


def event_types(union):
    return {next(samples(event.model_fields["type"].annotation)) for event in choices(union)}


@cache
def _members(struct):
    return get_type_hints(struct, include_extras=True)


def _required(struct):
    return {name: kind for name, kind in _members(struct).items() if get_origin(kind) is Required}


def _is_mapping(kind):
    return get_origin(kind) in (dict, Mapping)


def _item(kind):
    """What a list of this type holds, or None if it is no list."""
    origin = get_origin(kind)
    listed = origin in (list, Iterable) or "Sequence" in getattr(origin, "__name__", "")
    return get_args(kind)[0] if listed else None


def fields(kind, seen=None):
    """`Type.field` for each field that a value of this type can hold, at any depth."""
    seen = set() if seen is None else seen
    for choice in choices(kind):
        if is_typeddict(choice) and choice not in seen:
            seen.add(choice)
            for name, inner in _members(choice).items():
                yield f"{choice.__name__}.{name}"
                yield from fields(inner, seen)
        elif item := _item(choice):
            yield from fields(item, seen)


def fields_in(value, kind):
    """Those of `fields(kind)` that this value sets."""
    for choice in choices(kind):
        if isinstance(value, list | tuple) and (item := _item(choice)):
            for each in value:
                yield from fields_in(each, item)
        elif isinstance(value, dict) and is_typeddict(choice) and _fits(value, choice):
            for name, inner in _members(choice).items():
                if value.get(name) is not None:
                    yield f"{choice.__name__}.{name}"
                    yield from fields_in(value[name], inner)


def _fits(value, struct):
    for name, kind in _required(struct).items():
        if name not in value:
            return False
        tags = choices(kind)
        is_tag = all(get_origin(tag) is Literal for tag in tags)
        if is_tag and not any(value[name] in get_args(tag) for tag in tags):
            return False
    return True


def samples(kind, within=()):
    """Small values of a type that together hold each field, alternative, constant and null."""
    for choice in (all_choices := choices(kind)):
        if choice is str and datetime in all_choices:
            continue
        if get_origin(choice) is Literal:
            yield from get_args(choice)
        elif is_typeddict(choice):
            if choice in within:
                continue
            inside = (*within, choice)
            least = {name: next(samples(t, inside)) for name, t in _required(choice).items()}
            yield least
            for name, inner in _members(choice).items():
                for value in samples(inner, inside):
                    if (fuller := least | {name: value}) != least:
                        yield fuller
        elif _is_mapping(choice):
            yield from ({"x": value} for value in samples(get_args(choice)[1], within))
        elif item := _item(choice):
            yield from ([value] for value in samples(item, within))
        else:
            yield _PLAIN[choice]
