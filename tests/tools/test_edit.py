import asyncio
import random

import pytest

from hostler.tools.base import ToolError
from hostler.tools.edit import replace
from tests.sandbox.support import Agent

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"one\r\ntwo\nend", "end", "fin", b"one\r\ntwo\nfin"),
        (BOM + b"one\r\ntwo\nend", "end", "fin", BOM + b"one\r\ntwo\nfin"),
        (BOM + b"one\n", "one", "é", BOM + "é\n".encode()),
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\nc\r\n", "b", "b\nb", b"a\r\nb\nb\nc\r\n"),
        (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
        (b"a\r\nb\nc", "a\nb\nc", "a\nnew\nb\nc", b"a\r\nnew\nb\nc"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"caf\xe9\t\0 x \r\xff", "x", "$1\\1&", b"caf\xe9\t\0 $1\\1& \r\xff"),
    ],
)
async def test_only_the_match_changes(
    agent: Agent, before: bytes, old: str, new: str, after: bytes
) -> None:
    await agent.put("f", before)
    await agent.call("edit", file_path="f", old_string=old, new_string=new)
    assert await agent.get("f") == after


async def test_modes_and_symlinks_are_kept(agent: Agent) -> None:
    await agent.sh("echo old >/tmp/real; chmod 551 /tmp/real; ln -s /tmp/real link")
    await agent.call("edit", file_path="link", old_string="old", new_string="new")
    assert await agent.sh("readlink link; stat -Lc %a link; cat link") == "/tmp/real\n551\nnew"


async def test_a_match_must_be_unique_unless_all_are_replaced(agent: Agent) -> None:
    await agent.put("f", b"a a")
    for old, advice in [("a", "2 times"), ("b", "not found"), ("", "empty")]:
        with pytest.raises(ToolError, match=advice):
            await agent.call("edit", file_path="f", old_string=old, new_string="x")
    result = await agent.text(
        "edit", file_path="f", old_string="a", new_string="aa", replace_all=True
    )
    assert result == "Edited f: 2 replacements."
    assert await agent.get("f") == b"aa aa"


async def test_parallel_edits_all_land(agent: Agent) -> None:
    await agent.put("f", b"abcd")
    await asyncio.gather(
        *(agent.call("edit", file_path="f", old_string=c, new_string=c.upper()) for c in "abcd")
    )
    assert await agent.get("f") == b"ABCD"


async def test_size_is_bounded(agent: Agent) -> None:
    await agent.sh("truncate -s 1G big; printf 'a%.0s' {1..1000} >small")
    with pytest.raises(ToolError, match="larger than 16 MB"):
        await agent.call("edit", file_path="big", old_string="a", new_string="b")
    with pytest.raises(ToolError, match="too large"):
        await agent.call(
            "edit", file_path="small", old_string="a", new_string="b" * 10**6, replace_all=True
        )


def noise(rng: random.Random, pieces: list[bytes]) -> bytes:
    return b"".join(rng.choices(pieces, k=rng.randint(0, 12)))


@pytest.mark.parametrize("seed", range(3))
def test_bytes_around_a_match_never_change(seed: int) -> None:
    rng = random.Random(seed)
    anything = [b"a", b"\t", b"\n", b"\r\n", b"\r", b"\xff", b"\0", BOM]
    for _ in range(1000):
        head, tail = noise(rng, anything), noise(rng, anything)
        match = b"<" + noise(rng, [b"a", b"\n", b"\r\n"]) + b">"
        old, new = match.replace(b"\r\n", b"\n"), noise(rng, [b"b", b"\n"])
        data = head + match + tail
        assert replace(data, old, old, everywhere=False) == (data, 1)
        result, _ = replace(data, old, new, everywhere=False)
        assert result.startswith(head)
        assert result.endswith(tail)
        assert result[len(head) : len(result) - len(tail)].replace(b"\r\n", b"\n") == new


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_file_with_one_kind_of_line_ending_is_edited_as_plain_text(ending: bytes) -> None:
    rng = random.Random(0)
    for _ in range(2000):
        text = b"\n" + noise(rng, [b"a", b"b", b"\n"])
        start = rng.randrange(len(text))
        old, new = text[start : start + rng.randint(1, 4)], noise(rng, [b"a", b"c", b"\n"])
        expected = text.replace(old, new).replace(b"\n", ending), text.count(old)
        assert replace(text.replace(b"\n", ending), old, new, everywhere=True) == expected
