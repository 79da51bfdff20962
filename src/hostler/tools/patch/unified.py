"""Reads unified diffs, with git's extended headers."""

import re

from hostler.tools.patch.changes import Change, Hunk, malformed, path_of, stray

_GIT = b"diff --git "
_EXTENDED = re.compile(
    rb"(new file mode|deleted file mode|new mode|(?:rename|copy) (?:from|to)) (.+)"
)
_UNSUPPORTED = re.compile(
    rb"GIT binary patch|Binary files .* differ$|(?:index \S+|\w+ file mode|new mode) 1[26]0000$"
)
_BETWEEN_FILES = (b"```", b"~~~", b"diff ", b"Index: ", b"Only in ")
_MAIL_SIGNATURE = b"-- "
# How `diff -N` dates a file that does not exist, in any time zone.
_EPOCH = re.compile(rb"(?:1970-01-01|1969-12-31) \d\d:\d\d:00(?:\.0+)? ?(?:[-+]\d{4})?$")
_ESCAPE = re.compile(rb'\\([0-3][0-7]{2}|[abtnvfr"\\])')


def parse(lines: list[bytes]) -> list[Change]:
    """Hunks end where their lines do, since models miscount. Text around the diffs is skipped."""
    changes: list[Change] = []
    git: Change | None = None  # a change whose extended headers are being read
    hunk: Hunk | None = None
    prose: int | None = None  # a line that ended the hunk, unless more of the hunk follows
    rows = enumerate(lines)
    for index, line in rows:
        if line.startswith(_GIT):
            path = _git_path(line.removeprefix(_GIT).rstrip())
            changes.append(git := Change(path, path))
            hunk = None
        elif _starts_file(lines, index, hunk):
            source, target = _paths(line, next(rows)[1])
            if git is None:
                changes.append(Change(source and (target or source), target))
            elif git.source == git.target:
                git.source, git.target = source, target
            git = hunk = None
        elif line.startswith(b"@@"):
            if not changes:
                raise malformed(index, line, "a hunk needs --- and +++ lines that name its file.")
            changes[-1].hunks.append(hunk := Hunk.numbered(line) or Hunk())
            git = prose = None
        elif _UNSUPPORTED.match(line):
            raise malformed(index, line, "use bash for binary files, symlinks and submodules.")
        elif git and (header := _EXTENDED.match(line.rstrip())):
            _extend(git, header[1], header[2])
        elif hunk is None:
            if git and line.startswith((b"-", b"+")):
                raise malformed(index, line, "a hunk must start with an @@ line.")
        elif hunk.full and (line.startswith(_BETWEEN_FILES) or line == _MAIL_SIGNATURE):
            hunk = None
        elif prose is not None:
            if line.startswith((b"-", b"+")):
                raise stray(prose, lines[prose])
        elif not hunk.take(line):
            if not (hunk.full or line.startswith(_BETWEEN_FILES)):
                raise stray(index, line)
            prose = index
    return changes


def _starts_file(lines: list[bytes], index: int, hunk: Hunk | None) -> bool:
    old, new, following = (*lines[index : index + 3], b"", b"")[:3]
    if not (old.startswith(b"--- ") and new.startswith(b"+++ ")):
        return False
    if hunk is None or hunk.full:
        return True
    # Inside a hunk, these may also turn a line "-- x" into "++ y".
    named = old.startswith((b"--- a/", b"--- /dev/null")) or old[4:] == new[4:]
    return following.startswith(b"@@") and (named or not hunk.old_left == hunk.new_left == 1)


def _paths(old_line: bytes, new_line: bytes) -> tuple[str | None, str | None]:
    old, new = _name(old_line), _name(new_line)
    if (old is None or old.startswith(b"a/")) and (new is None or new.startswith(b"b/")):
        old, new = old and old[2:], new and new[2:]
    return None if old is None else path_of(old), None if new is None else path_of(new)


def _name(line: bytes) -> bytes | None:
    name, _, date = line[4:].strip().partition(b"\t")
    return None if name == b"/dev/null" or _EPOCH.match(date) else _unquoted(name.rstrip())


def _git_path(names: bytes) -> str | None:
    """Names can hold spaces, so only two equal ones can be told apart. Others have more headers."""
    middle = len(names) // 2
    old, new = _unquoted(names[:middle]), _unquoted(names[middle + 1 :])
    if old.startswith(b"a/") and new == b"b/" + old[2:]:
        return path_of(old[2:])
    return path_of(old) if old == new else None


def _extend(change: Change, header: bytes, value: bytes) -> None:
    if header.endswith(b"from"):
        change.source, change.copy = path_of(_unquoted(value)), header == b"copy from"
    elif header.endswith(b"to"):
        change.target = path_of(_unquoted(value))
    elif header == b"deleted file mode":
        change.target = None
    else:
        change.executable = value[-3:-2] == b"7"
        if header == b"new file mode":
            change.source = None


def _unquoted(name: bytes) -> bytes:
    if not (name.startswith(b'"') and name.endswith(b'"')) or len(name) > 20_000:
        return name
    return _ESCAPE.sub(
        lambda found: found[0].decode("unicode_escape").encode("latin-1"), name[1:-1]
    )
