"""The program that `answers.py` runs. It ends with its input, or when a check takes too long."""

import re
import resource
import signal
import sys
from contextlib import suppress
from datetime import datetime, time
from itertools import islice
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, FormatChecker  # type: ignore[import-untyped]
from jsonschema.exceptions import best_match  # type: ignore[import-untyped]
from jsonschema.validators import validator_for  # type: ignore[import-untyped]
from referencing import Registry

from hostler.core.conversation import Checked

MOST_BYTES = 2**30
MOST_PROBLEMS = 10
_FENCED = re.compile(r"^```(?:json)?[ \t]*\r?$", re.MULTILINE | re.IGNORECASE)

_FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))


@_FORMATS.checks("date-time", ValueError)  # type: ignore[untyped-decorator]
def _is_moment(value: object) -> object:
    return not isinstance(value, str) or (":" in value and datetime.fromisoformat(value))


@_FORMATS.checks("time", ValueError)  # type: ignore[untyped-decorator]
def _is_time(value: object) -> object:
    return not isinstance(value, str) or (":" in value and time.fromisoformat(value))


def check(schema: dict[str, Any], texts: list[str]) -> Checked:
    problem = ""
    for text in map(_unfenced, texts):
        try:
            value = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            problem = problem or f"It is not one JSON value and nothing else ({error})."
            continue
        problems = _problems(schema, value)
        return Checked(None if problems else text, problems)
    return Checked(problems=[problem])


def _unfenced(text: str) -> str:
    """Models like to put JSON in a code block. One block can mean only one thing."""
    pieces = _FENCED.split(text, maxsplit=3)
    return pieces[1].strip() if len(pieces) == 3 else text


def _problems(schema: dict[str, Any], value: object) -> list[str]:
    try:
        kind = validator_for(schema, default=Draft202012Validator)
        # With a registry of its own, it fetches nothing.
        validator = kind(schema, registry=Registry(), format_checker=_FORMATS)
        errors = islice(validator.iter_errors(value), MOST_PROBLEMS)
        closest = [best_match([error]) for error in errors]
    except Exception as error:  # an odd schema can raise any kind
        return [f"The schema could not be applied to it ({type(error).__name__})."]
    return [f"{error.json_path[:200]}: {_shortened(error.message)}" for error in closest]


def _shortened(message: str) -> str:
    """It begins with the value, and ends with what is wrong."""
    return message if len(message) < 400 else f"{message[:100]} … {message[-300:]}"


def main() -> None:
    with suppress(ValueError):  # the server's own limit is lower
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    for line in sys.stdin.buffer:
        seconds, schema, texts = msgspec.json.decode(line)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal ends the process
        sys.stdout.buffer.write(msgspec.json.encode(check(schema, texts)) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
