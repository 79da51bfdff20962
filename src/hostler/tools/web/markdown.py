"""All of an HTML element as Markdown, leaving nothing out."""

import re

from lxml.html import HtmlElement  # type: ignore[import-untyped]

_DEEPEST = 150  # below that, only the text is kept
_BLOCKS = {
    *("address", "article", "aside", "body", "caption", "center", "dd", "details", "div", "dl"),
    *("dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "main", "nav"),
    *("p", "section", "summary", "table", "tr"),
}
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~"}
# These stand in for code's white space until the page's own has been tidied.
_HELD = str.maketrans({" ": "\x01", "\t": "\x02"})
_FREED = str.maketrans({"\x01": " ", "\x02": "\t", "\x03": ""})


def markdown(element: HtmlElement) -> str:
    return _tidy(_render(element, 0)).translate(_FREED)


def _render(element: HtmlElement, depth: int) -> str:
    tag = element.tag
    if not isinstance(tag, str):
        return ""
    if depth > _DEEPEST:
        return _spaced(element.text_content())
    if tag == "pre":
        return _code_block(element)
    if tag == "table" and (table := _table(element, depth)):
        return table
    if tag == "br":
        return "\n"
    if tag == "img":
        alt = _line(element.get("alt", ""))
        return f"![{alt}]({element.get('src')})" if alt and element.get("src") else alt
    inner = _inside(element, depth)
    if tag in _BLOCKS:
        return f"\n\n{inner}\n\n"
    if not inner.strip():
        return inner
    if tag in ("ul", "ol"):
        return inner + "\n" if element.getparent().tag == "li" else f"\n{inner}\n\n"
    if tag == "li":
        first, *rest = (line for line in _tidy(inner).split("\n") if line)
        bullet = "1." if element.getparent().tag == "ol" else "-"
        return f"\n{bullet} {first}" + "".join(f"\n\x01\x01\x01{line}" for line in rest)
    if tag == "blockquote":
        return "\n\n> " + _tidy(inner).replace("\n", "\n> ") + "\n\n"
    if tag in ("h1", "h2", "h3", "h4", "h5", "h6"):
        return f"\n\n{'#' * int(tag[1])} {_line(inner)}\n\n"
    if tag == "a" and element.get("href"):
        return _around(inner, "[", f"]({element.get('href')})")
    if tag == "code" and "\n" not in inner:
        return _around(inner, "`", "`")
    if tag in _MARKS and "\n" not in inner:
        return _around(inner, _MARKS[tag], _MARKS[tag])
    return f"{inner} " if tag in ("td", "th", "button", "label") else inner


def _inside(element: HtmlElement, depth: int) -> str:
    parts = [_spaced(element.text)]
    for child in element:
        parts += [_render(child, depth + 1), _spaced(child.tail)]
    return "".join(parts)


def _code_block(element: HtmlElement) -> str:
    for line_break in element.iter("br"):
        line_break.text = "\n"
    code = element.text_content().strip("\n").translate(_HELD)
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", f"`\n{code}")))
    lines = "\n".join(line or "\x03" for line in code.splitlines())
    return f"\n\n{fence}\n{lines}\n{fence}\n\n"


def _table(element: HtmlElement, depth: int) -> str | None:
    """None for a table that only lays the page out."""
    found = element.xpath("tr | */tr")
    if len(found) < 2 or element.xpath(".//table | .//pre"):
        return None
    rows: list[list[str]] = []
    spanning: dict[int, tuple[str, int]] = {}  # by column: the text, and the last row it fills
    for number, row in enumerate(found):
        cells = {column: text for column, (text, last) in spanning.items() if last >= number}
        column = 0
        for cell in row.iterchildren("td", "th"):
            text = _line(_inside(cell, depth + 3)).replace("|", "\\|")
            for part in range(_span(cell, "colspan")):
                while column in cells:
                    column += 1
                cells[column] = "" if part else text
                if (height := _span(cell, "rowspan")) > 1:
                    spanning[column] = cells[column], number + height - 1
        rows.append([cells.get(column, "") for column in range(max(cells, default=0) + 1)])
    width = max(map(len, rows))
    rows[:1] = [rows[0] + [""] * (width - len(rows[0])), ["---"] * width]
    caption = "".join(_render(each, depth + 1) for each in element.iterchildren("caption"))
    return f"{caption}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n\n"


def _span(cell: HtmlElement, name: str) -> int:
    value = cell.get(name, "").strip()
    return int(value) if re.fullmatch("[1-9][0-9]?", value) else 1


def _around(inner: str, before: str, after: str) -> str:
    start, end = (edge if edge.isspace() else "" for edge in (inner[0], inner[-1]))
    return f"{start}{before}{_line(inner)}{after}{end}"


def _spaced(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")


def _line(text: str) -> str:
    return " ".join(text.split())


def _tidy(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(_line, text.split("\n")))).strip()
