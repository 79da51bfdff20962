"""Notes as a graph, and the routes that keep a copy of a store in step."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Conflict, Invalid, NotFound
from hostler.core.memories import Actor, Memory
from hostler.runtime.memory_batches import Write, perform
from hostler.store import memories as stored

if TYPE_CHECKING:
    from hostler.core.notes import Edge, Graph, Note

router = Router()

STORE = "/v1/oma/memory_stores/{id}"
SESSION = "/v1/oma/sessions/{session}"
MOST_TARGETS = 1000
_PAGE = re.compile(r"((?:[0-9a-f]{2})+)_([0-9]{1,9})")
Limit = Annotated[int, Meta(ge=1, le=1000)]


class PageQuery(Struct, kw_only=True):
    limit: Limit = 100
    page: str | None = None

    def start(self) -> tuple[str, int]:
        """A note's path, and the number of a link in it."""
        if self.page is None:
            return "", 0
        if not (cursor := _PAGE.fullmatch(self.page)):
            raise Invalid("`page` takes the `next_page` of an earlier answer.", param="page")
        return bytes.fromhex(cursor[1]).decode(errors="replace"), int(cursor[2])


class LinksQuery(PageQuery, kw_only=True):
    note: str | None = None
    problems: bool = False


class BacklinksQuery(PageQuery, kw_only=True):
    note: str


class ChangesQuery(Struct, kw_only=True):
    after: Annotated[int, Meta(ge=0, le=2**62)] = 0
    limit: Limit = 100


class ContentsQuery(Struct, kw_only=True):
    ids: list[str]


class Batch(Body):
    writes: Annotated[list[Write], Meta(max_length=200)]


@router.get(f"{STORE}/notes", Permission.READ)
@router.get(f"{SESSION}/notes", Permission.READ)
async def list_notes(call: Call, query: PageQuery) -> Json:
    def ask(graph: "Graph") -> Json:
        notes = list(islice(graph.by_path(query.start()[0]), query.limit + 1))
        return {
            "data": [_note(graph, note, "id" in call.path) for note in notes[: query.limit]],
            "next_page": _cursor(notes[-1], 0) if len(notes) > query.limit else None,
        }

    return await _ask(call, ask)


@router.get(f"{STORE}/notes/links", Permission.READ)
@router.get(f"{SESSION}/notes/links", Permission.READ)
async def list_links(call: Call, query: LinksQuery) -> Json:
    def ask(graph: "Graph") -> Json:
        notes = [graph.find(query.note)] if query.note else graph.by_path(query.start()[0])
        edges = (edge for note in notes for edge in graph.links(note))
        return _page(query, (edge for edge in edges if edge.is_problem or not query.problems))

    return await _ask(call, ask)


@router.get(f"{STORE}/notes/backlinks", Permission.READ)
@router.get(f"{SESSION}/notes/backlinks", Permission.READ)
async def list_backlinks(call: Call, query: BacklinksQuery) -> Json:
    def ask(graph: "Graph") -> Json:
        return _page(query, graph.backlinks(graph.find(query.note), query.start()[0]))

    return await _ask(call, ask)


@router.get(f"{STORE}/changes", Permission.READ)
def list_changes(call: Call, query: ChangesQuery) -> Json:
    changes = stored.changes(call.tx, call.path["id"], query.after, query.limit + 1, full=False)
    page = changes[: query.limit]
    return {
        "data": [_memory(memory_id, memory) for _, memory_id, memory in page],
        "cursor": page[-1].seq if page else query.after,
        "has_more": len(changes) > query.limit,
    }


@router.get(f"{STORE}/contents", Permission.READ)
def read_contents(call: Call, query: ContentsQuery) -> Json:
    if len(query.ids) > 100:
        raise Invalid("Ask for at most 100 memories at once.", param="ids")
    store = stored.stores.get(call.tx, call.path["id"])
    found = [(each, stored.find(call.tx, store.id, each)) for each in query.ids]
    return {"data": [_memory(id, one) | {"content": one and one.content} for id, one in found]}


@router.post(f"{STORE}/batch", Permission.WRITE)
def write_batch(call: Call, body: Batch) -> Json:
    store = stored.stores.get(call.tx, call.path["id"], lock=True)

    def attempt(write: Write) -> Json:
        try:
            memory = perform(call.tx, store.id, write, Actor("key", call.caller.key_id))
        except (Invalid, Conflict, NotFound) as error:
            code = error.code or ("not_found" if isinstance(error, NotFound) else "invalid")
            return {"error": {"code": code, "message": error.message}}
        return _memory(memory.id if memory else write.id, memory)

    return {"data": [attempt(write) for write in body.writes]}


async def _ask(call: Call, ask: Callable[["Graph"], Json]) -> Json:
    from hostler.runtime.notes import Notes

    notes = call.runtime.lazy.get(Notes)
    if "session" in call.path:
        return await notes.of_session(call.caller.tenant, call.path["session"], ask)
    return await notes.of_store(call.caller.tenant, call.path["id"], ask)


def _cursor(note: "Note", number: int) -> str:
    return f"{note.path.encode().hex()}_{number}"


def _page(query: PageQuery, edges: Iterable["Edge"]) -> Json:
    start = query.start()
    rows = list(islice((e for e in edges if (e.source.path, e.number) >= start), query.limit + 1))
    return {
        "data": [_link(edge) for edge in rows[: query.limit]],
        "next_page": _cursor(rows[-1].source, rows[-1].number) if len(rows) > query.limit else None,
    }


def _note(graph: "Graph", note: "Note", in_store: bool) -> Json:
    edges = graph.links(note)
    targets = dict.fromkeys(e.target.path for e in edges if e.target and e.target is not note)
    return {
        "type": "note",
        "path": note.path,
        "memory_id": note.id if in_store else None,
        "title": note.parsed.title or note.path.rpartition("/")[2][:-3],
        "aliases": note.parsed.aliases,
        "links_to": list(islice(targets, MOST_TARGETS)),
        "links_to_count": len(targets),
        "problem": note.parsed.problem,
    }


def _link(edge: "Edge") -> Json:
    return {
        "type": "link",
        "source": edge.source.path,
        "line": edge.link.line,
        "name": edge.link.target,
        "anchor": edge.link.anchor or None,
        "display": edge.link.display or None,
        "embed": edge.link.embed,
        "status": edge.status,
        "target": edge.target.path if edge.target else None,
        "candidates": edge.choices(),
    }


def _memory(memory_id: str | None, memory: Memory | None) -> Json:
    """A memory that is deleted has only its id."""
    return {
        "id": memory_id,
        "path": memory and memory.path,
        "content_sha256": memory and memory.sha256,
        "version_id": memory and memory.version_id,
    }
