import pytest

from hostler.tools import grep, search
from hostler.tools.base import ToolError
from tests.sandbox.support import Agent

TREE = """
mkdir -p src/deep .git node_modules/x
n=0
for f in a.py src/b.py src/deep/c.py src/d.ts .hidden.py 'src/é f.md' .git/e node_modules/x/g; do
    echo "line $((++n))" >"$f"; touch -d @$n "$f"
done
touch -d @0 src src/deep; ln -s .. src/deep/up; ln -s nowhere broken.py; mkfifo fifo
"""


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.py", None, [".hidden.py", "a.py"]),
        ("src/**/c.py", None, ["src/deep/c.py"]),
        ("*.{py,ts,{p,q}y}", "src", ["src/d.ts", "src/b.py"]),
        ("? f.[a-m]d", "/workspace/src/", ["src/é f.md"]),
        ("/workspace/src/*.ts", "/tmp", ["src/d.ts"]),
        ("./a.py", ".", ["a.py"]),
        ("node_modules/x/**", None, ["node_modules/x/g"]),
        ("s*/", None, ["src/"]),
        ("missing.py", None, []),
        ("*", "missing", []),
        ("$(touch ran); `touch ran`", None, []),
    ],
)
async def test_glob_lists_matches_newest_first(
    agent: Agent, pattern: str, path: str | None, expected: list[str]
) -> None:
    await agent.sh(TREE)
    listing = "\n".join(f"/workspace/{name}" for name in expected) or "no matches"
    assert await agent.text("glob", pattern=pattern, path=path) == listing
    assert not await agent.succeeds("test -e ran")


async def test_a_double_star_goes_to_any_depth_but_not_round_a_symlink_loop(agent: Agent) -> None:
    await agent.sh(TREE)
    found = await agent.text("glob", pattern="**/c.py")
    assert found.split()[0] == "/workspace/src/deep/c.py"
    assert "/up/deep/up/" not in found


async def test_glob_keeps_the_newest_200(agent: Agent) -> None:
    await agent.sh("touch -d @1 {1..3000}; touch $'new\\xff'")
    first, *others, note = (await agent.text("glob", pattern="**")).splitlines()
    assert (first, len(others)) == ("/workspace/new\ufffd", 199)
    assert "left out" in note


async def test_too_many_braces_are_refused(agent: Agent) -> None:
    with pytest.raises(ToolError, match="too many alternatives"):
        await agent.call("glob", pattern="{a,b}" * 40)


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        (r"(?i)LINE\s(1|3|7|8)$", None, ["a.py:1:line 1", "src/deep/c.py:1:line 3"]),
        (r"\d", "src/b.py", ["src/b.py:1:line 2"]),
        ("line", "node_modules", ["node_modules/x/g:1:line 8"]),
        ("^-.$", None, ["dash:2:-é"]),
        ("binary|secret", None, []),
        (".", "fifo", []),
    ],
)
async def test_grep_lists_matching_lines(
    agent: Agent, pattern: str, path: str | None, expected: list[str]
) -> None:
    await agent.sh(
        f"{TREE}printf '\\n-é\\n' >dash; printf 'binary\\0' >bin; echo secret >shut; chmod 0 shut"
    )
    found = await agent.text("grep", pattern=pattern, path=path)
    assert sorted(found.split("\n")) == ([f"/workspace/{x}" for x in expected] or ["no matches"])


@pytest.mark.parametrize(
    ("pattern", "path", "reason"),
    [("(", ".", "parenthesis"), ("a", "missing", "does not exist"), ("\0", ".", "NUL")],
)
async def test_a_bad_search_says_why(agent: Agent, pattern: str, path: str, reason: str) -> None:
    with pytest.raises(ToolError, match=reason):
        await agent.call("grep", pattern=pattern, path=path)


async def test_grep_caps_long_lines_and_many_lines(agent: Agent) -> None:
    await agent.sh("{ head -c 2M /dev/zero | tr '\\0' 1; echo; seq 500000; } >f")
    result = await agent.text("grep", pattern=r"\d")
    first, second, *_, note = result.split("\n")
    assert (len(first), second) == (grep.MAX_LINE_BYTES + len(" [line cut]"), "/workspace/f:2:1")
    assert "left out" in note
    assert len(result) < grep.MAX_BYTES + 100
    assert await agent.programs() == []


@pytest.mark.parametrize(
    ("tool", "pattern"), [("grep", r"^(a|aa)+(?!$)(?=\d)"), ("glob", "*/" * 12 + "none")]
)
async def test_an_endless_search_ends_at_the_deadline(
    agent: Agent, tool: str, pattern: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    await agent.sh(f"for n in {{1..4}}; do ln -s . $n; done; yes {'a' * 26} | head -n 99999 >f")
    monkeypatch.setattr(search, "DEADLINE_SECONDS", 0.2)
    with pytest.raises(ToolError, match="timed out"):
        await agent.call(tool, pattern=pattern)
    assert await agent.programs() == []
