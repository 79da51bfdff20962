"""Finds the AGENTS.md and CLAUDE.md files of the workspace and of the repositories in it."""

import re
import secrets

from hostler.core import records as r
from hostler.core.content import text_of
from hostler.core.context import SessionContext

MOST_FILES = 4
LONGEST = 6000  # bytes of each; `execute` keeps about 30,000 in all
_NAMES = re.compile(r"(?:AGENTS|CLAUDE)\.md")
_BRINGS_FILES = re.compile(
    r"(?:AGENTS|CLAUDE)\.md|\bgit\b.*\b(?:clone|checkout|switch|pull)\b|\b(?:tar|unzip|cp|mv)\b"
)
_SCRIPT = f"""
left={MOST_FILES}
for folder in /workspace /workspace/*; do
  for file in "$folder/AGENTS.md" "$folder/CLAUDE.md"; do
    [[ -f $file && -s $file ]] || continue
    printf '%s%s\\n' "$mark" "$file"
    head -c {LONGEST} -- "$file"
    (( $(wc -c <"$file") > {LONGEST} )) && printf '\\n[The file goes on. Read the rest.]'
    (( --left )) || exit 0
    break
  done
done
"""


class Instructions:
    """Looking costs a process, so it happens when a folder or repository has arrived, after a
    call that hints at such a file, and after the first calls of any turn that follows other calls.
    """

    def __init__(self) -> None:
        self.due = False
        self._tools_ran = self._stale = self._arrived = False

    def add(self, record: r.Record) -> None:
        if isinstance(record, r.ToolCall):
            if record.runner == "server":
                self._tools_ran = True
                texts = (value[:2000] for value in record.input.values() if isinstance(value, str))
                self.due |= self._stale or any(map(_BRINGS_FILES.search, texts))
        elif isinstance(record, r.ToolResult):
            self.due |= self._tools_ran and bool(_NAMES.search(text_of(record.content)))
        elif isinstance(record, r.TurnStarted):
            self._stale, self.due = self._tools_ran, self._arrived
        elif isinstance(record, r.Checkpointed) and record.reason == "start":
            self.due = self._arrived = True
        elif isinstance(record, r.TurnEnded) and record.reason == "completed":
            self._arrived = False  # in a history that is being loaded

    async def refresh(self, context: SessionContext, known: dict[str, str]) -> None:
        if context.session.environment and not context.state.is_grader:  # to which they are data
            mark = secrets.token_hex(8)
            status, output = await context.execute(f"mark={mark}{_SCRIPT}", 10)
            parts = (part.partition("\n") for part in output.split(mark)[1:])
            files = {path: text.strip().removeprefix("\ufeff") for path, _, text in parts}
            if status is not None and files != known:
                context.append(r.InstructionsRead(files=files))
        self.due = self._stale = self._arrived = False
