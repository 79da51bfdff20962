"""What counts as a link, and where it leads."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostler.core.errors import Invalid
from hostler.core.notes import Graph, Note
from hostler.core.wikilinks import Link, parse

SHOWN = [
    "[[x]]",
    "![[x|100]]",
    "| a | [[x\\|b]] |",
    "- a\n\n    - [[x#h]]",
    "a\n    [[x]]",
    "> [!note] [[x]]",
    "`a` [[x]] `b`",
    "a ` b\n\n[[x]] ` c",
    "- a ` b\n- [[x]] ` c",
    "\\` [[x]] \\`",
    "```a``` [[x]]",
    "`%%` [[x]] `%%`",
    "```\n%%\n```\n[[x]]",
    "%%\n```\n%%\n[[x]]",
    "> ```\n> a\n\n[[x]]",
    "[[ [[[x]]]",
    "[a](x) [b](https://example.com/y.md) [c](mailto:z)",
    "# [[x]]",
    "costs $$\n\n[[x]]",
]
HIDDEN = [
    "`[[no]]`",
    "``a ` [[no]]``",
    "`a\n[[no]]`",
    "```py\n[[no]]\n\n[[no]]\n```",
    "````\n```\n[[no]]\n```\n````",
    "~~~\n```\n[[no]]\n~~~",
    "```\n> ```\n    ```\n[[no]]\n```",
    "1. ```\n   [[no]]\n\n   ```",
    "> ```\n> [[no]]\n> ```",
    "text\n\n    [[no]]",
    "%% [[no]]\n\n[[no]] %%",
    "a <!-- [[no]] --> b",
    "$$\n[[1, 2]]\n$$",
    "\\[[no]] [[]] [[a\nb]]",
]


def graph_of(files):
    graph = Graph()
    for path, text in files.items():
        graph.put(Note(path, path, parse(text)))
    return graph


@pytest.mark.parametrize("text", SHOWN + HIDDEN)
def test_what_is_a_link(text):
    assert [link.target for link in parse(text).links] == ["x"] * (text in SHOWN)


@given(st.lists(st.sampled_from(SHOWN + HIDDEN)), st.sampled_from(["\n", "\r\n", "\r"]))
def test_blocks_do_not_disturb_each_other(blocks, newline):
    text = "\ufeff" + "\n\n".join(blocks)
    links = parse(text.replace("\n", newline)).links

    assert [link.target for link in links] == ["x"] * sum(each in SHOWN for each in blocks)
    assert all("x" in text.split("\n")[link.line - 1] for link in links)


@given(st.lists(st.sampled_from([*'[]|#^`%\\!()\n\t >-a$"', "[[", "]]", "---\n", "aliases: "])))
def test_any_text_can_be_read(pieces):
    graph = graph_of({"/a.md": "".join(pieces)})
    assert all(edge.link.target or edge.link.anchor for edge in graph.links(graph.find("a")))


def test_the_parts_of_a_link():
    assert parse("\n![[ a/b # One#Two | shown [1] too ]]").links == (
        Link("a/b", "One#Two", "shown [1] too", True, 2),
    )


@pytest.mark.parametrize(
    "header",
    [
        "aliases: [One, 'no']",
        "title: a: b\naliases:\n- One\n\n# why\n- no\ntags: [a]",
        "Aliases:\n\t- One\n\t- no",
        "alias: One, no",
        "aliases: [\n  One,\n  no\n]",
        "other:\n  aliases: [x]\naliases: [One, no]",
    ],
)
def test_aliases(header):
    assert parse(f"---\n{header}\n---\n").aliases == ("One", "no")


@pytest.mark.parametrize("field", ["[One", "\n -One\n -Two", "\n- a: b", "[" * 5000])
def test_aliases_that_cannot_be_read_are_reported(field):
    parsed = parse(f"---\naliases: {field}\n---\n[[x]]")
    assert ("aliases" in parsed.problem, parsed.links[-1].target) == (True, "x")


@pytest.mark.parametrize(
    ("link", "target", "status"),
    [
        ("PLAN", "/work/Plan.md", "resolved"),
        ("work/plan.md#goals costs", "/work/Plan.md", "resolved"),
        ("Plan#Setext", "/work/Plan.md", "resolved"),
        ("Plan#^b-1", "/work/Plan.md", "resolved"),
        ("Plan#Hidden", "/work/Plan.md", "missing_anchor"),
        ("../Plan", "/work/Plan.md", "resolved"),
        ("./Plan", None, "dangling"),
        ("/Plan", None, "dangling"),
        ("ork/Plan", None, "dangling"),
        ("roadmap", "/work/Plan.md", "resolved"),
        (unicodedata.normalize("NFD", "CAFÉ"), "/Café.md", "resolved"),
        ("index", "/work/deep/index.md", "ambiguous"),
        ("a/index", "/a/index.md", "resolved"),
        ("Top", "/Top.md", "resolved"),
        ("twin", "/a/twin.md", "resolved"),
        ("TWIN", "/a/Twin.md", "ambiguous"),
        ("#Own", "/work/deep/from.md", "resolved"),
        ("photo.PNG", None, "attachment"),
    ],
)
def test_where_links_lead(link, target, status):
    plan = "---\naliases: [Roadmap, Top]\n---\n# Goals: costs\nSetext\n===\na ^b-1\n```\n# Hidden"
    empty = ["/Café", "/a/index", "/work/deep/index", "/Top", "/a/Top", "/a/twin", "/a/Twin"]
    files = {"/work/Plan.md": plan, "/work/deep/from.md": f"# Own\n[[{link}]]"}
    graph = graph_of(files | {f"{path}.md": "" for path in empty})
    (edge,) = graph.links(graph.find("from"))

    assert (edge.target and edge.target.path, edge.status) == (target, status)
    with pytest.raises(Invalid, match=r"/a/index\.md, /work/deep/index\.md"):
        graph.find("index")


NAMES = st.sampled_from(["a", "A", "b", "x/a", "x/b", "y/x/a"])
TEXTS = st.builds("---\nalias: {}\n---\n[[{}]] [[../{}]]".format, NAMES, NAMES, NAMES)


@given(st.lists(st.tuples(NAMES, st.none() | TEXTS)))
def test_backlinks_mirror_links_after_any_changes(changes):
    graph, files = Graph(), {}
    for name, text in changes:
        files[path := f"/{name}.md"] = text
        graph.put(Note(path, path, parse(text))) if text else graph.remove(path)
        list(graph.by_path())
    fresh = graph_of({path: text for path, text in files.items() if text})

    ahead = [e for note in fresh.by_path() for e in fresh.links(note) if e.target is not note]
    behind = [edge for note in graph.by_path() for edge in graph.backlinks(note)]
    assert {edge[:5] for edge in ahead if edge.target} == {edge[:5] for edge in behind}
    assert graph.size == fresh.size
