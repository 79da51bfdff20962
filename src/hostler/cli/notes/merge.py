"""One round of a sync: first renames, then each path against what both sides last agreed on.

Each step checks that what it replaces is still as it was seen, and leaves a state from which the
next round can go on, whether or not the step was recorded.
"""

import contextlib
import posixpath
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hostler.cli.notes.remote import Remote
from hostler.cli.notes.state import State
from hostler.cli.notes.vault import Moved, Unusable, Vault, is_note, reason, shortened
from hostler.cli.text import Json

Action = Literal[
    "uploaded",
    "downloaded",
    "renamed in store",
    "renamed here",
    "deleted in store",
    "trashed",
    "conflict",
]
Missing = Literal["delete", "restore"]
_RACES = ("memory_precondition_failed", "memory_path_conflict", "not_found")


class Step(Struct, omit_defaults=True):
    action: Action
    path: str
    to: str | None = None


class Round:
    """If `dry`, only what it knows of the two sides is changed."""

    def __init__(self, vault: Vault, remote: Remote, state: State, dry: bool) -> None:
        self.steps: list[Step] = []
        self.skipped = dict(vault.unusable)
        self.held = 0  # deletions that look like an accident
        self.raced = False
        self._vault, self._remote, self._dry = vault, remote, dry
        self._here, self._agreed, self._memories = vault.hashes, state.agreed, state.memories
        self._ids = {one.path: id for id, one in state.memories.items() if is_note(one.path)}
        self.others = vault.others + len(self._memories) - len(self._ids)

    def run(self, missing: Missing | None) -> None:
        self._follow_renames()
        up, down, trash, delete, clashes = self._compare()
        known = len(self._agreed)
        if missing == "restore":
            down, delete = down + delete, []
        elif not missing and _is_suspect(len(delete), known, bool(self._here)):
            self.held, delete = len(delete), []
        for path in clashes:
            with self._attempt(path):
                up += self._keep_copy(path)
                down.append(path)
        for path in trash:
            with self._attempt(path):
                if not self._dry:
                    self._vault.trash(path)
                del self._agreed[path]
                self.steps.append(Step("trashed", path))
        self._delete(delete)
        self._upload(sorted({*up}))
        self._download(down)

    def _follow_renames(self) -> None:
        to_send: dict[str, str] = {}
        local = self._local_renames()
        for path, (memory_id, _) in list(self._agreed.items()):
            memory, at = self._memories.get(memory_id), local.get(path, path)
            if memory is None or at not in self._here or at == memory.path:
                continue
            if memory.path == path:
                to_send[path] = at
            elif self._is_free(memory.path) and not self._vault.is_blocked(at):
                with self._attempt(memory.path):
                    if not self._dry:
                        self._vault.move(at, memory.path)
                    self._here[memory.path] = self._here.pop(at)
                    self._agreed[memory.path] = self._agreed.pop(path)
                    self.steps.append(Step("renamed here", at, memory.path))
        to_send = {path: to for path, to in to_send.items() if to not in self._ids}
        writes = ((path, self._of(path) | {"path": to}) for path, to in to_send.items())
        for path, _ in self._send(writes):
            to = to_send[path]
            self._ids[to], self._agreed[to] = self._ids.pop(path), self._agreed.pop(path)
            self._memories[self._ids[to]] = replace(self._memories[self._ids[to]], path=to)
            self.steps.append(Step("renamed in store", path, to))
        for path, to in to_send.items():
            if path in self.skipped:  # neither half of the rename may happen alone
                self.skipped[to] = self.skipped.pop(path)
                self._vault.unusable |= dict.fromkeys((path, to), "")

    def _local_renames(self) -> dict[str, str]:
        """A new file is a missing one if its name differs only in case, or its bytes not at all."""
        new = {p for p in self._here.keys() - self._agreed.keys() if not self._vault.is_blocked(p)}
        gone = [p for p in self._agreed.keys() - self._here.keys() if not self._vault.is_blocked(p)]
        if not (new and gone):
            return {}
        clues: dict[object, list[str]] = {}
        for path in sorted(new, reverse=True):
            for clue in _clues(path, self._here[path]):
                clues.setdefault(clue, []).append(path)
        found: dict[str, str] = {}
        for rank in range(3):
            for path in sorted(gone):
                candidates = clues.get(_clues(path, self._agreed[path][1])[rank], [])
                while candidates and path not in found:
                    if (candidate := candidates.pop()) in new:
                        new.remove(candidate)
                        found[path] = candidate
        return found

    def _is_free(self, path: str) -> bool:
        taken = path in self._here or path in self._agreed or self._vault.is_blocked(path)
        return is_note(path) and not taken

    def _compare(self) -> tuple[list[str], ...]:
        up, down, trash, delete, clashes = lists = tuple[list[str], ...]([] for _ in range(5))
        for path in {*self._here, *self._ids, *self._agreed}:
            if self._vault.is_blocked(path):
                continue
            here, memory_id = self._here.get(path), self._ids.get(path, "")
            there = self._memories[memory_id].sha256 if memory_id else None
            was_id, was = self._agreed.get(path, (None, None))
            if here == there:
                if here is None:
                    del self._agreed[path]
                elif (was_id, was) != (memory_id, here):
                    self._agreed[path] = memory_id, here
            elif here is None:  # an edit beats a deletion, and so does a new memory at the path
                (delete if (memory_id, there) == (was_id, was) else down).append(path)
            elif here == was:
                (down if there else trash).append(path)
            else:
                (up if there in (None, was) else clashes).append(path)
        return tuple(map(sorted, lists))

    def _keep_copy(self, path: str) -> list[str]:
        """Its name comes from its content, so a sync that is repeated makes no second copy."""
        (folder, name), digest = posixpath.split(path), self._here[path]
        stem, suffix = posixpath.splitext(name)
        for length in range(8, 33):
            copy = posixpath.join(folder, f"{shortened(stem)} (conflict {digest[:length]}){suffix}")
            there = self._memories[self._ids[copy]].sha256 if copy in self._ids else None
            if (
                self._here.get(copy, digest) == digest
                and there is None
                and copy not in self._agreed
            ):
                break
            if self._here.get(copy) == there == digest:
                break
        if self._here.get(copy) != digest and not self._dry:
            if copy in self._here:
                raise Unusable("It has too many conflict copies. Delete some.")
            self._vault.write(copy, self._vault.read(path))
        self._here[copy] = digest
        self.steps.append(Step("conflict", path, copy))
        return [] if copy in self._ids else [copy]

    def _delete(self, paths: list[str]) -> None:
        def writes() -> Iterator[tuple[str, Json]]:
            for path in paths:
                with self._attempt(path):
                    if self._vault.is_back(path):  # some editors save by deleting first
                        raise Moved
                    yield path, self._of(path) | {"delete": True}

        for path, _ in self._send(writes()):
            del self._agreed[path]
            self.steps.append(Step("deleted in store", path))

    def _upload(self, paths: list[str]) -> None:
        def writes() -> Iterator[tuple[str, Json]]:
            for path in paths:
                with self._attempt(path):
                    content = "" if self._dry else self._vault.read(path).decode()
                    place = self._of(path) if path in self._ids else {"path": path}
                    yield path, place | {"content": content}

        for path, row in self._send(writes()):
            self._agreed[path] = row.get("id", ""), self._here[path]
            self.steps.append(Step("uploaded", path))

    def _download(self, paths: list[str]) -> None:
        if self._dry:
            self.steps += [Step("downloaded", path) for path in paths]
            return
        for path, row in zip(paths, self._remote.read([self._ids[p] for p in paths]), strict=True):
            with self._attempt(path):
                if row["path"] != path:
                    raise Moved
                self._vault.write(path, row["content"].encode())
                self._agreed[path] = row["id"], row["content_sha256"]
                self.steps.append(Step("downloaded", path))

    def _of(self, path: str) -> Json:
        return {"id": self._ids[path], "version_id": self._memories[self._ids[path]].version_id}

    def _send(self, writes: Iterator[tuple[str, Json]]) -> Iterator[tuple[str, Json]]:
        """Yields those that succeeded."""
        for path, row in writes if self._dry else self._remote.write(writes):
            if error := row.get("error"):
                self.skipped[path] = error["message"]
                self.raced |= error["code"] in _RACES
            else:
                yield path, row

    @contextlib.contextmanager
    def _attempt(self, path: str) -> Iterator[None]:
        try:
            yield
        except (Unusable, OSError) as error:
            self.skipped[path] = reason(error)
            self.raced |= isinstance(error, Moved | FileNotFoundError)


def _clues(path: str, digest: str) -> tuple[object, ...]:
    """The best first."""
    return path.casefold(), (posixpath.basename(path), digest), digest


def _is_suspect(deleted: int, known: int, any_left: bool) -> bool:
    return not any_left or deleted > 100 or deleted > max(known // 2, 5)
