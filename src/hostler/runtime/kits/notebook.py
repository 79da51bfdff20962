"""Tools for the notes in an agent's memory stores. They need no sandbox."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from hostler.core.agent_stores import ids_of
from hostler.core.errors import Conflict, HostlerError, NotFound
from hostler.core.memories import Actor, Memory
from hostler.core.recall import MAX_HITS, MAX_QUERY, Ranking
from hostler.runtime import memories
from hostler.runtime.kits.base import Kit, Offer
from hostler.runtime.memory_rules import check_path
from hostler.runtime.recall.hits import PREFACE, render
from hostler.runtime.recall.search import Search
from hostler.store import memories as stored
from hostler.store.sql import Tx
from hostler.tools.base import Tool, ToolContext, ToolError
from hostler.tools.define import tool

MOST_LISTED = 100
MOST_READ = 20_000  # characters at a time
GUIDE = (
    "# Notes\n"
    "You have notes that outlast this session, and that other sessions may share. Look for what "
    "bears on the task with memory_search or memory_list before you start. With memory_write, "
    "keep what will help later, one note for each topic. Put no secrets in them."
)

Path = Annotated[str, Meta(max_length=1024, description="Such as people/ada.md.")]
Count = Annotated[int, Meta(ge=0, lt=2**53)]


class InStore(Struct, kw_only=True):
    store: Annotated[str, Meta(description="A store's id, if not the first.")] = ""


class SearchArguments(Struct):
    query: Annotated[str, Meta(max_length=MAX_QUERY, description="A question, or key words.")]
    limit: Annotated[int, Meta(ge=1, le=MAX_HITS)] = 5


class ListArguments(InStore):
    after: Annotated[str, Meta(max_length=1024, description="The last path already listed.")] = ""


class ReadArguments(InStore):
    path: Path
    offset: Count = 0


class WriteArguments(InStore):
    path: Path
    content: str
    revision: Annotated[Count, Meta(description="To replace a note: the revision you read.")] = 0


class DeleteArguments(InStore):
    path: Path
    revision: Count


class Notebook(Kit):
    async def start_turn(self) -> None:
        choices = self.thread.session.agent.spec.memory_stores
        stores = (
            f"## Store {one.store_id}\n{one.instructions or ''}".strip()
            if len(choices) > 1  # one store's id would only keep sessions from sharing a cache
            else one.instructions
            for one in choices
        )
        self.briefing = "\n\n".join(filter(None, [GUIDE, *stores]))
        self.offers = self.offers or [Offer(one) for one in self._tools()]

    def _tools(self) -> list[Tool]:
        @tool(SearchArguments, read_only=True)
        async def memory_search(_: ToolContext, arguments: SearchArguments) -> str:
            """Search your notes."""
            search, how = self.runtime.lazy.get(Search), Ranking(top_k=arguments.limit)
            query = self._masked(arguments.query)  # it may go to an embedding model
            try:
                found = await search.find(self.tenant, self._stores, query, how)
            except HostlerError as error:
                raise ToolError(error.message) from None
            return "\n".join([render(found.data) or "No note matches.", *found.warnings])

        @tool(ListArguments, read_only=True)
        async def memory_list(_: ToolContext, arguments: ListArguments) -> str:
            """List your notes by path."""
            return await self._run(partial(self._list, arguments))

        @tool(ReadArguments, read_only=True)
        async def memory_read(_: ToolContext, arguments: ReadArguments) -> str:
            """Read a note, with its revision."""
            return await self._run(partial(self._read, arguments))

        @tool(WriteArguments)
        async def memory_write(_: ToolContext, arguments: WriteArguments) -> str:
            """Create a note, or replace the whole of one."""
            return await self._run(partial(self._write, arguments), writes=True)

        @tool(DeleteArguments)
        async def memory_delete(_: ToolContext, arguments: DeleteArguments) -> str:
            """Delete a note that is wrong or no longer of use."""
            return await self._run(partial(self._delete, arguments), writes=True)

        return [memory_search, memory_list, memory_read, memory_write, memory_delete]

    async def _run(self, work: Callable[[Tx], str], writes: bool = False) -> str:
        database = self.runtime.database
        try:
            return await (database.write if writes else database.read)(self.tenant, work)
        except HostlerError as error:
            raise ToolError(error.message) from None

    def _list(self, asked: ListArguments, tx: Tx) -> str:
        after = asked.after and _rooted(asked.after)
        found = stored.under(tx, self._store(tx, asked), "/", MOST_LISTED + 1, after=after)
        lines = [f"{_label(note)}, {note.size:,} bytes" for note in found[:MOST_LISTED]]
        if len(found) > MOST_LISTED:
            lines.append(f"[For more, pass after={found[-2].path[1:]}]")
        return "\n".join(lines) or "There are no notes."

    def _read(self, asked: ReadArguments, tx: Tx) -> str:
        note = _note(tx, self._store(tx, asked), asked.path)
        text, end = note.content or "", asked.offset + MOST_READ
        more = f"\n[For more, pass offset={end}.]" if len(text) > end else ""
        return f"{PREFACE}\n{_label(note)}:\n{text[asked.offset : end]}{more}"

    def _write(self, asked: WriteArguments, tx: Tx) -> str:
        store_id, content = self._store(tx, asked, lock=True), self._masked(asked.content)
        check_path(path := _rooted(self._masked(asked.path)))
        if old := stored.at(tx, store_id, path, full=False):
            _require_revision(old, asked.revision)
            note = memories.update(tx, store_id, old.id, self._actor, content=content)
        else:
            note = memories.create(tx, store_id, path, content, self._actor, relative=True)
        return f"Saved {_label(note)}."

    def _delete(self, asked: DeleteArguments, tx: Tx) -> str:
        note = _note(tx, self._store(tx, asked, lock=True), asked.path)
        _require_revision(note, asked.revision)
        memories.delete(tx, note.store_id, note.id, self._actor)
        return f"Deleted {note.path[1:]}."

    @property
    def _stores(self) -> list[str]:
        return ids_of(self.thread.session.agent.spec.memory_stores)

    @property
    def _actor(self) -> Actor:
        return Actor("session", self.thread.session.id)

    def _store(self, tx: Tx, asked: InStore, lock: bool = False) -> str:
        if (store_id := asked.store or next(iter(self._stores), "")) not in self._stores:
            raise NotFound(f"Your stores are: {', '.join(self._stores) or 'none'}.")
        return stored.stores.get(tx, store_id, lock=lock).id

    def _masked(self, text: str) -> str:
        return self.thread.mask.text(text) if self.thread.mask else text


def _rooted(path: str) -> str:
    return "/" + path.lstrip("/")


def _label(note: Memory) -> str:
    return f"{note.path[1:]} (revision {note.revision})"


def _note(tx: Tx, store_id: str, path: str) -> Memory:
    if (note := stored.at(tx, store_id, _rooted(path))) is None:
        raise NotFound(f"There is no note at {path!r}. See memory_list.")
    return note


def _require_revision(note: Memory, revision: int) -> None:
    """So that no session overwrites what it has not seen."""
    if note.revision != revision:
        raise Conflict(
            f"{note.path[1:]} exists, and not at the revision that you gave. Read it with "
            "memory_read, and try again with its `revision`."
        )
