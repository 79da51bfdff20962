"""Making a tool from a typed function."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from hostler.core.content import Text
from hostler.core.conversation import ToolDefinition
from hostler.tools.base import Tool, ToolContext, ToolError, ToolOutput

Arguments = TypeVar("Arguments", bound=Struct)
Function = Callable[[ToolContext, Arguments], Awaitable[ToolOutput | str]]


def tool(
    arguments: type[Arguments], *, read_only: bool = False
) -> Callable[[Function[Arguments]], Tool]:
    """The function's name and docstring, and the schema of `arguments`, are what a model sees."""

    def define(function: Function[Arguments]) -> Tool:
        async def run(context: ToolContext, given: dict[str, Any]) -> ToolOutput:
            result = await function(context, _parse(given, arguments))
            return ToolOutput([Text(result)]) if isinstance(result, str) else result

        description = " ".join((function.__doc__ or "").split())
        definition = ToolDefinition(function.__name__, description, _schema(arguments))
        return Tool(definition, run, read_only)

    return define


def system_string(name: str, value: str) -> str:
    """`value`, if it can be a path or a program's argument."""
    if "\0" in value:
        raise ToolError(f"`{name}` cannot hold a NUL character. Remove it.")
    if len(value) > 16384:
        raise ToolError(f"`{name}` is too long. Use a shorter one.")
    return value


def _parse(given: dict[str, Any], arguments: type[Arguments]) -> Arguments:
    """As lenient as is safe: null means absent, and "5" can be a number."""
    try:
        present = {name: value for name, value in given.items() if value is not None}
        for value in (*present, *present.values()):
            if isinstance(value, str) and not value.isascii():
                value.encode()
        return msgspec.convert(present, arguments, strict=False)
    except UnicodeEncodeError:
        raise ToolError("The arguments hold a lone surrogate. Send valid Unicode.") from None
    except msgspec.ValidationError as error:
        names = ", ".join(arguments.__struct_fields__)
        raise ToolError(f"Bad arguments: {error}. This tool takes: {names}.") from None


def _schema(arguments: type[Struct]) -> dict[str, Any]:
    (definition,) = msgspec.json.schema(arguments)["$defs"].values()
    for field in definition["properties"].values():
        field.pop("default", None)
    return {key: definition[key] for key in ("type", "properties", "required") if definition[key]}
