"""Reads a Markdown note as Obsidian does: its links, aliases, headings and blocks.

Every pattern stops where its next attempt would start, so the time is linear in the text.
"""

import re
import unicodedata
from bisect import bisect_left
from functools import cached_property
from urllib.parse import unquote

from msgspec import Struct

from hostler.core import front_matter
from hostler.core.errors import Invalid

MAX_TITLE = 200

_WIKILINK = r"(?P<embed>!?)\[\[(?!\[)(?P<inside>(?:(?!\[\[|\]\]).)++)\]\]"
_ADDRESS = r"<[^<>\n\[]++>|(?:[^()\s\[]|\([^()\s\[]*+\))++"
_LINK = rf"(?P<image>!?)\[(?P<label>[^\[\]\n]*+)\]\((?P<url>{_ADDRESS})(?: \"[^\"\n\[]*+\")?\)"
_INLINE = re.compile(rf"\\.|(?P<ticks>`++)|(?P<hide>%%|<!--|\$\$)|{_WIKILINK}|{_LINK}")
_PROPERTY = re.compile(_WIKILINK)
_CLOSERS = {"%%": "%%", "<!--": "-->", "$$": "$$"}
_BULLET = r"(?:[-*+]|\d{1,9}[.)])[ \t]"
_MARGIN = re.compile(rf"(?P<quotes>(?: {{0,3}}> ?)*+)(?P<indent>[ \t]*+)(?P<item>{_BULLET}\s*+)?")
_FENCE = re.compile(r"`{3,}+(?=[^`]*+$)|~{3,}+")
_HEADING = re.compile(r"#{1,6}[ \t]")
_UNDERLINE = re.compile(r"(?:=++|--++)\s*+$")
_BLOCK = re.compile(r"(?:^|[\s\]])\^([A-Za-z0-9-]++)\s*+$")
_PARAGRAPH_END = re.compile(rf"\n[ \t>]*+(?=\n|```|~~~|#{{1,6}} |\||{_BULLET})")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:|//")


class Link(Struct, frozen=True, gc=False):
    """An empty `target` is the note itself. `anchor` is a heading, or ^ and a block's name."""

    target: str
    anchor: str = ""
    display: str = ""
    embed: bool = False
    line: int = 1


class Parsed(Struct, frozen=True, gc=False):
    """`problem` says what could not be read."""

    title: str = ""
    aliases: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    anchors: tuple[str, ...] = ()
    problem: str | None = None


def fold(name: str) -> str:
    """The same for any letter case and Unicode normal form, and for a no-break space."""
    if name.isascii():
        return name.lower()
    folded = unicodedata.normalize("NFD", name).casefold().replace("\xa0", " ")
    return unicodedata.normalize("NFC", folded)


def anchor_key(anchor: str) -> str:
    """Obsidian leaves a heading's punctuation out of the links that it writes."""
    if anchor.startswith("^"):
        return fold(anchor)
    return " ".join(re.findall(r"[^\W_]+", fold(anchor))) or anchor.strip()


def parse(text: str) -> Parsed:
    if "\0" in text:
        return Parsed(problem="It is not UTF-8 text.")
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    header, start = front_matter.split(text)
    reader = _Reader(text)
    for found in _PROPERTY.finditer(text, 0, start):
        reader.add_wikilink(found)
    reader.read(start)
    try:
        aliases, problem = front_matter.aliases(header), None
    except Invalid as error:
        aliases, problem = (), error.message
    return Parsed(reader.title, aliases, tuple(reader.links), tuple(reader.anchors), problem)


