"""The graphs of memory stores and of workspaces. Each catches up before it answers."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import TypeVar

from hostler.core.errors import Invalid, NotFound
from hostler.core.memories import Change
from hostler.core.notes import Edge, Graph, Note, is_markdown
from hostler.core.wikilinks import Parsed, parse
from hostler.runtime.services import Runtime
from hostler.sandbox.checkpoints import trees
from hostler.store import memories as stored
from hostler.store.blobs import Blobs, parse_digest
from hostler.store.packs import reader

T = TypeVar("T")

MAX_SIZE = 2_000_000  # notes, links and anchors: of one graph, and of all those that are kept
MAX_FILE_BYTES = 2**20
MOST_NEIGHBOURS = 100
IDLE_SECONDS = 1800
RETRY_SECONDS = 300
_PAGE = 200
_NOT_NOTES = ("node_modules", "site-packages", "__pycache__")


class _TooMany(Invalid):
    def __init__(self) -> None:
        super().__init__(f"A graph has at most {MAX_SIZE:,} notes, links and headings in all.")


@dataclass
class _Kept:
    graph: Graph
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    used: float = 0
    cursor: int = 0  # of a store
    root: str | None = None  # of a workspace
    refused_until: float = 0


class Notes:
    """`ask` runs in a thread, with the graph to itself."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._kept: dict[tuple[str, str, bool], _Kept] = {}

    async def of_store(self, tenant: str, store_id: str, ask: Callable[[Graph], T]) -> T:
        async def catch_up(kept: _Kept) -> None:
            more = True
            while more:
                read = partial(stored.changes, store_id=store_id, after=kept.cursor, limit=_PAGE)
                if changes := await self._runtime.database.read(tenant, read):
                    await asyncio.to_thread(_apply, kept.graph, changes)
                    kept.cursor = changes[-1].seq
                more = len(changes) == _PAGE

        return await asyncio.shield(self._answer((tenant, store_id, False), catch_up, ask))

    async def of_session(self, tenant: str, session_id: str, ask: Callable[[Graph], T]) -> T:
        async def catch_up(kept: _Kept) -> None:
            get = partial(self._runtime.sessions.get, session_id=session_id)
            _, head = await self._runtime.database.read(tenant, get)
            blobs, root = self._runtime.blobs.of(tenant), head.state.files.root
            try:
                await _follow(blobs, kept.graph, kept.root, root)
            except NotFound:  # the earlier checkpoint has been collected
                kept.graph = Graph(has_attachments=True)
                await _follow(blobs, kept.graph, None, root)
            kept.root = root

        return await asyncio.shield(self._answer((tenant, session_id, True), catch_up, ask))

    async def tidy(self) -> None:
        room = MAX_SIZE
        for key, kept in sorted(self._kept.items(), key=lambda each: -each[1].used):
            if room < 0 or kept.used < monotonic() - IDLE_SECONDS:
                del self._kept[key]
            room -= kept.graph.size

    async def _answer(
        self,
        key: tuple[str, str, bool],
        catch_up: Callable[[_Kept], Awaitable[None]],
        ask: Callable[[Graph], T],
    ) -> T:
        """Shield it: a caller who leaves must not free the lock while a thread has the graph."""
        if (kept := self._kept.get(key)) is None:
            await self.tidy()
            kept = self._kept[key] = _Kept(Graph(has_attachments=key[2]))
        kept.used = monotonic()
        async with kept.lock:
            if kept.refused_until > monotonic():
                raise _TooMany
            try:
                await catch_up(kept)
            except BaseException as error:
                kept.graph, kept.cursor, kept.root = Graph(has_attachments=key[2]), 0, None
                if isinstance(error, _TooMany):  # finding that out is slow
                    kept.refused_until = monotonic() + RETRY_SECONDS
                else:
                    self._kept.pop(key, None)
                raise
            return await asyncio.to_thread(ask, kept.graph)


