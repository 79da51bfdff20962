"""The options that describe a credential. None takes a secret itself, which `ps` would show."""

import os
import sys
from typing import Annotated, Literal

import typer

from hostler.cli.text import Json
from hostler.core.errors import Invalid

HostOption = Annotated[
    list[str] | None,
    typer.Option("--host", help="A host that gets the secret, such as *.example.com. Repeatable."),
]
AnyHostOption = Annotated[
    bool, typer.Option("--any-host", help="Every host that the sandbox can reach gets it.")
]
PlaceOption = Annotated[
    Literal["header", "body", "both"] | None,
    typer.Option("--in", help="Where in a request it is swapped in. Default: header."),
]
FromEnvOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Read the secret from this variable, and not from stdin."),
]
OAuthOption = Annotated[
    bool, typer.Option("--oauth", help="Read the JSON of an OAuth credential, not a plain token.")
]


def read_secret(variable: str | None, question: str) -> str:
    """From the variable, or else a hidden prompt at a terminal, or else standard input."""
    if variable is not None:
        if not (secret := os.environ.get(variable, "")):
            raise Invalid("The variable that --from-env names is not set.")
    elif sys.stdin.isatty():
        secret = typer.prompt(question, hide_input=True, err=True)
    else:
        try:
            secret = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Invalid("Standard input must be text in UTF-8.") from None
    if not secret.strip():
        raise Invalid("There is no secret on standard input. Pipe one in, or use --from-env.")
    return secret.strip()


def reach(hosts: list[str] | None, any_host: bool, place: str | None) -> Json:
    """The fields of a variable's `auth` that these options give."""
    if hosts and any_host:
        raise Invalid("Give --host or --any-host, not both.")
    fields: Json = {}
    if hosts or any_host:
        limited = {"type": "limited", "allowed_hosts": hosts}
        fields["networking"] = limited if hosts else {"type": "unrestricted"}
    if place:
        fields["injection_location"] = {"header": place != "body", "body": place != "header"}
    return fields
