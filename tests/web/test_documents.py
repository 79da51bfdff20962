import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostler.tools.base import ToolError
from hostler.tools.web.charsets import decode
from hostler.tools.web.children import Reading, run_child
from hostler.tools.web.documents import read
from hostler.tools.web.pages import page_of
from hostler.tools.web.rules import parse_url
from hostler.tools.web.sources import mentions
from tests.web.site import pdf

MENU = "<nav><a href='/pricing'>Pricing</a></nav><script>track()</script>"
TABLE = "<table><tr><th>Port<th>Tide<tr><td rowspan=2>Brest<td>6.1<tr><td>5.8</table>"
PROSE = "".join(
    f"<p>On day {n} the tide rose higher than the harbour master had expected, and so the boats "
    f"stayed in until noon, as <a href='log/{n}'>the log</a> for that day records.</p>"
    for n in range(12)
)


def shown(page, full=False):
    job = Reading("https://a.example/x/", "text/html", None, full)
    return read(job, page.encode()).text.decode()


def test_an_article_loses_its_surroundings_unless_asked():
    page = f"{MENU}<article><h1>Tides</h1>{PROSE}</article><div class=share-bar>Share this</div>"
    text = shown(page)
    assert "[the log](https://a.example/x/log/11)" in text
    assert not any(word in text for word in ("Pricing", "track", "Share this"))
    assert "[Pricing](https://a.example/pricing)" in shown(page, full=True)


def test_tables_and_code_keep_their_shape():
    text = shown(f"<article>{PROSE}{TABLE}<pre>if a:\n    b()\n\n\nc()</pre></article>")
    assert "| Brest | 6.1 |" in text
    assert "```\nif a:\n    b()\n\n\nc()\n```" in text
    assert shown(TABLE).endswith("| --- | --- |\n| Brest | 6.1 |\n| Brest | 5.8 |")


def test_pages_that_are_not_articles_stay_whole():
    items = "".join(f"<li><a href=/{n}>Product number {n}</a> €{n}" for n in range(80))
    text = shown(f"{MENU}<ul>{items}</ul>")
    assert all(f"- [Product number {n}](https://a.example/{n}) €{n}" in text for n in range(80))
    assert "deep" in shown("<div>" * 1000 + "deep")
    assert "JavaScript" in shown("<div id=root></div><script>render()</script>")


@given(
    st.lists(
        st.sampled_from(
            [
                "<table>",
                "<tr>",
                "<td colspan=3>",
                "<ul>",
                "<li>",
                "<pre>",
                "<a href=//[>",
                "<b>",
                "</p>",
                "<h1>",
                "<br>",
                "word ",
            ]
        )
    )
)
def test_no_markup_loses_words(parts):
    assert shown("".join(parts), full=True).count("word") == parts.count("word ")


@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        ("“café” €", "cp1252", "ISO-8859-1"),
        ("“café” €", "cp1252", None),
        ("café", "utf-8", "latin1"),
        ("café", "utf-8", "base64"),
        ("café", "utf-16", "utf-8"),
        ("<meta charset='Shift_JIS'>東京①", "cp932", None),
        ("Съешь же ещё этих мягких французских булок, да выпей чаю. " * 3, "cp1251", None),
    ],
)
def test_charsets(text, encoding, label):
    assert decode(text.encode(encoding), label, markup=True) == text


@given(st.text("ab\né東😀"), st.integers(7, 60))
def test_pages_add_up_to_the_text(text, size):
    count = page_of(data := text.encode(), 1, size)[1]
    pages = [page_of(data, number, size)[0] for number in range(1, count + 1)]
    assert "".join(pages) == text
    assert all(len(page.encode()) <= size for page in pages)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("See a.example/T_(x).", True),
        ("[a](https://a.example/b),[c](https://A.example/T_(x)#top)", True),
        ("https://a.example/T_(x)/more", False),
        ("https://b.a.example/T_(x)", False),
    ],
)
def test_a_url_counts_only_when_it_is_shown_whole(text, found):
    assert mentions(text, parse_url("https://a.example/T_(x)")) == found


def test_a_scan_is_an_error():
    with pytest.raises(ToolError, match="scan"):
        read(Reading("", "application/pdf", None, False), pdf(""))


async def test_a_reader_that_overruns_is_ended():
    before = psutil.Process().children()
    with pytest.raises(ToolError, match="more than 0 seconds"):
        await run_child(Reading("", "text/html", None, False), 0, b"<p>" * 100_000)
    assert set(psutil.Process().children()) <= set(before)
