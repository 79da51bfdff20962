"""hostler skills"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from hostler.cli import show
from hostler.cli.bytes import save
from hostler.cli.client import Client, connect
from hostler.cli.lookup import pick
from hostler.cli.options import DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import Json, ago, clean, note
from hostler.core.errors import Invalid

app = show.group("Install and manage skills.")

SKILLS = "/v1/oma/skills"
SkillArgument = Annotated[str, typer.Argument(help="A name, an id, or an id's start.")]
VersionOption = Annotated[str, typer.Option(metavar="N", help="Its number or id.")]

_COLUMNS: show.Columns = {
    "NAME": lambda row: row["name"],
    "ID": lambda row: row["id"],
    "VERSION": lambda row: row["version"],
    "UPDATED": lambda row: ago(row["updated_at"]),
    "DESCRIPTION": lambda row: row["description"],
}


@app.command("list")
def list_all(
    as_json: JsonOption = False, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """List the installed skills. This is the default."""
    client = connect(data_dir, server)
    rows = sorted(client.each(SKILLS), key=lambda row: row["name"])
    empty = f"No skills. Add some: {client.hints.command('skills install FOLDER')}"
    show.table(rows, _COLUMNS, as_json, empty)


@app.command()
def install(
    source: Annotated[str, typer.Argument(help="A folder, a zip, a .md file, or URL[#BRANCH].")],
    path: Annotated[str, typer.Option(metavar="DIR", help="Only the skills in this folder.")] = "",
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Install every skill in a source. One that is installed already gets a new version."""
    faults: list[str] = []
    rows = []
    for row in _install(connect(data_dir, server), source, path, faults):
        rows.append(row)
        if not as_json:
            print(f"{row['name']}: {row['outcome']}, version {row['version']}", flush=True)
    if as_json:
        show.as_json(rows)
    _report(faults)


@app.command("show")
def show_one(
    skill: SkillArgument,
    version: VersionOption = "latest",
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Print a skill's details and instructions."""
    client = connect(data_dir, server)
    found = client.get(f"{SKILLS}/{_find(client, skill)['id']}", version=version)
    if as_json:
        show.as_json(found)
    else:
        instructions = found.pop("instructions")
        show.details(found, False)
        print(f"\n{clean(instructions)}")


@app.command()
def download(
    skill: SkillArgument,
    version: VersionOption = "latest",
    to: Annotated[
        Path | None, typer.Option("--to", "-o", metavar="FILE", help="Default: NAME.zip.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that exists.")] = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Save a skill as a zip."""
    client = connect(data_dir, server)
    found = _find(client, skill)
    target = to or Path()
    if target.is_dir():
        target /= Path(f"{found['name']}.zip").name
    save(client.download(f"{_version_path(found, version)}/content"), target, overwrite=force)
    if str(target) != "-":
        note(f"Saved {target}")


@app.command()
def delete(
    skill: SkillArgument,
    version: Annotated[str | None, typer.Option(metavar="N", help="Only this version.")] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete a skill with all its versions. Agents that name it go on without it."""
    client = connect(data_dir, server)
    found = _find(client, skill)
    what, path = f"the skill {found['name']}", f"/v1/skills/{found['id']}"
    if version is not None:
        what, path = f"version {version} of {what}", _version_path(found, version)
    show.confirm(f"Delete {what}?", yes)
    show.done(f"Deleted {what}", client.delete(path), as_json)


def choices_for(client: Client, wanted: Sequence[str]) -> list[Json]:
    """For a new session. Each is an installed skill, or a source to install first."""
    from hostler.cli.skill_sources import is_source

    rows: list[Json] = []
    faults: list[str] = []
    for word in wanted:
        rows += _install(client, word, "", faults) if is_source(word) else [_find(client, word)]
    _report(faults)
    return [{"skill_id": skill_id} for skill_id in dict.fromkeys(row["id"] for row in rows)]


def _install(client: Client, source: str, path: str, faults: list[str]) -> Iterator[Json]:
    from hostler.cli.skill_sources import archives

    for archive, under in archives(source, path, faults):
        answer = client.upload(SKILLS, [archive], len(archive), "application/zip", path=under)
        faults += answer["faults"]
        yield from answer["data"]


def _report(faults: list[str]) -> None:
    if faults:
        raise Invalid("\n".join(["These skills were not installed:", *faults]))


def _find(client: Client, wanted: str) -> Json:
    return pick(client.each(SKILLS), wanted, "skill")


def _version_path(skill: Json, version: str) -> str:
    return f"/v1/skills/{skill['id']}/versions/{quote(version, safe='')}"
