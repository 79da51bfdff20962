"""Puts an agent's skills in its sandbox. They are unpacked in there, never on the host."""

import asyncio
import io
from collections.abc import AsyncIterator, Sequence
from typing import Protocol
from weakref import WeakValueDictionary

from hostler.core.skill_files import File, Files, unzip
from hostler.core.skills import SkillVersion
from hostler.sandbox.base import HOME, WORKSPACE, Sandbox
from hostler.sandbox.scripts import script_output
from hostler.tools.skills.library import MARK

USUAL = f"{WORKSPACE}/skills"
ASIDE = f"{HOME}/.skills"  # for one whose usual place holds the user's own files

_OURS = f"""
mark() {{ line=; [[ ! -L $1 && -f $1/.gitignore ]] && read -rn 200 line <"$1/.gitignore"; }}
free() {{ [[ ! -e $1 && ! -L $1 ]] || {{ mark "$1"; [[ $line == '{MARK}'* ]]; }}; }}
"""
# Takes a folder and a digest for each skill. Prints where it goes, and whether it is there.
_SURVEY = f"""{_OURS}
usable() {{ [[ ! -L $1 && ( ! -e $1 || -d $1 && -w $1 ) ]]; }}
while (($#)); do
  folder=$1
  usable "${{folder%/*}}" && free "$folder" || folder={ASIDE}/${{1##*/}}
  mark "$folder"
  [[ $line == "{MARK} $2" && -f $folder/SKILL.md ]] && echo "$folder there" || echo "$folder absent"
  shift 2
done
"""
_UNPACK = f"""{_OURS}
set -e
free "$1" || {{ echo "$1 is in the way." >&2; exit 1; }}
mkdir -p "${{1%/*}}"
draft=$(mktemp -d "${{1%/*}}/.hostler-draft-XXXXXX")
trap 'rm -rf "$draft"' EXIT
tar -x -f - -C "$draft" --no-same-owner -pm
cat >/dev/null
chmod 755 "$draft"
rm -rf "$1"
mv -T "$draft" "$1"
"""


_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


def lock_of(session_id: str) -> asyncio.Lock:
    """Its threads take turns, or one would replace a folder that another has begun to read."""
    return _locks.setdefault(session_id, asyncio.Lock())


class Archives(Protocol):
    """The blob store, or for a worker its server."""

    def read(self, digest: str) -> AsyncIterator[bytes]: ...


async def survey(
    sandbox: Sandbox, wanted: Sequence[tuple[str, SkillVersion]]
) -> list[tuple[str, bool]]:
    """For each, the folder that it can have, and whether it is there. Raises ScriptFailed."""
    words = [word for folder, version in wanted for word in (folder, version.digest)]
    lines = (await script_output(sandbox, _SURVEY, *words)).decode().splitlines()
    return [(line.partition(" ")[0], line.endswith(" there")) for line in lines]


async def place(sandbox: Sandbox, blobs: Archives, folder: str, version: SkillVersion) -> None:
    """Raises ScriptFailed."""
    tar = await asyncio.to_thread(_tar, await files_of(blobs, version), version.digest)

    async def chunks() -> AsyncIterator[bytes]:
        for start in range(0, len(tar), 2**20):
            yield tar[start : start + 2**20]

    await script_output(sandbox, _UNPACK, folder, stdin=chunks())


async def files_of(blobs: Archives, version: SkillVersion) -> dict[str, File]:
    archive = b"".join([chunk async for chunk in blobs.read(version.digest)])
    files: Files = await asyncio.to_thread(unzip, archive)
    return {path.partition("/")[2]: file for path, file in files.items()}


def _tar(files: dict[str, File], digest: str) -> bytes:
    import tarfile

    files.pop(".gitignore", None)
    mark = File(f"{MARK} {digest}\n*\n".encode())
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", encoding="utf-8") as tar:
        for path, file in [(".gitignore", mark), *files.items()]:
            info = tarfile.TarInfo(path)
            info.size, info.mode = len(file.data), 0o755 if file.executable else 0o644
            tar.addfile(info, io.BytesIO(file.data))
    return buffer.getvalue()
