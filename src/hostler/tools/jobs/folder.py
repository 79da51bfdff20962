"""A job's folder in the sandbox: its command, its exit status and the newest of its output.

The sandbox writes these itself, so a noisy job costs the server nothing, and they outlive both.
Output goes to numbered parts of one size. Old parts are deleted, and an offset keeps its meaning.
"""

import asyncio
import re
from collections.abc import Iterable

from msgspec import Struct

from hostler.sandbox.base import HOME, Process, Sandbox
from hostler.sandbox.output import character_start, printable
from hostler.sandbox.scripts import ScriptFailed, script_output
from hostler.tools.base import ToolError

JOBS = f"{HOME}/.jobs"
JOB_ID = re.compile(r"job_[0-9a-f]{10}")
PART_BYTES = 2**20
KEPT_PARTS = 10
KEPT_JOBS = 20  # besides those that run
_DEADLINE_SECONDS = 30

_CREATE = f"""
set -e
mkdir -p {JOBS}
cd {JOBS}
ls -t | while read -r id; do
    if [[ $id == job_* && $3 != *"$id"* ]] && ((++count >= {KEPT_JOBS})); then rm -rf "$id"; fi
done || true
mkdir "$1"
printf %s "$2" >"$1/command"
"""

# The second `cat` keeps the job going if the disk is full. The sleep spares the disk from `yes`.
_WRITE_PART = f"""
part=$((10#${{FILE##*/}})) folder=${{FILE%/*}}
((part < {KEPT_PARTS})) || {{ rm -f $folder/$((part - {KEPT_PARTS})).out; sleep 0.02; }}
cat >$folder/$part.out || cat >/dev/null
"""

_RUN = f"""
bash -c "$2" 2>&1 | SHELL=$BASH split -d -a 12 -b {PART_BYTES} --filter="$3" - {JOBS}/$1/
status=${{PIPESTATUS[0]}}
echo $status >{JOBS}/$1/status
exit $status
"""

_LIST = f"""
cd {JOBS} 2>/dev/null || exit 0
ls -tr job_*/command 2>/dev/null | while IFS=/ read -r id _; do
    status= command=
    read -r status <"$id/status"
    read -rN 200 command <"$id/command"
    printf '%s\\0' "$id" "$status" "$command"
done
"""

_READ = f"""
cd {JOBS}/$1 2>/dev/null || exit 0
shopt -s nullglob
parts=($(printf '%s\\n' *.out | sort -n)) total=0 status=
parts=(${{parts[@]%.out}})
((${{#parts[@]}})) && total=$((parts[-1] * {PART_BYTES} + $(stat -c %s ${{parts[-1]}}.out)))
oldest=$((parts[0] * {PART_BYTES})) start=$(($2 < 0 ? total + $2 : $2))
start=$((start < oldest ? oldest : start > total ? total : start))
part=$((start / {PART_BYTES}))
read -r status <status
echo "$oldest $start $total $status"
{{ tail -c +$((start % {PART_BYTES} + 1)) $part.out && cat $((part + 1)).out; }} |
    head -c $((total - start < $3 ? total - start : $3))
"""
_PAGE = re.compile(rb"(\d{1,18}) (\d{1,18}) (\d{1,18}) (\d{0,3})\n(.*)", re.DOTALL)


class Listed(Struct):
    id: str
    status: int | None
    command: str


class Page(Struct):
    """Bytes `start` to `end` of the `total` that a job has printed. Those from `oldest` remain."""

    text: str
    oldest: int
    start: int
    end: int
    total: int
    status: int | None


async def start(sandbox: Sandbox, job_id: str, command: str, running: Iterable[str]) -> Process:
    """The process ends once the command has, and nothing holds its output open."""
    await _script(sandbox, _CREATE, job_id, command, " ".join(running))
    return await sandbox.spawn(["bash", "-c", _RUN, "bash", job_id, command, _WRITE_PART])


async def listing(sandbox: Sandbox) -> list[Listed]:
    """Oldest first."""
    fields = [printable(field) for field in (await _script(sandbox, _LIST)).split(b"\0")]
    return [
        Listed(job_id, int(status) if re.fullmatch("[0-9]{1,3}", status) else None, command)
        for job_id, status, command in zip(fields[::3], fields[1::3], fields[2::3], strict=False)
        if JOB_ID.fullmatch(job_id)
    ]


async def read(sandbox: Sandbox, job_id: str, offset: int, size: int) -> Page | None:
    """A negative offset counts from the end. None if the job has no folder."""
    found = _PAGE.fullmatch(await _script(sandbox, _READ, job_id, str(offset), str(size + 1)))
    if not found:
        return None
    oldest, first, total = map(int, found.groups()[:3])
    data = found[5]
    if len(data) > size:
        data = data[: character_start(data, size)]
    status = int(found[4]) if found[4] else None
    return Page(printable(data), oldest, first, first + len(data), total, status)


async def _script(sandbox: Sandbox, script: str, *args: str) -> bytes:
    try:
        async with asyncio.timeout(_DEADLINE_SECONDS):
            return await script_output(sandbox, script, *args)
    except ScriptFailed as failure:
        raise ToolError(f"Cannot use {JOBS}: {failure}\nLook into it with bash.") from None
    except TimeoutError:
        raise ToolError(f"{JOBS} took too long. Look into it with bash.", "timeout") from None
