"""Takes the secrets out of MCP servers' settings, and puts them in a vault."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlsplit

from hostler.cli import lookup
from hostler.cli.client import Client
from hostler.cli.text import Json
from hostler.core.errors import Invalid, NotFound
from hostler.core.mcp import REFERENCE, SECRET_NAME
from hostler.core.vaults import server_of

VAULTS = "/v1/vaults"

# What a token looks like, whatever it is called.
_TOKEN = re.compile(
    r"\b(gh[pousr]_|github_pat_|glpat-|xox[abpre]-|sk[-_]|ntn_|secret_|AIza|eyJ)[\w.-]{16,}"
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z0-9]{32,}$"
)
_PASSWORD_IN_URL = re.compile(r"://[^/@\s:]*:[^/@\s]+@")
_URL_HOST = re.compile(r"https?://([A-Za-z0-9.-]+)")
# Where the tokens of some much-used servers go, by a word in the variable's name.
_USUAL_HOSTS = {
    "ANTHROPIC": "api.anthropic.com",
    "BRAVE": "api.search.brave.com",
    "GITHUB": "api.github.com",
    "GITLAB": "gitlab.com",
    "NOTION": "api.notion.com",
    "OPENAI": "api.openai.com",
    "SLACK": "slack.com",
    "STRIPE": "api.stripe.com",
}


class Secrets:
    """Collects credentials as the API takes them, and leaves `${NAME}` in each one's place."""

    def __init__(self, hosts: Sequence[str]) -> None:
        self._hosts = list(hosts)
        self._auths: dict[str, Json] = {}
        self._known: set[str] = set()

    @property
    def auths(self) -> list[Json]:
        return list(self._auths.values())

    def came_from(self, variable: str, value: str) -> None:
        if SECRET_NAME.search(variable) and not _is_setting(value):
            self._known.add(value)

    def from_headers(self, server: str, url: str, headers: Json, notes: list[str]) -> Json:
        try:
            parts = urlsplit(url)
        except ValueError:
            raise Invalid("its `url` cannot be read.") from None
        if self._within(url) or any(SECRET_NAME.search(key) for key, _ in parse_qsl(parts.query)):
            notes.append(f"{server}: its url seems to hold a secret, which the agent's spec shows.")
        kept = {}
        for name, value in headers.items():
            scheme, _, token = value.partition(" ")
            if f"{name}:{scheme}".lower() == "authorization:bearer" and _is_literal(token):
                auth = {"type": "static_bearer", "mcp_server_url": url, "token": token.strip()}
                if self._auths.setdefault(server_of(url), auth)["token"] != auth["token"]:
                    raise Invalid("an earlier server has the same url with another token.")
            elif value:
                kept[name] = self._hide(server, name, value, [parts.hostname or ""])
        return kept

    def from_command(self, server: str, args: list[str], env: Json) -> tuple[list[str], Json]:
        named = list(dict.fromkeys(_URL_HOST.findall(" ".join([*args, *env.values()]))))
        kept = []
        for before, word in zip(["", *args], args, strict=False):
            flag, equals, value = word.partition("=")
            if not (equals and re.fullmatch(r"[\w-]+", flag)):
                is_value = re.fullmatch(r"-[\w-]+", before) and not word.startswith("-")
                flag, equals, value = before if is_value else "", "", word
            value = self._hide(server, flag.lstrip("-"), value, named, self._hosts)
            kept.append(f"{flag}={value}" if equals else value)
        return kept, {k: self._hide(server, k, v, named, self._hosts) for k, v in env.items()}

    def _hide(
        self, server: str, name: str, value: str, named: list[str], given: Sequence[str] = ()
    ) -> str:
        if _PASSWORD_IN_URL.search(REFERENCE.sub("", value)):
            raise Invalid(
                f"{name or 'an argument'} holds a URL with a password. A vault adds secrets to "
                "HTTP requests only, and an agent keeps none. Run this server outside the "
                "sandbox, and give its URL."
            )
        whole = SECRET_NAME.search(name) and _is_literal(value) and not _is_setting(value)
        for secret in [value.strip()] if whole else self._within(value):
            words = re.split(r"[\W_]", f"{name} {server}".upper())
            usual = [host for word, host in _USUAL_HOSTS.items() if word in words]
            if not (hosts := list(given) or named or usual):
                raise Invalid(
                    f"{name or 'an argument'} holds a secret, which goes into a vault. Say which "
                    "host may have it with --secret-host HOST, or --secret-host '*' for any."
                )
            value = value.replace(secret, f"${{{self._keep(server, name, secret, hosts)}}}")
        return value

    def _within(self, value: str) -> list[str]:
        known = [secret for secret in sorted(self._known, key=len, reverse=True) if secret in value]
        return known or list(dict.fromkeys(found[0] for found in _TOKEN.finditer(value)))

    def _keep(self, server: str, name: str, secret: str, hosts: list[str]) -> str:
        variable = re.sub(r"[^A-Z0-9]+", "_", f"MCP_{server}_{name or 'TOKEN'}".upper())[:200]
        while variable in self._auths:
            variable += "_"
        limited = {"type": "limited", "allowed_hosts": hosts}
        self._auths[variable] = {
            "type": "environment_variable",
            "secret_name": variable,
            "secret_value": secret,
            "networking": {"type": "unrestricted"} if "*" in hosts else limited,
        }
        return variable


def _is_literal(value: str) -> bool:
    return bool(value.strip()) and not REFERENCE.search(value)


def _is_setting(value: str) -> bool:
    """Such as USE_AUTH=true, or the path of a file with credentials."""
    return (
        re.fullmatch(r"(?i)true|false|yes|no|on|off|none|\d|[.~]?/[\w./-]+\.\w+", value) is not None
    )


def vault_named(client: Client, name: str) -> str:
    """Its id. It is made if need be."""
    try:
        return str(lookup.pick(client.each(VAULTS), name, "vault", "display_name")["id"])
    except NotFound:
        return str(client.post(VAULTS, {"display_name": name})["id"])


def store(client: Client, vault: str, auths: list[Json], *, alone: bool = False) -> str:
    """Returns the vault's id. With `alone`, its other credentials are deleted."""
    path = f"{VAULTS}/{(vault_id := vault_named(client, vault))}/credentials"
    saved = {_purpose(row["auth"]): row for row in client.each(path)}
    for purpose in saved.keys() - map(_purpose, auths) if alone else ():
        client.delete(f"{path}/{saved[purpose]['id']}")
    for auth in auths:
        old = saved.get(_purpose(auth))
        if old and old["auth"]["type"] == auth["type"]:
            changes = {k: v for k, v in auth.items() if k not in ("secret_name", "mcp_server_url")}
            client.post(f"{path}/{old['id']}", {"auth": changes})
            continue
        if old:
            client.post(f"{path}/{old['id']}/archive")
        client.post(path, {"auth": auth})
    return vault_id


def _purpose(auth: Json) -> str:
    return str(auth.get("secret_name") or server_of(auth["mcp_server_url"]))
