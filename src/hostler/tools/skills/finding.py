"""Finds a workspace's own skills in its checkpoint, so that no sandbox is needed. It all blocks."""

import posixpath
import stat
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from hostler.core.errors import Invalid
from hostler.core.skill_text import MAX_TEXT_BYTES, SkillText, is_skill_file, read_skill
from hostler.sandbox.base import HOME, WORKSPACE
from hostler.sandbox.checkpoints import manifests
from hostler.sandbox.checkpoints.manifests import Item
from hostler.sandbox.checkpoints.trees import item_at
from hostler.store.packs import reader
from hostler.store.packs.index import Index
from hostler.tools.skills.library import MARK, Skill

PLACES = (
    ".claude/skills",
    ".agents/skills",
    ".openhands/skills",
    ".openhands/microagents",
    "skills",
)
MOST_PROJECTS = 100  # folders of the workspace that are checked for being repositories
MOST_FOLDERS = 5000
MOST_SKILLS = 1000
MOST_BYTES = 32 * 2**20
DEPTH = 3
_MOST_LINKS = 8
_TOPS = {WORKSPACE: "workspace", HOME: "home"}


class Search:
    """`read` holds the files that an earlier search parsed, by digest and default name."""

    def __init__(
        self, index: Index, root: str | None, read: dict[tuple[bytes, str], SkillText]
    ) -> None:
        self.skills: dict[str, Skill] = {}
        self.faults: list[str] = []
        self.read: dict[tuple[bytes, str], SkillText] = {}
        self._index, self._root, self._earlier = index, root, read
        self._folders: dict[str, dict[str, Item]] = {}
        self._seen: set[str] = set()
        self._bytes = 0

    def run(self, repositories: Iterable[str], more: Iterable[str] = ()) -> None:
        """`more` are further folders of skills."""
        top = self._inside(WORKSPACE)
        folders = [f"{WORKSPACE}/{name}" for name, item in top.items() if stat.S_ISDIR(item[1])]
        # In a repository, a folder with its own .git is a dependency.
        others = [] if ".git" in top else folders[:MOST_PROJECTS]
        cloned = (folder for folder in others if ".git" in self._inside(folder))
        projects = dict.fromkeys([WORKSPACE, *repositories, *cloned])
        usual = [(f"{project}/{place}", place) for project in projects for place in PLACES]
        for folder, place in [*((one.rstrip("/"), "") for one in more), *usual]:
            for path, item in self._files(folder, DEPTH):
                self._bytes += min(item[3], MAX_TEXT_BYTES)
                if len(self.skills) >= MOST_SKILLS or self._bytes > MOST_BYTES:
                    return self._too_many(path)
                self._add(path, item, place.startswith(".openhands"))
            if len(self._folders) > MOST_FOLDERS:
                return self._too_many(folder)
        return None

    def is_taken(self, name: str) -> bool:
        """Whether the user's own files are where an agent's skill of that name would go."""
        folder = f"{WORKSPACE}/skills"
        if (item := self._inside(WORKSPACE).get("skills")) and not stat.S_ISDIR(item[1]):
            return True
        return name in self._inside(folder) and not self._is_placed(f"{folder}/{name}")

    def _too_many(self, path: str) -> None:
        self.faults.append(f"The workspace has too many skills. The search stopped at {path}.")

    def _files(self, folder: str, depth: int) -> Iterator[tuple[str, Item]]:
        """A folder's SKILL.md, or else its Markdown files and those of the folders in it."""
        found = self._follow(folder)
        if not found or found[0] in self._seen or self._is_placed(found[0]):
            return
        self._seen.add(found[0])
        names = list(self._inside(found[0]))
        main = next(filter(is_skill_file, names), None)
        for name in [main] if main else names:
            path = f"{folder}/{name}"
            if name.startswith(".") or len(self._folders) > MOST_FOLDERS:
                continue
            if not (target := self._follow(path)):
                self.faults.append(f"{path} is skipped. It is a link to nothing in the workspace.")
            elif stat.S_ISDIR(target[1][1]):
                yield from self._files(path, depth - 1) if depth else ()
            elif name.lower().endswith(".md") and name.lower() != "readme.md":
                yield path, target[1]

    def _add(self, path: str, item: Item, openhands: bool) -> None:
        folder, name = posixpath.split(path)
        loose = not is_skill_file(name)
        key = (item[4], name[:-3] if loose else posixpath.basename(folder))
        try:
            text = self._earlier.get(key) or read_skill(self._content(item), key[1])
        except Invalid as fault:
            self.faults.append(f"The skill {path} is not loaded. {fault}")
            return
        self.read[key] = text
        header = text.header
        if loose and not (openhands or header.always or text.fields & {"description", "triggers"}):
            return  # an ordinary document, in a folder that happens to be called skills
        if loose and openhands and not header.triggers and "type" not in text.fields:
            header = replace(header, always=True)
        first = self.skills.setdefault(header.name, Skill(header, text.instructions, path))
        if first.instructions != text.instructions:
            self.faults.append(f"The skill {path} is not loaded. {first.path} has the same name.")

    def _is_placed(self, folder: str) -> bool:
        if posixpath.dirname(folder) != f"{WORKSPACE}/skills":
            return False
        item = self._inside(folder).get(".gitignore")
        return bool(
            item and stat.S_ISREG(item[1]) and self._content(item).startswith(MARK.encode())
        )

    def _content(self, item: Item) -> bytes:
        data = b""
        for chunk in reader.chunks(self._index, item[4]):
            if len(data := data + chunk) > MAX_TEXT_BYTES:
                break
        return data

    def _inside(self, folder: str) -> dict[str, Item]:
        """`folder` has no symlink in it."""
        if folder not in self._folders:
            item = self._item(folder)
            digest = item[4] or None if item and stat.S_ISDIR(item[1]) else None
            items = manifests.load(self._index, digest)
            self._folders[folder] = {one[0].decode(errors="replace"): one for one in items}
        return self._folders[folder]

    def _item(self, path: str) -> Item | None:
        if path in _TOPS:
            return item_at(self._index, self._root, _TOPS[path])
        folder, name = posixpath.split(path)
        return self._inside(folder).get(name) if name else None

    def _follow(self, path: str) -> tuple[str, Item] | None:
        """Where it leads, as it would in the sandbox. None if that is outside the checkpoint."""
        at, steps, links = "/", path.split("/")[::-1], 0
        while steps:
            here = posixpath.normpath(posixpath.join(at, steps.pop()))
            if not here.startswith((f"{WORKSPACE}/", f"{HOME}/")):
                at = here
            elif not (item := self._item(here)) or links > _MOST_LINKS:
                return None
            elif stat.S_ISLNK(item[1]):
                target, links = item[4].decode(errors="replace"), links + 1
                at = "/" if target.startswith("/") else at
                steps += target.split("/")[::-1]
            else:
                at = here
        return (at, item) if at.count("/") < 100 and (item := self._item(at)) else None
