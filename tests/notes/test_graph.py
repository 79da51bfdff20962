"""The graph's routes and commands."""

import re
import shlex

import pytest

from hostler.core.errors import HostlerError, NotFound
from tests.cli.harness import Cli, eventually
from tests.support.model import Reply, bash
from tests.support.server import KEY
from tests.support.tools import ROOT


def test_the_graph_follows_the_store(pair):
    notes = f"/v1/oma/memory_stores/{pair.id}/notes"

    def links(route, **query):
        rows = pair.client.each(notes + route, **query)
        return [(row["source"], row["status"], row["target"]) for row in rows]

    pair.put(a="[[b]]")
    assert links("/links", problems=True) == [("/a.md", "dangling", None)]
    pair.put(**{"x/b": "# Bee"})
    assert links("/backlinks", note="B") == [("/a.md", "resolved", "/x/b.md")]
    pair.put(**{"y/b": ""})
    assert pair.client.get(f"{notes}/links")["data"][0]["candidates"] == ["/x/b.md", "/y/b.md"]
    pair.rename("x/b", "c")
    assert [(row["title"], row["links_to"]) for row in pair.client.each(notes)] == [
        ("a", ["/y/b.md"]),
        ("Bee", []),
        ("b", []),
    ]
    pair.put(a=None)
    assert links("/backlinks", note="b") == []
    pair.client.delete(f"/v1/memory_stores/{pair.id}")
    with pytest.raises(NotFound):
        links("")


def test_pages(pair):
    pair.write(hub="", **{f"n{number:03}": "[[hub]]\n" * 3 for number in range(210)})
    pair.sync()
    notes = f"/v1/oma/memory_stores/{pair.id}/notes"
    wanted = [(f"/n{number:03}.md", line) for number in range(210) for line in (1, 2, 3)]

    assert len(list(pair.client.each(notes))) == 211
    for rows in (
        pair.client.each(f"{notes}/links"),
        pair.client.each(f"{notes}/backlinks", note="hub"),
    ):
        assert [(row["source"], row["line"]) for row in rows] == wanted
    with pytest.raises(HostlerError, match="next_page"):
        pair.client.get(notes, page="2")


def test_each_write_of_a_batch_stands_alone(pair):
    new = {"path": "/a.md", "content": "a"}
    pair.put(b="b")
    stale = {"id": pair.at("b"), "version_id": "memver_0", "delete": True}
    writes = [new, new, stale, {"id": stale["id"], "delete": True}, {"path": "/c.md"}]
    rows = pair.client.post(f"/v1/oma/memory_stores/{pair.id}/batch", {"writes": writes})["data"]

    codes = [None, "memory_path_conflict", "memory_precondition_failed", "invalid", "invalid"]
    assert [row.get("error", {}).get("code") for row in rows] == codes
    assert pair.there == {"a": "a", "b": "b"}


async def test_a_workspace_is_a_graph(chat):
    first = r"mkdir .git; echo '[[b]] ![[p.png]]' | tee a.md .git/x.md; touch b.md p.png"
    await chat.play(bash(first + r"; printf '\xff' > bad.md; ln -s a.md link.md"), Reply("Done."))
    rows = (await chat.oma("/notes"))["data"]
    assert [(row["path"], row["links_to"], row["problem"]) for row in rows] == [
        ("/a.md", ["/b.md", "/p.png"], None),
        ("/b.md", [], None),
        ("/bad.md", [], "It is not UTF-8 text."),
    ]

    await chat.play(bash("rm p.png; echo '[[a]]' > b.md"), Reply("Done."))
    assert [row["name"] for row in (await chat.oma("/notes/links?problems=true"))["data"]] == [
        "p.png"
    ]
    assert (await chat.oma("/notes/backlinks?note=a"))["data"][0]["source"] == "/b.md"


async def test_the_manuals_commands_with_no_server(tmp_path):
    (vault := tmp_path / "vault").mkdir()
    (vault / "Plan.md").write_text("[[Nowhere]]")
    (vault / "Monday.md").write_text("See [[plan]].")
    example = re.search("```sh\n(.*?)```", (ROOT / "docs/notes.md").read_text(), re.DOTALL)[1]
    cli = Cli(tmp_path)
    try:
        lines = example.splitlines()
        said = [(await cli(*shlex.split(line, comments=True)[1:])).out for line in lines]
    finally:
        await cli.close()

    for words, out in zip(
        ["2 uploaded", "/Plan.md", "/Monday.md:1", "dangling"], said, strict=True
    ):
        assert words in out


async def test_watching(pair, server, tmp_path):
    cli = Cli(tmp_path, HOSTLER_API_KEY=KEY)
    pair.put(a="a")
    try:
        words = ("notes", "sync", pair.folder, "--server", server.url)
        await cli.start(*words, "--watch", "--interval", "0.1")
        await eventually(lambda: pair.here == {"a": "a"})
        pair.write(b="b")
        pair.put(a="A")
        await eventually(lambda: pair.here == pair.there == {"a": "A", "b": "b"})
    finally:
        await cli.close()
