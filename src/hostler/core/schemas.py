"""The JSON Schema of a typed answer: which are accepted, and what providers make of one.

Nothing here is slower than one walk, so it can run in a request. No schema is applied here.
"""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec

from hostler.core.errors import Invalid
from hostler.core.limits import MAX_NESTING, too_deep

Schema = dict[str, Any]
Path = tuple[str, ...]

PARAM = "_oma.output_schema"
MOST_BYTES = 128 * 1024
MOST_PARTS = 10_000
LONGEST_PATTERN = 2000

# Keywords that hold schemas: by name, or else one or a list.
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_SAME_VALUE = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}
_HOLDERS = {*_NAMED, *_SAME_VALUE, "items", "prefixItems", "additionalItems", "contains"}
_HOLDERS |= {"additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"}
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_NOT_EMPTY = msgspec.Meta(min_length=1)
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_SHAPES: dict[str, Any] = {
    **dict.fromkeys(_HOLDERS, dict | bool),
    **dict.fromkeys(_NAMED, dict),
    **dict.fromkeys((*_LISTS, "enum"), Annotated[list[Any], _NOT_EMPTY]),
    **dict.fromkeys(("$ref", "$schema", "pattern", "format", "title", "description"), str),
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), float),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), float | bool),
    **{end + what: int for end in ("min", "max") for what in ("Length", "Items", "Properties")},
    "required": list[str],
    "type": str | Annotated[list[str], _NOT_EMPTY],
}
_CORE = ("type", "enum", "const", "required", "$ref", "title", "description")


def check(schema: Schema) -> None:
    if too_deep(schema):
        raise Invalid(f"The output schema nests over {MAX_NESTING} deep.", param=PARAM)
    if len(msgspec.json.encode(schema)) > MOST_BYTES:
        raise Invalid(f"An output schema has at most {MOST_BYTES >> 10} KB.", param=PARAM)
    parts: dict[Path, Any] = {}
    for path, part in _walk(schema):
        parts[path] = part
        if len(parts) > MOST_PARTS:
            raise Invalid(f"An output schema has at most {MOST_PARTS:,} parts.", param=PARAM)
        if not isinstance(part, bool) and (problem := _problem(part, is_root=not path)):
            raise _invalid(path, problem)
    for path, part in parts.items():
        if isinstance(part, dict) and "$ref" in part and _target(part["$ref"]) not in parts:
            raise _invalid(path, "$ref must point into this schema, as `#/$defs/Name` does")
    if _has_cycle(parts, through=_SAME_VALUE):
        raise Invalid("The output schema has a $ref that leads only back to itself.", param=PARAM)


def is_strict(schema: Schema) -> bool:
    """Whether every object requires all its properties and allows no others."""
    objects = (part for _, part in _walk(schema) if isinstance(part, dict) and _is_object(part))
    return all(
        part.get("additionalProperties") is False
        and set(part.get("required", ())) == set(part.get("properties", ()))
        for part in objects
    )


def outline(schema: Schema) -> Schema | None:
    """Its shape alone, with closed objects and no limits on values. None if it has no such form."""
    if _has_cycle(dict(_walk(schema)), through=_HOLDERS):
        return None
    try:
        return _outline(schema)
    except LookupError:
        return None


def _outline(part: Any) -> Schema:
    if not isinstance(part, dict) or not part.keys() & {*_CORE[:3], "$ref", "anyOf", "oneOf"}:
        raise LookupError  # it takes any value
    kept = {name: part[name] for name in _CORE if name in part}
    if _is_object(part):
        fixed = "properties" in part and part.get("additionalProperties", False) is False
        if not fixed or "patternProperties" in part:
            raise LookupError
        kept["additionalProperties"] = False
    for name in ("properties", "$defs", "definitions"):
        if name in part:
            kept[name] = {key: _outline(each) for key, each in part[name].items()}
    if "array" in _types(part):
        kept["items"] = _outline(part["items"])
    if options := part.get("anyOf") or part.get("oneOf"):
        kept["anyOf"] = [_outline(option) for option in options]
    return kept


def _walk(part: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each part comes before those in it, so a malformed one can be refused before it is read."""
    yield path, part
    for keyword, held in part.items() if isinstance(part, dict) else ():
        if keyword in _NAMED:
            for name, each in held.items():
                yield from _walk(each, (*path, keyword, name))
        elif keyword in _LISTS:
            for index, each in enumerate(held):
                yield from _walk(each, (*path, keyword, str(index)))
        elif keyword in _HOLDERS:
            yield from _walk(held, (*path, keyword))


def _problem(part: Any, is_root: bool) -> str | None:
    if not isinstance(part, dict):
        return "a schema is an object, true or false"
    for keyword, value in part.items():
        if keyword in ("$dynamicRef", "$recursiveRef") or (keyword == "$id" and not is_root):
            return f"{keyword} is not supported here. Use $defs and $ref"
        if keyword in _SHAPES:
            try:
                msgspec.convert(value, _SHAPES[keyword])
            except msgspec.ValidationError as error:
                return f"{keyword}: {error}"
    if any(kind not in _TYPES for kind in _types(part)):
        return f"a type is one of {', '.join(_TYPES)}"
    for pattern in (part.get("pattern", ""), *part.get("patternProperties", ())):
        if len(pattern) > LONGEST_PATTERN:
            return f"a pattern has at most {LONGEST_PATTERN:,} characters"
        try:
            # Parsing is quick for any pattern, which compiling is not.
            pattern and re._parser.parse(pattern)  # type: ignore[attr-defined]
        except (re.error, OverflowError, RecursionError) as error:
            return f"a pattern must be one that Python's `re` reads: {error}"
    return None


def _has_cycle(parts: dict[Path, Any], through: set[str]) -> bool:
    """Whether some part leads back to itself by $ref and those keywords."""
    graph: TopologicalSorter[Path | None] = TopologicalSorter()
    for path, part in parts.items():
        if isinstance(part, dict) and "$ref" in part:
            graph.add(path, _target(part["$ref"]))
        if path:
            parent = path[:-1] if path[:-1] in parts else path[:-2]
            if path[len(parent)] in through:
                graph.add(parent, path)
    try:
        graph.prepare()
    except CycleError:
        return True
    return False


def _target(reference: str) -> Path | None:
    start, *steps = unquote(reference).split("/")
    if start != "#" or not reference.startswith("#"):
        return None
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in steps)


def _types(part: Schema) -> list[str]:
    kinds = part.get("type", [])
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _is_object(part: Schema) -> bool:
    return "object" in _types(part) or "properties" in part


def _invalid(path: Path, problem: str) -> Invalid:
    return Invalid(
        f"In the output schema at {'/'.join(('#', *path))[:200]!r}: {problem}.", param=PARAM
    )
