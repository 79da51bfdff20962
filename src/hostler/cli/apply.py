"""hostler apply"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from hostler.cli import show
from hostler.cli.client import connect
from hostler.cli.options import DataDirOption, JsonOption, ServerOption
from hostler.cli.text import Json, one_line
from hostler.core.errors import HostlerError, Invalid

_SUFFIXES = (".yaml", ".yml", ".json")
_TELLTALES = {"model": "agent", "config": "environment", "initial_events": "deployment"}
_PLACE = re.compile(r"documents\[(\d+)\]\.?(.*)")
_API_WORDING = re.compile(r"^Invalid request body: | - at `\$.*`$")


def apply(
    files: Annotated[
        list[Path],
        typer.Option("--file", "-f", help="A YAML file, a folder of them, or - for stdin."),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and change nothing.")] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Create or update agents, environments and deployments, by name, from YAML."""
    found = [each for path in _expand(files) for each in _documents(path)]
    if not found:
        raise Invalid(f"Found no agent, environment or deployment in {', '.join(map(str, files))}.")
    body = {"documents": [document for _, document in found], "dry_run": dry_run}
    try:
        results = connect(data_dir, server).post("/v1/oma/apply", body)["data"]
    except HostlerError as error:
        if not (place := _PLACE.fullmatch(error.param or "")):
            raise
        where = filter(None, [found[int(place[1])][0], place[2]])
        problem = _API_WORDING.sub("", error.message).rstrip(".")
        raise Invalid(f"{': '.join(where)}: {problem}. Nothing was changed.") from None
    if as_json:
        return show.as_json(results)
    for result in results:
        would = "would be " if dry_run and result["action"] != "unchanged" else ""
        print(f"{result['type']} {one_line(result['name'])}: {would}{result['action']}")
    return None


def _expand(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() in _SUFFIXES and not hidden:
                yield file


def _documents(path: Path) -> Iterator[tuple[str, Json]]:
    """Each document as the API takes it, after where it stands."""
    from hostler.cli.documents import label, read_documents

    documents = read_documents(path)
    for number, fields in enumerate(documents, 1):
        where = label(path) + (f", document {number}" if len(documents) > 1 else "")
        if not isinstance(fields, dict):
            raise Invalid(f"{where}: expected fields such as `name`. Part documents with ---.")
        implied = next((kind for field, kind in _TELLTALES.items() if field in fields), None)
        if (kind := fields.pop("type", implied)) not in _TELLTALES.values():
            raise Invalid(f"{where}: type: say `type: agent`, `environment` or `deployment`.")
        yield where, {"type": kind, "fields": fields}
