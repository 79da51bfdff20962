"""Looks at several files in a sandbox, and changes all of them or none."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from msgspec import Struct

from hostler.sandbox.base import Sandbox
from hostler.sandbox.files import absolute
from hostler.sandbox.scripts import ScriptFailed, script_output
from hostler.tools.base import ToolError
from hostler.tools.files import DEADLINE_SECONDS

_INSPECT = """
for path; do
    realpath -zm -- "$path" || exit
    [[ ! -e $path || -f $path ]] || { echo "$path is not a regular file" >&2; exit 1; }
    [[ ! -e $path ]] || stat -L --printf %a -- "$path" || exit
    [[ -L $path ]] && printf '\\0link\\0' || printf '\\0\\0'
done
"""

# Arguments come in threes: a path, a size (none to delete) and a mode. Contents come on stdin.
# All that is likely to fail happens to drafts. After that there are only renames, which nothing but
# SIGKILL interrupts, and which are undone if one fails.
_COMMIT = """
paths=() drafts=() backups=() folders=() changed=0 id=$$-$RANDOM
finish() {
    trap '' TERM
    while ((changed-- > 0)); do
        if [[ -e ${backups[changed]} ]]; then
            mv -fT "${backups[changed]}" "${paths[changed]}" || backups[changed]=
        else rm -f "${paths[changed]}"; fi
    done
    rm -f "${drafts[@]}" "${backups[@]}"
    for ((n = ${#folders[@]}; n--; )); do rmdir "${folders[n]}"; done
} 2>/dev/null
trap finish EXIT
try() { reason=$("$@" 2>&1) || { echo "$path: ${reason##*: }" >&2; exit 1; }; }
make_folder() {
    [[ -d $1/ ]] && return
    make_folder "${1%/*}"
    try mkdir "$1"
    folders+=("$1")
}
fill() {
    head -c "$2" >"$1" && chmod "$3" "$1" || return
    (($(wc -c <"$1") == $2)) || { echo 'The content was cut short'; return 1; }
}
back_up() { ln -T "$1" "$2" || cp -pT "$1" "$2"; }
for ((n = 0; $#; n++)); do
    path=$1 paths[n]=$1 backups[n]=${1%/*}/.hostler-backup-$id-$n
    if [[ $2 ]]; then
        make_folder "${path%/*}"
        drafts[n]=${path%/*}/.hostler-draft-$id-$n
        try fill "${drafts[n]}" "$2" "$3"
        [[ ! -e $path ]] || try back_up "$path" "${backups[n]}"
    fi
    shift 3
done
trap '' TERM
for path in "${paths[@]}"; do
    if [[ ${drafts[changed]} ]]; then try mv -fT "${drafts[changed]}" "$path"
    else try mv -fT "$path" "${backups[changed]}"; fi
    ((++changed))
done
changed=0 folders=()
"""


class Found(Struct):
    """`real` has no symlinks in it. A file that does not exist has no `mode`."""

    real: str
    mode: int | None
    is_link: bool


class File(Struct):
    data: bytes
    mode: int


async def inspect(sandbox: Sandbox, paths: Sequence[str]) -> dict[str, Found]:
    output = await _run(sandbox, _INSPECT, [absolute(path) for path in paths], None)
    try:
        fields = output.decode().split("\0")
    except UnicodeDecodeError:
        raise ToolError("A path leads to a name that is not UTF-8. Use bash.") from None
    rows = zip(paths, fields[:-1:3], fields[1::3], fields[2::3], strict=True)
    return {
        path: Found(real, int(mode, 8) if mode else None, bool(link))
        for path, real, mode, link in rows
    }


async def commit(sandbox: Sandbox, files: dict[str, File | None]) -> None:
    """None deletes a file. A cancellation waits, since a killed script could not undo its work."""

    async def contents() -> AsyncIterator[bytes]:
        for file in filter(None, files.values()):
            yield file.data

    # Deletions come last, so that not even a crash loses a file that was being moved.
    arguments: list[str] = []
    for path, file in sorted(files.items(), key=lambda item: item[1] is None):
        arguments += [path, str(len(file.data)), f"{file.mode:o}"] if file else [path, "", ""]
    writing = asyncio.create_task(_run(sandbox, _COMMIT, arguments, contents()))
    try:
        await asyncio.shield(writing)
    except asyncio.CancelledError:
        await asyncio.shield(asyncio.gather(writing, return_exceptions=True))
        raise


async def _run(
    sandbox: Sandbox, script: str, arguments: list[str], stdin: AsyncIterator[bytes] | None
) -> bytes:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            return await script_output(sandbox, script, *arguments, stdin=stdin)
    except ScriptFailed as failure:
        raise ToolError(f"Cannot patch {failure}.") from None
    except TimeoutError:
        raise ToolError("The sandbox's files took too long to answer.", "timeout") from None
