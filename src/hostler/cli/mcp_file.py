"""What an `mcpServers` file of another program means in Hostler. It changes nothing."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from hostler.cli import documents
from hostler.cli.mcp_secrets import Secrets
from hostler.cli.text import Json
from hostler.core.errors import Invalid

_STRING = r'("(?:[^"\\]|\\.)*+")'
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)")
_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")
_VARIABLE = re.compile(r"\$\{(?:(env|input):)?([^{}:]+)(?::-([^{}]*))?\}")
_PLACES = {"workspaceFolder": "/workspace", "userHome": "${HOME}", "HOME": "${HOME}"}
_PLACES |= {"pathSeparator": "/", "/": "/"}
_TRANSPORTS = ("", "stdio", "local", "url", "remote", "sse", "http", "streamablehttp")
_UNIMPORTANT = ("description", "name", "version", "gallery")
_MOST_BYTES = 2**23

Scalar = str | bool | int | float


class _Entry(Struct, rename="camel"):
    type: str = ""
    transport: str = ""
    url: str = ""
    server_url: str = ""
    http_url: str = ""
    headers: dict[str, Scalar | None] = {}
    command: str = ""
    args: list[Scalar] = []
    env: dict[str, Scalar | None] = {}
    disabled: bool = False
    enabled: bool = True
    auto_approve: list[str] = []
    always_allow: list[str] = []
    disabled_tools: list[str] = []


_KNOWN = {*(each.encode_name for each in msgspec.structs.fields(_Entry)), *_UNIMPORTANT}


@dataclass
class McpFile:
    """`servers` are the API's, `auths` go into a vault, and `notes` never hold a secret."""

    servers: list[Json] = field(default_factory=list)
    rules: dict[str, list[Json]] = field(default_factory=dict)
    auths: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def toolsets(self, policy: str) -> list[Json]:
        """As the Managed Agents API takes them."""
        return [
            {
                "type": "mcp_toolset",
                "mcp_server_name": name,
                "default_config": {"permission_policy": {"type": f"always_{policy}"}},
                "configs": [
                    rule | {"permission_policy": {"type": "always_allow"}} for rule in rules
                ],
            }
            for name, rules in self.rules.items()
        ]

    def add_to(self, spec: Json, policy: str) -> None:
        """To an agent as /v1/oma/ takes it."""
        spec["mcp_servers"] = [{k: v for k, v in s.items() if k != "type"} for s in self.servers]
        spec["tools"] = [*spec.get("tools", ())] + [
            {"type": "mcp", "server": name, "policy": policy, "rules": rules}
            for name, rules in self.rules.items()
        ]


def read_mcp_file(path: Path, hosts: Sequence[str] = ()) -> McpFile:
    """`hosts` may have the secrets of its commands. "*" stands for any."""
    found, secrets = McpFile(), Secrets(hosts)
    for name, given in _entries(path).items():
        try:
            if not isinstance(given, dict):
                raise Invalid("it must be an object.")
            present = {key: value for key, value in given.items() if value is not None}
            entry = msgspec.convert(present, _Entry, strict=False)
            if entry.disabled or not entry.enabled:
                found.notes.append(f"{name} is disabled, so it is left out.")
                continue
            found.servers.append(_server(name, entry, secrets, found.notes))
        except (msgspec.ValidationError, Invalid) as error:
            raise Invalid(f"{path}, the server {name!r}: {error}") from None
        allowed = dict.fromkeys(entry.auto_approve + entry.always_allow, True)
        rules = allowed | dict.fromkeys(entry.disabled_tools, False)
        found.rules[name] = [{"name": tool, "enabled": on} for tool, on in rules.items()]
        if unknown := sorted(present.keys() - _KNOWN):
            found.notes.append(f"{name}: not carried: {', '.join(unknown)}.")
    found.auths = secrets.auths
    return found


def _entries(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise Invalid(f"{path} has over {_MOST_BYTES // 2**20} MB.")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise Invalid(f"{path} is not text in UTF-8.") from None
    # Editors allow comments and last commas. Blanks keep the line numbers of errors.
    for extra in (_COMMENT, _LAST_COMMA):
        text = extra.sub(lambda one: one[1] or re.sub(r"\S", " ", one[0]), text)
    match documents.parse(text.encode(), str(path), as_json=True):
        case [{"mcpServers": dict(), "servers": dict()}]:
            raise Invalid(f"{path} has both `mcpServers` and `servers`. Keep one.")
        case [{"mcpServers": dict() as entries} | {"servers": dict() as entries}]:
            return entries
        case [{"mcp": {"servers": dict() as entries}}]:
            return entries
    raise Invalid(f"{path} has no object named `mcpServers` or `servers`.")


def _server(name: str, entry: _Entry, secrets: Secrets, notes: list[str]) -> Json:
    def filled(value: Scalar) -> str:
        return _VARIABLE.sub(fill, value) if isinstance(value, str) else json.dumps(value)

    def fill(found: re.Match[str]) -> str:
        source, variable, default = found.groups()
        if variable in _PLACES:
            return _PLACES[variable]
        if source == "input":
            variable = re.sub(r"\W", "_", variable, flags=re.ASCII).upper()
        if value := os.environ.get(variable):
            secrets.came_from(variable, value)
            return value
        if default is None:
            notes.append(f"{name}: {variable} is not set here, so a session's vault must have it.")
        return f"${{{variable}}}" if default is None else default

    kind = re.sub("[-_]", "", entry.type or entry.transport).strip().lower()
    url = filled(entry.url or entry.server_url or entry.http_url).strip()
    if kind not in _TRANSPORTS:
        raise Invalid(f"its type must be stdio, http or sse, and not {kind[:50]!r}.")
    if bool(url) == bool(entry.command.strip()):
        raise Invalid("give it either a `command` or a `url`.")
    if url:
        if "${" in url:
            raise Invalid("its `url` names a variable that is not set.")
        if entry.args or entry.env:
            notes.append(f"{name}: not carried: the args and env of a server with a url.")
        given = {key.strip(): value for key, value in entry.headers.items() if value is not None}
        headers = {key: " ".join(filled(value).split()) for key, value in given.items()}
        headers = secrets.from_headers(name, url, headers, notes)
        return {"type": "url", "name": name, "url": url, "headers": headers}
    words = [filled(entry.command).strip(), *map(filled, entry.args)]
    if [word.lower().removesuffix(".exe") for word in words[:2]] == ["cmd", "/c"] and words[2:]:
        words = words[2:]
    if " " in words[0] and not entry.args and not words[0].startswith("/"):
        words = _split(words[0])
    env = {key: filled(value) for key, value in entry.env.items() if value is not None}
    if env.pop("PATH", None) or entry.headers:
        notes.append(f"{name}: not carried: the PATH and headers of a command.")
    if words[0] in ("docker", "podman"):
        notes.append(f"{name}: {words[0]} cannot run in a sandbox. Use the server's own command.")
    args, env = secrets.from_command(name, words[1:], env)
    return {"type": "stdio", "name": name, "command": words[0], "args": args, "env": env}


def _split(command: str) -> list[str]:
    import shlex

    try:
        return shlex.split(command)
    except ValueError as error:
        raise Invalid(f"its command cannot be read: {error}.") from None
