"""Saving and recalling across sessions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from hostler.core import records as r
from hostler.core.content import text_of
from hostler.core.errors import HostlerError, NotFound
from hostler.core.memories import Actor, Memory, digest
from hostler.core.recall import MAX_HITS, MAX_QUERY, Hit, RecallSettings
from hostler.runtime import memories
from hostler.runtime.kits.base import Kit, Offer, tasks_in
from hostler.runtime.recall.hits import render
from hostler.runtime.recall.reach import Reach
from hostler.runtime.recall.search import Search
from hostler.store import log
from hostler.store.sql import Tx
from hostler.tools.base import BadInput, ToolContext, ToolError
from hostler.tools.define import tool

MOST_KEPT = 4000  # of a finished task, and of its answer


class RecallArguments(Struct):
    query: Annotated[str, Meta(max_length=MAX_QUERY, description="A question, or key words.")]
    limit: Annotated[int, Meta(ge=0, le=MAX_HITS)] = 0
    follow_links: Annotated[bool, Meta(description="Add the notes linked with the hits.")] = False


class SaveArguments(Struct):
    content: Annotated[str, Meta(description="It must make sense without this conversation.")]
    path: Annotated[str, Meta(description="Only to replace the memory at this path.")] = ""
    store: Annotated[str, Meta(description="A store's name, if there are several.")] = ""


class LinksArguments(Struct):
    note: Annotated[str, Meta(max_length=1024, description="Its path, name or alias.")]
    store: Annotated[str, Meta(description="A store's id, as memory_recall shows it.")] = ""


class Recall(Kit):
    @property
    def _settings(self) -> RecallSettings:
        return self.thread.session.agent.spec.extensions.recall or RecallSettings()

    @property
    def _search(self) -> Search:
        return self.runtime.lazy.get(Search)

    @property
    def _reach(self) -> Reach:
        """A helper that an agent makes up is not saved, and works with that agent's store."""
        session = self.thread.session
        return Reach(session if session.agent.version else self.thread.root, self._settings)

    @cached_property
    def _shown(self) -> set[str]:
        return set()

    async def start_turn(self) -> None:
        @tool(RecallArguments, read_only=True)
        async def memory_recall(_: ToolContext, arguments: RecallArguments) -> str:
            """Search what earlier sessions saved. Use it when past work or preferences matter."""
            try:
                hits, warnings = await self._recall(arguments)
            except HostlerError as error:
                raise ToolError(error.message) from None
            return "\n".join([render(hits) or "No memory matches.", *warnings])

        @tool(SaveArguments)
        async def memory_save(_: ToolContext, arguments: SaveArguments) -> str:
            """Keep one lasting fact, decision or preference for later sessions. No secrets."""
            if not arguments.content.strip():
                raise BadInput("`content` is empty.")
            try:
                return f"Saved as {(await self._save(arguments)).path}."
            except HostlerError as error:
                raise ToolError(error.message) from None

        @tool(LinksArguments, read_only=True)
        async def note_links(_: ToolContext, arguments: LinksArguments) -> str:
            """List the [[links]] of a note in memory, and the notes that link to it."""
            try:
                return await self._links(arguments)
            except HostlerError as error:
                raise ToolError(error.message) from None

        tools = [memory_recall, note_links, *([memory_save] if self._reach.writable else [])]
        if len(tools) != len(self.offers):
            self.offers = [Offer(one) for one in tools]

    async def before_step(self, messages: Sequence[r.Input]) -> None:
        task = "\n".join(text_of(one.content) for one in tasks_in(messages))
        if not (self._settings.at_start and task.strip()):
            return
        try:
            hits, _ = await self._recall(RecallArguments(task.strip()[:MAX_QUERY]))
        except HostlerError as error:
            self._warn(f"Nothing was recalled. {error.message}")
            return
        own = self._task_folder
        hits = [h for h in hits if not (h.memory_version_id in self._shown or own in h.path)]
        self._shown.update(hit.memory_version_id for hit in hits)
        if hits:
            self.tell(render(hits))

    async def end_turn(self) -> None:
        if not (self._settings.save_on_completion and self._reach.writable):
            return
        await self.context.sync()
        if content := await self.runtime.database.read(self.tenant, self._finished_task):
            path = f"{self._task_folder}{self.thread.state.turn}.md"
            try:
                await self._save(SaveArguments(content, path))
            except HostlerError as error:
                self._warn(f"The task was not saved to memory. {error.message}")

    @property
    def _task_folder(self) -> str:
        return f"/tasks/{self.thread.session.id}/"

    def _finished_task(self, tx: Tx) -> str | None:
        """From the log, since the turn may have begun before a restart."""

        def latest(limit: int, *types: type[r.Record]) -> list[r.Record]:
            session, thread = self.thread.session.id, self.thread
            found = log.read(
                tx, session, limit=limit, descending=True, types=types, thread=thread.id
            )
            return [one for one in reversed(found) if one.turn == thread.state.turn]

        last = latest(1, r.AgentMessage, r.ToolCall, r.Interrupt, r.ErrorRaised)
        asked = [text_of(m.content) for m in latest(20, r.UserMessage) if type(m) is r.UserMessage]
        if not (asked and last and isinstance(answer := last[0], r.AgentMessage)):
            return None
        task = "\n".join(asked)
        return f"Task: {task[:MOST_KEPT]}\n\nResult: {answer.text[:MOST_KEPT]}\n"

    async def _recall(self, asked: RecallArguments) -> tuple[list[Hit], list[str]]:
        how = self._settings
        links = how.follow_links or asked.follow_links
        how = replace(how, top_k=asked.limit or how.top_k, follow_links=links)
        stores = await self.runtime.database.read(self.tenant, self._reach.readable)
        found = await self._search.find(self.tenant, stores, self._masked(asked.query), how)
        for warning in found.warnings:
            self._warn(warning)
        return found.data, [f"Warning: {warning}" for warning in found.warnings]

    async def _links(self, asked: LinksArguments) -> str:
        from hostler.runtime import notes

        missing = NotFound("This session has no such store.")
        for store_id in await self.runtime.database.read(self.tenant, self._reach.readable):
            try:
                if asked.store in ("", store_id):
                    return await notes.describe(self.runtime, self.tenant, store_id, asked.note)
            except NotFound as error:
                missing = error
        raise missing

    async def _save(self, asked: SaveArguments) -> Memory:
        reach, content = self._reach, self._masked(asked.content)
        path = "/" + self._masked(asked.path).lstrip("/") if asked.path else _path_for(content)

        def save(tx: Tx) -> Memory:
            store_id, actor = reach.target(tx, asked.store), Actor("session", reach.session.id)
            return memories.put(tx, store_id, path, content, actor)

        memory = await self.runtime.database.write(self.tenant, save)
        self._search.prepare(self.tenant, [memory.store_id], self._settings)
        return memory

    def _masked(self, text: str) -> str:
        return self.thread.mask.text(text) if self.thread.mask else text

    def _warn(self, message: str) -> None:
        self.thread.append(r.Notice(code="recall_degraded", message=message))


def _path_for(content: str) -> str:
    """The same for the same words, so that saving twice keeps one.

    It holds nothing of them: erasing a secret would not know a mangled copy in a path.
    """
    return f"/saved/{digest(content.strip())[:12]}.md"
