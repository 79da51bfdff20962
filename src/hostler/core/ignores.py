"""What .gitignore files leave out.

An agent writes these files, so no pattern may be slow to match. Each part of one goes through
`fnmatch`, whose expressions do not backtrack, unlike those that the gitignore libraries make.
"""

import fnmatch
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

MOST_BYTES = 2**17  # that are read of each file
_VERSION_CONTROL = {".git", "git~1", ".hg", ".svn", ".jj"}
_UNSEEN = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")  # by macOS, in names
_CLASSES = {"digit": "0-9", "lower": "a-z", "upper": "A-Z", "alpha": "a-zA-Z", "alnum": "a-zA-Z0-9"}
_NOT_FNMATCH = re.compile(r"\\(.)|\[\^|\[:(\w+):\]")


def is_version_control(name: str) -> bool:
    """In any spelling that some file system takes for the real one."""
    plain = name if name.isascii() else _UNSEEN.sub("", name)
    return plain.lower().rstrip(". ") in _VERSION_CONTROL


class _Rule(NamedTuple):
    parts: list[re.Pattern[str] | None]  # None stands for any number of folders
    ignores: bool
    folders_only: bool

    def matches(self, names: Sequence[str]) -> bool:
        places = [0]
        for part in self.parts:
            if part is None:
                places = list(range(places[0], len(names)))
            else:
                places = [at + 1 for at in places if at < len(names) and part.match(names[at])]
            if not places:
                return False
        return places[-1] == len(names)


class IgnoreFile:
    """One file's rules, and through `outer` those of the folders above it."""

    def __init__(self, content: bytes, depth: int, outer: "IgnoreFile | None") -> None:
        """`depth` is the number of names in its folder's path."""
        text = os.fsdecode(content[:MOST_BYTES]).removeprefix("\ufeff")
        self._rules = [rule for line in text.split("\n")[::-1] if (rule := _parse(line))]
        self._depth, self._outer = depth, outer
        # Most files match no rule, which one look at their name can tell.
        last = {part.pattern for rule in self._rules if (part := rule.parts[-1])}
        self._any_name = re.compile("|".join(last))

    def ignores(self, path: str, is_folder: bool) -> bool:
        """All that is in an ignored folder is ignored too, which is for the caller to see to."""
        names = path.split("/")
        file: IgnoreFile | None = self
        while file:
            if file._any_name.match(names[-1]):
                below = names[file._depth :]
                for rule in file._rules:
                    if (is_folder or not rule.folders_only) and rule.matches(below):
                        return rule.ignores
            file = file._outer
        return False


def _parse(line: str) -> _Rule | None:
    whole = line.removesuffix("\r")
    line = whole.rstrip(" ")
    line += " " if line.endswith("\\") and line != whole else ""
    pattern = line.removeprefix("!").removesuffix("/")
    if not pattern or line.startswith("#"):
        return None
    names = pattern.removeprefix("/").split("/") if "/" in pattern else ["**", pattern]
    names += ["*"] if names[-1] == "**" else []
    parts = [
        None if name == "**" else re.compile(fnmatch.translate(_NOT_FNMATCH.sub(_respell, name)))
        for name in names
    ]
    return _Rule(parts, not line.startswith("!"), line.endswith("/"))


def _respell(found: re.Match[str]) -> str:
    if found[1]:
        return f"[{found[1]}]" if found[1] in "*?[" else found[1]
    return _CLASSES.get(found[2], found[0]) if found[2] else "[!"
