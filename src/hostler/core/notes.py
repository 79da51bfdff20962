"""Notes as a graph.

It indexes names, and resolves a link when asked. So a change costs one note's work, though it
may alter where any number of links lead.
"""

import posixpath
from bisect import bisect_left
from collections.abc import Collection, Iterator
from heapq import nsmallest
from typing import Literal, NamedTuple

from msgspec import Struct

from hostler.core.errors import Invalid, NotFound
from hostler.core.wikilinks import Link, Parsed, anchor_key, fold

MOST_CANDIDATES = 10
_ATTACHMENTS = ".avif .bmp .gif .jpeg .jpg .png .svg .webp .flac .m4a .mp3 .ogg .wav .3gp .mkv"
_ATTACHMENTS += " .mov .mp4 .ogv .webm .pdf"

Status = Literal["resolved", "ambiguous", "dangling", "missing_anchor", "attachment"]
_Index = dict[str, dict[str, "Note"]]


class Note(Struct, frozen=True, gc=False):
    """A file that is not Markdown can be linked to, and has no links. Paths start with a slash."""

    id: str
    path: str
    parsed: Parsed = Parsed()


class Edge(NamedTuple):
    """The `number`th link of its source. An ambiguous one leads where Obsidian would go."""

    source: Note
    number: int
    link: Link
    target: Note | None
    status: Status
    candidates: Collection[Note] = ()

    @property
    def is_problem(self) -> bool:
        return self.status not in ("resolved", "attachment")

    def choices(self) -> list[str]:
        return nsmallest(MOST_CANDIDATES, (note.path for note in self.candidates))


def is_markdown(path: str) -> bool:
    return path[-3:].lower() == ".md"


class Graph:
    def __init__(self, *, has_attachments: bool = False) -> None:
        """A store holds only text, so there a link to a picture is not called dangling."""
        self.notes: dict[str, Note] = {}
        self.size = 0  # notes, links and anchors
        self._absent = () if has_attachments else tuple(_ATTACHMENTS.split())
        self._by_ending: _Index = {}
        self._by_alias: _Index = {}
        self._by_mention: _Index = {}
        self._anchors: dict[str, frozenset[str]] = {}
        self._order: list[tuple[str, str]] | None = None

    def put(self, note: Note) -> None:
        old, order = self.notes.get(note.id), self._order
        self.remove(note.id)
        self._order = order if old and old.path == note.path else None
        self.notes[note.id] = note
        self.size += _size(note)
        for index, key in self._keys(note):
            index.setdefault(key, {})[note.id] = note

    def remove(self, note_id: str) -> None:
        if note := self.notes.pop(note_id, None):
            self._order = None
            self._anchors.pop(note_id, None)
            self.size -= _size(note)
            for index, key in self._keys(note):
                del index[key][note_id]
                if not index[key]:
                    del index[key]

    def by_path(self, start: str = "") -> Iterator[Note]:
        """The Markdown notes, from that path on."""
        if (order := self._order) is None:
            notes = (note for note in self.notes.values() if is_markdown(note.path))
            order = self._order = sorted((note.path, note.id) for note in notes)
        return (self.notes[order[at][1]] for at in range(bisect_left(order, (start,)), len(order)))

    def find(self, name: str) -> Note:
        """By id, or by whatever a link could call it."""
        if note := self.notes.get(name):
            return note
        bare = name.strip().removeprefix("[[").removesuffix("]]")
        found = self._matches("/", bare) or self._matches("/", bare.split("|")[0].split("#")[0])
        if not found:
            raise NotFound(f"There is no note called {name[:200]!r}.", param="note")
        if len(found) > 1:
            paths = ", ".join(nsmallest(MOST_CANDIDATES, (note.path for note in found)))
            raise Invalid(f"{name[:200]!r} could be any of {paths}. Give a path.", param="note")
        return next(iter(found))

    def links(self, note: Note) -> Iterator[Edge]:
        return (self._edge(note, *each) for each in enumerate(note.parsed.links))

    def backlinks(self, note: Note, start: str | None = None) -> Iterator[Edge]:
        """From other notes. With `start`, in the order of their paths, and from that one on."""
        names = dict.fromkeys(map(_name, (note.path, *note.parsed.aliases)))
        mentions: dict[str, Note] = {}
        for name in names:
            mentions |= self._by_mention.get(name, {})
        mentions.pop(note.id, None)
        sources = list(mentions.values())
        if start is not None:
            sources = sorted((one for one in sources if one.path >= start), key=lambda n: n.path)
        for source in sources:
            for number, link in enumerate(source.parsed.links):
                edge = _name(link.target) in names and self._edge(source, number, link)
                if edge and edge.target is note:
                    yield edge

    def _edge(self, source: Note, number: int, link: Link) -> Edge:
        folder = source.path[: source.path.rindex("/") + 1]
        found = self._matches(folder, link.target) if link.target else [source]
        if not found:
            absent = link.target.lower().endswith(self._absent)
            return Edge(source, number, link, None, "attachment" if absent else "dangling")
        if len(found) > 1:
            beside = self._by_ending.get(_key(folder + link.target), {}).values()
            nearest = min(
                beside or found, key=lambda n: (not n.path.startswith(folder), len(n.path), n.path)
            )
            return Edge(source, number, link, nearest, "ambiguous", found)
        (target,) = found
        status: Status = "resolved" if self._has(target, link.anchor) else "missing_anchor"
        return Edge(source, number, link, target, status)

    def _matches(self, folder: str, target: str) -> Collection[Note]:
        """Obsidian's order: a relative path, a path from the top, then the end of a path."""
        relative = target.startswith(("./", "../"))
        path = posixpath.normpath(folder + target) if relative else "/" + target.lstrip("/")
        key = _key(path)
        if whole := self._by_ending.get(key):
            spelled = [note for note in whole.values() if note.path in (path, f"{path}.md")]
            return spelled or whole.values()
        if relative or target.startswith("/"):
            return ()
        found = (self._by_ending.get(key[1:]) or self._by_alias.get(key[1:], {})).values()
        if 1 < len(found) <= MOST_CANDIDATES and len({fold(note.path) for note in found}) == 1:
            return [note for note in found if note.path.endswith((path, f"{path}.md"))] or found
        return found

    def _has(self, note: Note, anchor: str) -> bool:
        if not anchor or note.parsed.problem or not is_markdown(note.path):
            return True
        if (anchors := self._anchors.get(note.id)) is None:
            anchors = self._anchors[note.id] = frozenset(note.parsed.anchors)
        parts = (anchor_key(part) for part in anchor.split("#") if part)
        return anchor_key(anchor) in anchors or anchors.issuperset(parts)

    def _keys(self, note: Note) -> Iterator[tuple[_Index, str]]:
        parts = _key(note.path).split("/")
        yield from ((self._by_ending, "/".join(parts[at:])) for at in range(len(parts)))
        yield from ((self._by_alias, key) for key in {*map(_key, note.parsed.aliases)})
        mentioned = {_name(link.target) for link in note.parsed.links}
        yield from ((self._by_mention, key) for key in mentioned)


def _key(path: str) -> str:
    return fold(path).removesuffix(".md")


def _name(path: str) -> str:
    return _key(path.rstrip("/").rpartition("/")[2])


def _size(note: Note) -> int:
    return 1 + len(note.parsed.links) + len(note.parsed.anchors) + len(note.parsed.aliases)
