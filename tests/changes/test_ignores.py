import random

from hostler.core.ignores import IgnoreFile
from tests.changes.support import git, write

NAMES = ["a", "b", "ab", "a.c", "b1", "#", "!a", "a ", "*"]
PARTS = [*NAMES, "*", "**", "?", "a*", "*.c", "[ab]", "[^a]", "b[[:digit:]]", r"\#", r"\!a", r"\*"]


def test_it_ignores_what_git_ignores(tmp_path):
    chance = random.Random(0)

    def rules():
        return "".join(
            chance.choice(["", "", "!", "/", "!/"])
            + "/".join(chance.choices([*PARTS, "a\\ "], k=chance.choice([1, 1, 2, 3])))
            + chance.choice(["", "", "/", " "])
            + chance.choice(["\n", "\r\n"])
            for _ in range(5)
        ).encode()

    paths = {"/".join(chance.choices(NAMES, k=chance.randint(1, 4))) for _ in range(150)}
    paths = {path for path in paths if not any(other.startswith(f"{path}/") for other in paths)}
    git(write(tmp_path, dict.fromkeys(paths, b"")), "init", "-q")
    for _ in range(300):
        top, inner = rules(), rules()
        write(tmp_path, {".gitignore": top, "a/.gitignore": inner})
        outer = IgnoreFile(top, 0, None)
        nested, kept = IgnoreFile(inner, 1, outer), set()
        for path in paths:
            names = path.split("/")
            steps = ("/".join(names[: end + 1]) for end in range(len(names)))
            if not any((nested if s[:2] == "a/" else outer).ignores(s, s != path) for s in steps):
                kept.add(path)
        listed = git(tmp_path, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
        assert kept == paths.intersection(listed), (top, inner)


def test_no_pattern_takes_for_ever():
    rules = IgnoreFile(b"*a" * 50 + b"*b\n" + b"**/a/" * 50 + b"b/*\n", 0, None)
    assert not rules.ignores("a/" * 500 + "a" * 255, False)
