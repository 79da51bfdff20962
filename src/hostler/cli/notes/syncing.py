"""A whole sync of a folder, and what it tells the user."""

import os
from collections import Counter
from pathlib import Path

from msgspec import Struct

from hostler.cli.client import Client
from hostler.cli.notes.merge import Missing, Round, Step
from hostler.cli.notes.remote import Remote, choose_store
from hostler.cli.notes.state import State, open_state
from hostler.cli.notes.vault import OURS, Vault
from hostler.cli.text import note, one_line
from hostler.core.errors import Invalid, NotFound

ROUNDS = 3
MOST_LINES = 50


class Report(Struct, kw_only=True):
    store_id: str = ""
    new_store: str | None = None
    dry_run: bool
    steps: list[Step] = []
    skipped: dict[str, str] = {}
    held_deletions: int = 0
    other_files: int = 0

    def show(self) -> None:
        if self.new_store:
            verb = "Would make" if self.dry_run else "Made"
            print(one_line(f"{verb} the memory store {self.new_store!r}. {self.store_id}", 500))
        for number, step in enumerate(self.steps):
            if number < MOST_LINES or self.dry_run or step.action == "conflict":
                to = f" -> {one_line(step.to, 2000)}" if step.to else ""
                print(f"{step.action:<17}{one_line(step.path, 2000)}{to}")
        counts = Counter(step.action for step in self.steps)
        done = ", ".join(f"{number:,} {action}" for action, number in counts.items())
        others = f" Files that are not notes, left alone: {self.other_files:,}."
        summary = f"{done or 'Nothing to do'}.{others if self.other_files else ''}"
        print(f"Dry run: {summary}" if self.dry_run else summary, flush=True)

    def problems(self) -> list[str]:
        lines = [one_line(f"Not synced: {p}: {why}", 4000) for p, why in self.skipped.items()]
        if self.held_deletions:
            lines.append(
                f"Notes gone from the folder, but kept in the store: {self.held_deletions:,}. To "
                "delete them there, add `--missing delete`. To get them back, `--missing restore`."
            )
        return lines


def sync(
    client: Client,
    folder: Path,
    store: str | None,
    *,
    dry: bool = False,
    missing: Missing | None = None,
    again: bool = False,
) -> Report:
    """`again` says that it has been synced, so that a folder with no state is the wrong one."""
    report, root = Report(dry_run=dry), None
    try:
        root = os.open(folder, os.O_DIRECTORY)
        with open_state(root, writes=not (dry or again)) as file:
            state, vault = file.load(), Vault(root)
            if again and not state.store_id:
                raise Invalid(f"{folder} has lost its {OURS} folder. Is its disk still mounted?")
            vault.scan(state.stamps)  # first, while an engine may be starting
            state = _pair(client, state, store, folder, report)
            try:
                _merge(vault, Remote(client, state), state, missing, report)
            finally:
                if not dry:
                    file.save(state)
    except OSError as error:
        what = folder if root is None else folder / (error.filename or "")
        raise Invalid(f"Cannot use {what} ({error.strerror}).") from None
    finally:
        if root is not None:
            os.close(root)
    return report


def _pair(client: Client, state: State, store: str | None, folder: Path, report: Report) -> State:
    """What was agreed with another store, or with a later copy of this one, is forgotten."""
    report.store_id = state.store_id
    if store or not state.store_id:
        name = store or folder.resolve().name
        report.store_id, new = choose_store(
            client, name, exact=not store, create=not report.dry_run
        )
        report.new_store = name if new else None
    if report.store_id != state.store_id:
        if state.store_id:
            note("This folder was synced with another store, so this sync deletes nothing.")
        return State(store_id=report.store_id)
    try:
        if Remote(client, state).has_gone_back():
            note("The store has gone back to an earlier state, so this sync deletes nothing.")
            return State(store_id=state.store_id)
    except NotFound:
        raise NotFound(
            f"{folder} was synced with {state.store_id}, which is not here. Check --data-dir and "
            "--server, or name another store with --store."
        ) from None
    return state


def _merge(
    vault: Vault, remote: Remote, state: State, missing: Missing | None, report: Report
) -> None:
    for left in reversed(range(ROUNDS)):
        remote.catch_up()
        (last := Round(vault, remote, state, report.dry_run)).run(missing)
        report.steps += last.steps
        state.stamps = vault.stamps
        if not (last.raced and left) or report.dry_run:
            break
        vault.scan(state.stamps)
    if len(report.steps) > MOST_LINES and not report.dry_run:
        remote.catch_up()  # on our own writes, to spare the next sync
    report.skipped = dict(sorted(last.skipped.items()))
    report.held_deletions, report.other_files = last.held, last.others
