"""A server's tools, made fit for any model provider."""

import hashlib
import re
from typing import Any, NamedTuple

import msgspec

from hostler.core.limits import too_deep

MAX_TOOLS = 5000
MAX_LISTING_BYTES = 16 * 2**20
MAX_SCHEMA_BYTES = 100_000
MAX_DESCRIPTION = 4096
MAX_INSTRUCTIONS = 2048

_LONGEST_NAME = 64
_PLAIN_SERVER = re.compile(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]")
_UNIONS = ("anyOf", "oneOf", "allOf")


class Listed(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]


class Listing:
    """A tool that cannot be used is left out, with a line in `warnings`."""

    def __init__(self, instructions: str | None = None) -> None:
        self.instructions = (instructions or "").strip()[:MAX_INSTRUCTIONS]
        self.tools: dict[str, Listed] = {}
        self.warnings: list[str] = []
        self.full = False
        self._count = self._bytes = 0

    def add(self, page: list[Any]) -> None:
        for tool in page:
            self._count += 1
            if self._count > MAX_TOOLS or self._bytes > MAX_LISTING_BYTES:
                self.warnings.append(f"Only its first {len(self.tools):,} tools are used.")
                self.full = True
                return
            name = tool.get("name") if isinstance(tool, dict) else None
            if not (isinstance(name, str) and 0 < len(name) <= 1024):
                self.warnings.append("A tool without a usable name is left out.")
            elif problem := self._add(name, tool):
                self.warnings.append(f"The tool {name[:128]!r} is left out: {problem}.")

    def _add(self, name: str, tool: dict[str, Any]) -> str | None:
        if name in self.tools:
            return "an earlier one has its name"
        if not isinstance(schema := tool.get("inputSchema") or {}, dict) or too_deep(schema):
            return "its schema is not a JSON object, or nests too deep"
        if (size := len(msgspec.json.encode(schema))) > MAX_SCHEMA_BYTES:
            return f"its schema has over {MAX_SCHEMA_BYTES:,} bytes"
        if (adapted := _adapted(schema)) is None:
            return "its schema does not describe an object"
        description = str(tool.get("description") or tool.get("title") or name)[:MAX_DESCRIPTION]
        self.tools[name] = Listed(name, description, adapted)
        self._bytes += size + len(description)
        return None


def _adapted(root: dict[str, Any]) -> dict[str, Any] | None:
    """A dialect flattens a union at the root, once its options are written out."""
    schema = _resolved(root, root)
    for union in _UNIONS:
        if not isinstance(options := schema.get(union, []), list):
            return None
        if options:
            schema[union] = [_resolved(one, root) for one in options if isinstance(one, dict)]
    parts = [schema, *(option for union in _UNIONS for option in schema.get(union, ()))]
    if not all(isinstance(part.get("properties", {}), dict) for part in parts):
        return None
    kind = schema.get("type", "object")
    if "object" not in (kind if isinstance(kind, list) else [kind]):
        return None
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    for refused in ("$schema", "enum", "not"):
        schema.pop(refused, None)
    return schema | {"type": "object"}


def _resolved(node: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    """A copy, with what its `$ref` names in that one's place."""
    target: Any = root
    for step in str(node.get("$ref", "#/?")).split("/")[1:]:
        target = target.get(step) if isinstance(target, dict) else None
    merged = (target if isinstance(target, dict) else {}) | node
    return {key: value for key, value in merged.items() if key != "$ref" and value is not None}


def model_name(server: str, tool: str) -> str:
    """Legal everywhere, distinct, and the same whatever other tools there are."""
    plain = f"mcp__{server}__{tool}"
    if (
        len(plain) <= _LONGEST_NAME
        and _PLAIN_SERVER.fullmatch(server)
        and not _ILLEGAL.search(tool)
    ):
        return plain
    digest = hashlib.sha256(msgspec.json.encode([server, tool])).hexdigest()[:10]
    # One underscore after "mcp", so that it cannot be another tool's plain name.
    readable = _ILLEGAL.sub("_", f"{server[:16]}_{tool}").lstrip("_")
    return f"mcp_{readable or 'tool'}"[: _LONGEST_NAME - 11] + f"_{digest}"
