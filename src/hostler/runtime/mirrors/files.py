"""A mounted folder's side of a sync: what the agent changed, and writing what others did.

All of this blocks.
"""

from contextlib import suppress
from hashlib import sha256
from pathlib import PurePosixPath

from hostler.core.errors import Invalid
from hostler.core.masking import Mask
from hostler.core.memories import MAX_CONTENT, Memory
from hostler.runtime.memory_rules import check_path
from hostler.runtime.mirrors.ledger import Entries, Entry, Ledger
from hostler.runtime.mirrors.saving import Edit
from hostler.sandbox.memory import MemoryFolder

News = dict[str, str]  # for the agent, by path


def find_edits(folder: MemoryFolder, ledger: Ledger, everything: bool, news: News) -> list[Edit]:
    """Without their text, and deletions first, which may make room for the others."""
    (files, unfit, looked_at), known = folder.scan(everything), ledger.known
    news |= {path: f"Not saved. {reason}" for path, reason in unfit.items()}
    gone: dict[str, list[str]] = {}
    for path in sorted(known.keys() & (known if looked_at is None else looked_at) - files.keys()):
        # What cannot be seen may still be there.
        if not (unfit and any(str(p) in unfit for p in (path, *PurePosixPath(path).parents))):
            gone.setdefault(known[path].sha256, []).append(path)
    edits = []
    for path, found in files.items():
        if (base := known.get(path)) and base.sha256 == found:
            continue
        try:
            check_path(path)
        except Invalid as error:
            news[path] = f"Not saved. {error.message}"
            gone.pop(found, None)  # a move to a bad name must not delete the memory
            continue
        old = gone[found].pop() if not base and gone.get(found) else None
        edits.append(Edit(path, known[old] if old else base, "", found, old))
    edits.sort(key=lambda edit: (not edit.moved_from, edit.path))
    return [Edit(path, known[path]) for paths in gone.values() for path in paths] + edits


def with_text(
    folder: MemoryFolder, ledger: Ledger, edits: list[Edit], mask: Mask | None, news: News
) -> list[Edit]:
    """Leaves out what cannot be a memory, and what has changed again: the next scan finds that."""
    ready = []
    for edit in edits:
        with suppress(OSError):
            data = None if edit.text is None else folder.read(edit.path)
            if data is None or _hash(data) != edit.sha256:
                ready += [edit] if edit.text is None else []
            elif mask and mask.text(edit.path) != edit.path:
                news[edit.path] = "Not saved. Its name holds a secret."
            elif len(data) > MAX_CONTENT:
                news[edit.path] = f"Not saved. A memory has at most {MAX_CONTENT:,} bytes."
            elif (text := _text(data)) is None:
                news[edit.path] = "Not saved. A memory is text in UTF-8."
            else:
                ready.append(edit._replace(text=(masked := mask.text(text) if mask else text)))
                if masked != text:
                    news[edit.path] = "It held a secret, which has been masked."
    ledger.check()  # last, so that it vouches for all that was seen
    return ready


def bring_in(
    folder: MemoryFolder, ledger: Ledger, wanted: dict[str, Memory | None], cursor: int, news: News
) -> None:
    """A file with an edit that is not saved is left alone, and stays owed."""
    done: Entries = {}
    entries = {
        path: Entry(m.id, m.version_id, m.sha256) if m else None for path, m in wanted.items()
    }
    if entries:
        ledger.intend(entries)
    for path, memory in sorted(wanted.items(), key=lambda each: each[1] is not None):
        ledger.owed.add(path)
        had, has = (one.sha256 if one else None for one in (ledger.known.get(path), memory))
        try:
            if had != has and (found := _hash(folder.read(path))) != has:
                if found != had:
                    continue
                if memory:
                    data = (memory.content or "").encode()
                    folder.write(path, data, memory.updated_at.timestamp())
                else:
                    folder.remove(path)
        except OSError as error:
            news[path] = f"The store's version cannot be put there ({error.strerror})."
            continue
        done[path] = entries[path]
        ledger.owed.remove(path)
        if news.get(path, "").startswith("The store's version"):
            del news[path]
    ledger.cursor = cursor
    ledger.record(done)


def _hash(data: bytes | None) -> str | None:
    return None if data is None else sha256(data).hexdigest()


def _text(data: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return None if b"\0" in data else data.decode()
    return None
