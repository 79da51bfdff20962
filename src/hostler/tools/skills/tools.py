"""The tools that load a skill and search for one."""

import dataclasses
import posixpath
from typing import Annotated, Protocol

from msgspec import Meta, Struct
from msgspec.structs import replace

from hostler.core.errors import NotFound
from hostler.core.skill_files import File
from hostler.core.skill_text import slug
from hostler.tools.base import BadInput, Tool, ToolContext, ToolError
from hostler.tools.define import tool
from hostler.tools.skills.library import Skill

PAGE = 80_000  # characters
MOST_NAMED = 200


class Shelf(Protocol):
    @property
    def skills(self) -> dict[str, Skill]: ...

    async def files_of(self, skill: Skill) -> dict[str, File]:
        """None for a skill of the workspace. Raises NotFound."""

    async def search(self, query: str) -> list[str]:
        """The best matches, as the prompt would list them."""

    def note_loaded(self, skill: Skill) -> None: ...


class LoadArguments(Struct):
    name: str
    file: Annotated[str, Meta(description="Another text file of the skill, to read instead.")] = ""
    offset: Annotated[int, Meta(ge=0, description="The character to start from.")] = 0


class SearchArguments(Struct):
    query: Annotated[str, Meta(max_length=2000, description="A few keywords.")]


def loader(shelf: Shelf, name: str) -> Tool:
    @tool(LoadArguments, read_only=True)
    async def load(context: ToolContext, arguments: LoadArguments) -> str:
        """Load a skill's instructions, by its name."""
        skill = shelf.skills.get(slug(arguments.name))
        if skill is None or skill.header.unlisted:
            similar = await shelf.search(arguments.name[:200])
            raise BadInput("\n".join([f"There is no skill {arguments.name[:100]!r}.", *similar]))
        if arguments.file:
            return _page(await _file(shelf, skill, arguments.file), arguments.offset)
        shelf.note_loaded(skill)
        text = skill.whole()
        if not skill.path and skill.version and skill.version.files > 1:
            text += f"\n{_names(await _files(shelf, skill))} Its scripts cannot be run here."
        return _page(text, arguments.offset)

    return _named(load, name)


def searcher(shelf: Shelf, name: str) -> Tool:
    @tool(SearchArguments, read_only=True)
    async def search(context: ToolContext, arguments: SearchArguments) -> str:
        """Find skills by keywords, including those that the system prompt does not list."""
        return (
            "\n".join(await shelf.search(arguments.query)) or "No skill matches. Try other words."
        )

    return _named(search, name)


def _named(made: Tool, name: str) -> Tool:
    return dataclasses.replace(made, definition=replace(made.definition, name=name))


async def _files(shelf: Shelf, skill: Skill) -> dict[str, File]:
    try:
        return await shelf.files_of(skill)
    except NotFound:
        raise ToolError(f"The skill {skill.name} has been deleted.") from None


async def _file(shelf: Shelf, skill: Skill, path: str) -> str:
    if not (files := await _files(shelf, skill)):
        raise BadInput(f"Its files are beside {skill.path}. Read them there.")
    if (file := files.get(posixpath.normpath(path))) is None:
        raise BadInput(f"The skill has no file {path[:200]!r}. {_names(files)}")
    try:
        return file.data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not text.") from None


def _names(files: dict[str, File]) -> str:
    names = sorted(files, key=lambda path: (path.count("/"), path))
    more = f", and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return f"Its files: {', '.join(names[:MOST_NAMED])}{more}."


def _page(text: str, offset: int) -> str:
    end = offset + PAGE
    rest = f"\n[It goes on. Call again with offset {end}.]" if end < len(text) else ""
    return text[offset:end] + rest
