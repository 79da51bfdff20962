"""The grep tool."""

from msgspec import Struct

from hostler.sandbox.output import character_start
from hostler.tools.base import ToolContext, ToolError
from hostler.tools.define import system_string, tool
from hostler.tools.search import NO_MATCHES, SearchPath, search, too_slow

MAX_BYTES = 100 * 1024
MAX_LINES = 2000
MAX_LINE_BYTES = 2000

# With -s, a file that cannot be read sets status 2 in silence. A bad pattern is never silent.
_SCRIPT = """
[[ -e $1 ]] || { echo "$1 does not exist." >&2; exit 2; }
grep -qP . <<<. 2>/dev/null && options=(-P) || options=(-E)
for name in .git node_modules; do [[ $1 == */$name ]] || options+=(--exclude-dir=$name); done
{ errors=$(grep -rnHIs -D skip --line-buffered "${options[@]}" -e "$2" "$1" 2>&1 >&3); } 3>&1
(($? < 2)) || [[ -z $errors ]] || { echo "$errors" >&2; exit 2; }
"""


class GrepArguments(Struct):
    pattern: str
    path: SearchPath = ""


@tool(GrepArguments, read_only=True)
async def grep(context: ToolContext, arguments: GrepArguments) -> str:
    """Search files for a Perl-style regular expression. Each match is given as path:line:text.
    Binary files, .git and node_modules are skipped.
    """
    pattern, matches = system_string("pattern", arguments.pattern), _Matches()
    in_time = await search(context, _SCRIPT, arguments.path, [pattern], matches.take)
    if not in_time:
        raise ToolError("\n".join([*matches.lines, too_slow()]), "timeout")
    if matches.full:
        matches.lines.append("[More matches are left out. Narrow `pattern` or `path`.]")
    return "\n".join(matches.lines) or NO_MATCHES


class _Matches:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.full = False
        self._size = 0
        self._unfinished = b""

    def take(self, chunk: bytes) -> bool:
        *lines, rest = (self._unfinished + chunk).split(b"\n")
        self._unfinished = rest[: MAX_LINE_BYTES + 1]
        for line in lines:
            if len(line) > MAX_LINE_BYTES:
                line = line[: character_start(line, MAX_LINE_BYTES)] + b" [line cut]"
            self._size += len(line) + 1
            if self._size > MAX_BYTES or len(self.lines) == MAX_LINES:
                self.full = True
                break
            self.lines.append(line.removesuffix(b"\r").decode(errors="replace"))
        return self.full
