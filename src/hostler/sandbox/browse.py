"""Listing and packing files in any sandbox. It runs inside, so links lead nowhere else."""

import re
from collections.abc import AsyncGenerator
from typing import Literal, NamedTuple

from hostler.sandbox.base import FileError, Sandbox
from hostler.sandbox.files import absolute, file_error, transfer
from hostler.sandbox.scripts import ScriptFailed, run_script, script_output

Kind = Literal["file", "folder", "symlink", "other"]

_KINDS: dict[bytes, Kind] = {b"f": "file", b"d": "folder", b"l": "symlink"}
_ROW = re.compile(rb"([^/]*)/(\w)/(\d{1,19})/([0-7]{1,4})/(-?\d{1,19})[.\d]*/(.*)", re.DOTALL)

# Looking must not start a program that the agent has put on its PATH.
_START = "export PATH=/usr/bin:/bin LC_ALL=C; unset TAR_OPTIONS GZIP\n"

# The path itself comes first. Then a row of the type `~` is sorted in to mark the page's start.
_LIST = (
    _START
    + r"""
row='/%y/%s/%m/%T@/%l\0'
[[ -d $1 ]] && { cd "$1" && : <. || exit; }
[[ -e $1 ]] || { echo 'No such file or directory' >&2; exit 1; }
find -H "$1" -maxdepth 0 -printf "$row"
[[ -d $1 ]] || exit 0
{ printf '%b/~\0' "$2"; find . -mindepth 1 -maxdepth 1 -printf "%f$row"; } |
    sort -z -t/ -k1,1 -k2,2 | sed -zn '/^[^/]*\/~$/,$p' | tail -zn+2 | head -zn "$3"
"""
)

# tar ends with 1 if a file changed while it was read.
_PACK = (
    _START
    + """
cd -P "$1" || exit
name=${PWD##*/}
tar -c -I 'gzip -1' --one-file-system --no-unquote --warning=none -C "${PWD%/*}/" -- "${name:-.}" ||
    (($? == 1))
"""
)


class Node(NamedTuple):
    name: bytes
    kind: Kind
    size: int
    mode: int
    modified: int  # in seconds since 1970
    target: bytes = b""


class LiveFiles:
    """Every method raises FileError."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def list(self, path: str, after: bytes, count: int) -> tuple[Node, list[Node]]:
        """What `path` leads to and, if that is a folder, its first entries named after `after`."""
        escaped = "".join(f"\\x{byte:02x}" for byte in after)
        try:
            rows = await script_output(self._sandbox, _LIST, absolute(path), escaped, str(count))
        except ScriptFailed as failure:
            raise file_error(failure) from None
        nodes = [
            Node(m[1], _KINDS.get(m[2], "other"), int(m[3]), int(m[4], 8), int(m[5]), m[6])
            for m in filter(None, map(_ROW.fullmatch, rows.split(b"\0")))
        ]
        if not nodes:
            raise FileError("It cannot be listed")
        return nodes[0], nodes[1:]

    def read(self, path: str) -> AsyncGenerator[bytes, None]:
        return self._sandbox.read_file(path)

    def pack(self, path: str) -> AsyncGenerator[bytes, None]:
        """A folder as a .tar.gz, with its symlinks as symlinks."""
        return transfer(run_script(self._sandbox, _PACK, absolute(path)))