class _Reader:
    def __init__(self, text: str) -> None:
        self.title = ""
        self.links: list[Link] = []
        self.anchors: list[str] = []
        self._text = text
        self._line, self._counted = 1, 0
        self._unclosed: set[str] = set()

    def read(self, at: int) -> None:
        text, paragraph, in_list = self._text, "", False
        fence, fence_quotes, fence_indent = "", 0, 0
        while at < len(text):
            line = text[at : (end := self._line_end(at))]
            margin = _MARGIN.match(line)
            assert margin
            rest, quotes = line[margin.end() :], margin["quotes"].count(">")
            indent = len(margin["indent"].expandtabs(4))
            if fence and quotes >= fence_quotes:
                level = quotes == fence_quotes and indent < fence_indent + 4 and not margin["item"]
                if level and rest.startswith(fence) and not rest.rstrip().strip(fence[0]):
                    fence = ""
            elif not rest.strip() or (indent >= 4 and not (paragraph or in_list)):
                fence = paragraph = ""
            else:
                in_list = bool(margin["item"]) or (in_list and bool(indent or paragraph))
                if opening := _FENCE.match(rest):
                    fence, fence_quotes, paragraph = opening[0], quotes, ""
                    fence_indent = indent + len(margin["item"] or "") if in_list else 0
                else:
                    fence, paragraph = "", self._add_anchors(rest, "" if in_list else paragraph)
                    end = self._inline(at + margin.end(), end)
            at = end + 1

    def add_wikilink(self, found: re.Match[str]) -> None:
        address, bar, display = found["inside"].partition("|")
        address = address.removesuffix("\\") if bar else address  # as it is written in a table
        self._add(address, display, bool(found["embed"]), found.start())

    def _add(self, address: str, display: str, embed: bool, at: int) -> None:
        target, _, anchor = map(str.strip, address.partition("#"))
        self._line += self._text.count("\n", self._counted, at)
        self._counted = at
        if target or anchor:
            self.links.append(Link(target, anchor, display.strip(), embed, self._line))

    def _add_anchors(self, line: str, before: str) -> str:
        """Returns the line if a paragraph goes on after it."""
        if "^" in line and (block := _BLOCK.search(line)):
            self.anchors.append(anchor_key(f"^{block[1]}"))
        if _HEADING.match(line):
            heading = line.lstrip("#").strip()
            heading = bare.rstrip() if (bare := heading.rstrip("#")).endswith(" ") else heading
        elif _UNDERLINE.match(line):
            heading = before.strip()
        else:
            return line
        if heading:
            self.title = self.title or heading[:MAX_TITLE]
            self.anchors.append(anchor_key(heading))
        return ""

    def _inline(self, at: int, end: int) -> int:
        """Returns the end of the line, or of a later one if code or a comment leads there."""
        start = at
        while found := _INLINE.search(self._text, at, end):
            at = found.end()
            if found["inside"]:
                self.add_wikilink(found)
            elif found["url"] and not _SCHEME.match(url := found["url"].strip("<>")):
                self._add(unquote(url), found["label"], bool(found["image"]), found.start())
            elif found["ticks"]:
                at = self._after_code(at, len(found["ticks"]))
            elif found["hide"]:
                at = self._after_hidden(at, found["hide"], found.start() == start)
            if at > end:
                end = self._line_end(at)
        return end

    def _after_code(self, at: int, ticks: int) -> int:
        runs = self._runs.get(ticks, [])
        following = bisect_left(runs, at)
        closed = following < len(runs) and runs[following] < self._paragraph_end(at)
        return runs[following] + ticks if closed else at

    def _after_hidden(self, at: int, opener: str, starts_line: bool) -> int:
        closer = _CLOSERS[opener]
        if opener == "$$" and not starts_line:  # more often a price or a shell's variable
            close = self._text.find(closer, at)
            return close + 2 if 0 <= close < self._paragraph_end(at) else at
        if opener not in self._unclosed and (close := self._text.find(closer, at)) >= 0:
            return close + len(closer)
        self._unclosed.add(opener)
        return len(self._text) if starts_line and opener != "$$" else at

    def _line_end(self, at: int) -> int:
        end = self._text.find("\n", at)
        return len(self._text) if end < 0 else end

    def _paragraph_end(self, at: int) -> int:
        return self._paragraph_ends[bisect_left(self._paragraph_ends, at)]

    @cached_property
    def _paragraph_ends(self) -> list[int]:
        return [*(each.start() for each in _PARAGRAPH_END.finditer(self._text)), len(self._text)]

    @cached_property
    def _runs(self) -> dict[int, list[int]]:
        """Where backticks start, by how many there are."""
        runs: dict[int, list[int]] = {}
        for run in re.finditer("`+", self._text):
            runs.setdefault(len(run[0]), []).append(run.start())
        return runs
