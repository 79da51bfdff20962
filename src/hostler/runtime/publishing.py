"""Publishes a turn's outputs as artifacts, in the transaction that completes the turn."""

import os
from collections.abc import Sequence
from functools import partial

from hostler.core.ids import new_id
from hostler.core.records import Record, TurnEnded
from hostler.runtime.outputs import Outputs
from hostler.runtime.thread import Thread
from hostler.sandbox.base import OUTPUTS
from hostler.sandbox.checkpoints.trees import Entry
from hostler.store import artifacts
from hostler.store.artifacts import Artifact
from hostler.store.sql import Tx


class Publisher:
    def __init__(self, thread: Thread, outputs: Outputs) -> None:
        self._thread = thread
        self._outputs = outputs
        self._published_root: str | None = None
        self._staged: dict[str, tuple[str, list[Entry]]] = {}  # by turn, with their checkpoint

    async def stage(self) -> None:
        """Call it when the turn's files are saved. If the turn goes on after all, call it again."""
        journal, turn = self._thread.journal, self._thread.state.turn
        if turn and (root := journal.state.files.root) and root != self._published_root:
            entries, _ = await self._outputs.entries(journal.tenant, root, in_workspace=True)
            self._staged[turn], journal.on_logged = (root, entries), self._publish
        elif turn:
            self._staged.pop(turn, None)

    def _publish(self, tx: Tx, records: Sequence[Record]) -> None:
        for end in records:
            if type(end) is TurnEnded and end.turn in self._staged:
                if end.reason == "completed":
                    self._add(tx, end.turn)
                tx.after_commit(partial(self._forget, end.turn, end.reason == "completed"))

    def _add(self, tx: Tx, turn: str) -> None:
        session_id, entries = self._thread.session.id, self._staged[turn][1]
        latest = artifacts.latest_versions(tx, session_id) if entries else {}
        for entry in entries:
            path, version = _path(entry), f"{entry.digest} {entry.mtime_ns}"
            if latest.get(path) != version:
                artifact = Artifact(
                    id=new_id("artifact_"),
                    session_id=session_id,
                    turn=turn,
                    path=path,
                    size=entry.size,
                    digest=entry.digest,
                    version=version,
                )
                artifacts.rows.add(tx, artifact)

    def _forget(self, turn: str, published: bool) -> None:
        root, _ = self._staged.pop(turn)
        if published:
            self._published_root = root


def _path(entry: Entry) -> str:
    path = os.fsencode(entry.path).decode(errors="backslashreplace")
    return OUTPUTS + path.removeprefix("outputs") if path.startswith("outputs/") else f"/{path}"