async def neighbours(
    runtime: Runtime, tenant: str, store_id: str, memory_ids: Sequence[str]
) -> dict[str, list[str]]:
    """For each memory, those that it links to, then those that link to it."""

    def around(graph: Graph, memory_id: str) -> list[str]:
        if (note := graph.notes.get(memory_id)) is None:
            return []
        ahead = (edge.target.id for edge in graph.links(note) if edge.target)
        behind = (edge.source.id for edge in graph.backlinks(note))
        return [each for each in dict.fromkeys(_first(ahead) + _first(behind)) if each != memory_id]

    try:
        return await runtime.lazy.get(Notes).of_store(
            tenant, store_id, lambda graph: {each: around(graph, each) for each in memory_ids}
        )
    except _TooMany:  # recall goes on without links
        return {each: [] for each in memory_ids}


async def describe(runtime: Runtime, tenant: str, store_id: str, name: str) -> str:
    """A note's links and backlinks, for a model."""

    def ask(graph: Graph) -> str:
        note = graph.find(name)
        links = map(_described, graph.links(note))
        sources = (edge.source.path for edge in graph.backlinks(note, ""))
        lines = [f"{note.path} {note.parsed.problem or ''}".strip()]
        for heading, rows in (("Links to", _first(links)), ("Linked from", _first(sources))):
            cut = f" (the first {MOST_NEIGHBOURS})" if len(rows) == MOST_NEIGHBOURS else ""
            lines += [f"{heading}{cut}:{'' if rows else ' nothing'}", *(f"- {r}" for r in rows)]
        return "\n".join(lines)

    return await runtime.lazy.get(Notes).of_store(tenant, store_id, ask)


def _described(edge: Edge) -> str:
    written = f"[[{edge.link.target[:200]}]]"
    if edge.target is None:
        return f"{written} is not in the store"
    if edge.status == "ambiguous":
        return f"{edge.target.path}, but {written} could be any of {', '.join(edge.choices())}"
    lacks = f", which has no #{edge.link.anchor[:200]}" if edge.status == "missing_anchor" else ""
    return edge.target.path + lacks


def _first(items: Iterable[str]) -> list[str]:
    seen: dict[str, None] = {}
    for item in items:
        seen[item] = None
        if len(seen) == MOST_NEIGHBOURS:
            break
    return list(seen)


def _put(graph: Graph, note_id: str, path: str, parsed: Callable[[], Parsed]) -> None:
    if graph.size > MAX_SIZE:
        raise _TooMany
    graph.put(Note(note_id, path, parsed() if is_markdown(path) else Parsed()))


def _apply(graph: Graph, changes: list[Change]) -> None:
    for _, memory_id, memory in changes:
        if memory:
            _put(graph, memory_id, memory.path, partial(parse, memory.content or ""))
        else:
            graph.remove(memory_id)


async def _follow(blobs: Blobs, graph: Graph, old: str | None, new: str | None) -> None:
    async def skip(path: str) -> bool:
        name = path.rpartition("/")[2]
        return name.startswith(".") or name in _NOT_NOTES

    changed = [pair async for pair in trees.differences(blobs, old, new, "workspace", skip)]
    for start in range(0, len(changed), _PAGE):
        await blobs.in_thread(_apply_files, blobs, graph, changed[start : start + _PAGE])


def _apply_files(
    blobs: Blobs, graph: Graph, pairs: list[tuple[trees.Entry | None, trees.Entry | None]]
) -> None:
    for was, now in pairs:
        if was:
            graph.remove(was.path)
        if now and now.kind == "file":
            path = os.fsencode(now.path.removeprefix("workspace")).decode(errors="replace")
            _put(graph, now.path, path, partial(_parse_file, blobs, now))


def _parse_file(blobs: Blobs, file: trees.Entry) -> Parsed:
    if file.size > MAX_FILE_BYTES:
        return Parsed(problem=f"It has over {MAX_FILE_BYTES:,} bytes, so it was not read.")
    try:
        return parse(b"".join(reader.chunks(blobs.index, parse_digest(file.digest))).decode())
    except UnicodeDecodeError:
        return Parsed(problem="It is not UTF-8 text.")
