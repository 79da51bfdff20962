"""How a visit ends: what the session changed and left, and applying that to a local folder."""

import shlex
import sys
import termios
from dataclasses import dataclass
from typing import TextIO

from hostler.cli.files import outputs_of
from hostler.cli.text import Json, note, short_id
from hostler.cli.watch.follower import Follower
from hostler.cli.workspace import report
from hostler.cli.workspace.folder import Folder
from hostler.core.errors import HostlerError

MOST_FILES = 10
MOST_DIFFS = 50
MOST_DIFF_LINES = 400


@dataclass
class Results:
    """`failed` is set if the changes were to be applied, and could not be."""

    folder: Folder | None = None
    apply: bool = False
    failed: bool = False

    def report(self, follower: Follower, keyboard: TextIO | None, *, quiet: bool) -> Json:
        """Returns the same for scripts. A `keyboard` is asked whether to apply."""
        facts: Json = {"changes": None, "applied": False, "outputs": []}
        try:
            if follower.resting:
                facts["outputs"] = _outputs(follower, quiet)
                self._changes(follower, keyboard, quiet, facts)
            elif self.apply:
                note(f"Nothing was applied. Once the session is done:\n  {self._way(follower)}")
        except HostlerError as error:
            note(error.message)
            self.failed = self.apply
            if self.folder and facts["changes"]:
                note(f"The session keeps its changes. To try again:\n  {self._way(follower)}")
        return facts

    def _changes(
        self, follower: Follower, keyboard: TextIO | None, quiet: bool, facts: Json
    ) -> None:
        folder, diffs = self.folder, bool(self.folder and not quiet)
        query = {"diffs": diffs, "limit": MOST_DIFFS if diffs else MOST_FILES}
        if folder:
            page, scope = folder.pending(**query)
        else:
            page, scope = follower.client.get(f"{follower.path}/changes", **query), {}
        facts["changes"] = page["totals"]
        if not page["totals"]["files"]:
            if folder and not quiet:
                note("There are no changes to apply.")
            return
        if not quiet:
            _show(follower, page, diffs)
        if folder is None:
            return
        if self.apply and follower.outcome != "completed":
            note("The task is not complete, so nothing was applied.")
        elif self.apply or (keyboard and _agrees(keyboard, f"Apply them to {folder.path}?")):
            self.apply = True
            folder.apply(page, scope)
            facts["applied"] = True
            return
        note(f"To apply them:\n  {self._way(follower)}")

    def _way(self, follower: Follower) -> str:
        assert self.folder
        return _command(follower, f"--apply {shlex.quote(str(self.folder.path))}")


def _show(follower: Follower, page: Json, diffs: bool) -> None:
    lines = [line for change in page["data"] if diffs for line in report.diff_lines(change)]
    more = page["totals"]["files"] - len(page["data"])
    summary = [report.total_line(page["totals"]), *map(report.file_line, page["data"])]
    summary += [f"  and {more:,} more"] if more else []
    report.show(
        ["", *lines[:MOST_DIFF_LINES], *["…", ""] * (len(lines) > MOST_DIFF_LINES), *summary]
    )
    if more or len(lines) > MOST_DIFF_LINES:
        note(f"To see all of it:\n  {_command(follower, '--diff')}")


def _outputs(follower: Follower, quiet: bool) -> list[Json]:
    client, session_id = follower.client, follower.session["id"]
    found = [
        {"id": file["id"], "name": file["filename"], "size": file["size_bytes"]}
        for file in outputs_of(client, session_id)
    ]
    if found and not quiet:
        names = [f"  {report.visible(file['name'])}" for file in found[:MOST_FILES]]
        names += [f"  and {len(found) - MOST_FILES:,} more"] if found[MOST_FILES:] else []
        report.show(["", report.plural(len(found), "output"), *names])
        command = client.hints.command(f"files download --session {short_id(session_id)}")
        note(f"To download:\n  {command}")
    return found


def _command(follower: Follower, options: str) -> str:
    return follower.client.hints.command(f"changes {short_id(follower.session['id'])} {options}")


def _agrees(keyboard: TextIO, question: str) -> bool:
    termios.tcflush(keyboard, termios.TCIFLUSH)  # what was typed before the diff is no answer
    print(f"{report.visible(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return keyboard.readline().strip().lower() in ("y", "yes")
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return False
