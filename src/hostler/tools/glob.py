"""The glob tool."""

import re

from msgspec import Struct

from hostler.tools.base import BadInput, ToolContext, ToolError
from hostler.tools.define import system_string, tool
from hostler.tools.search import NO_MATCHES, SearchPath, search, too_slow

MAX_RESULTS = 200
_MAX_ALTERNATIVES = 64
_MAX_BYTES = 100 * 1024
_BRACES = re.compile(r"(?<!\\)\{([^{},]*,[^{}]*)\}")

# An unquoted variable is only globbed, never run. `stat` drops names that do not exist.
_SCRIPT = f"""
cd "$1" 2>/dev/null || exit 0
shift
shopt -s globstar dotglob nullglob
IFS=
for pattern; do
    if [[ $pattern == /* ]]; then printf '%s\\0' $pattern
    else printf '%s\\0' "${{PWD%/}}"/$pattern; fi
done | xargs -0 stat -L --printf '%.9Y %n\\0' 2>/dev/null |
    LC_ALL=C sort -zu -k1,1rn -k2 | head -zn {MAX_RESULTS + 1}
"""


class GlobArguments(Struct):
    pattern: str
    path: SearchPath = ""


@tool(GlobArguments, read_only=True)
async def glob(context: ToolContext, arguments: GlobArguments) -> str:
    """List the paths that match a pattern such as `**/*.{js,ts}`, newest first."""
    pattern = system_string("pattern", arguments.pattern).removeprefix("./")
    if not pattern:
        raise BadInput("`pattern` is empty. To list everything, use `**`.")
    if pattern == "**" or pattern.endswith("/**"):
        pattern += "/*"  # what is in the folder, without the folder itself
    found = bytearray()

    def take(chunk: bytes) -> bool:
        found.extend(chunk)
        return len(found) > _MAX_BYTES

    if not await search(context, _SCRIPT, arguments.path, _expand_braces(pattern), take):
        raise ToolError(too_slow(), "timeout")
    records = found[:_MAX_BYTES].split(b"\0")[:-1]
    paths = [record.partition(b" ")[2].decode(errors="replace") for record in records]
    if len(paths) > MAX_RESULTS or len(found) > _MAX_BYTES:
        paths[MAX_RESULTS:] = ["[Older matches are left out. Narrow `pattern` or `path`.]"]
    return "\n".join(paths) or NO_MATCHES


def _expand_braces(pattern: str) -> list[str]:
    done, pending = [], [pattern]
    while pending:
        if braces := _BRACES.search(text := pending.pop()):
            before, after = text[: braces.start()], text[braces.end() :]
            pending += [before + choice + after for choice in braces[1].split(",")]
        else:
            done.append(text)
        if len(done) + len(pending) > _MAX_ALTERNATIVES:
            raise BadInput("`pattern` has too many alternatives in braces. Use fewer.")
    return done
