import base64
import io
import random
import re
from pathlib import Path

import pytest
from PIL import Image as pillow

from hostler.core.content import Document, Image
from hostler.tools import images, read
from hostler.tools.base import ToolError
from tests.sandbox.support import Agent, back_end


@pytest.mark.parametrize("content", ["", "é\r\n\0\tend", "x" * 3_000_000], ids=len)
async def test_write_stores_exactly_what_it_is_given(agent: Agent, content: str) -> None:
    path = "-new/it's $(here)/a\nb"
    result = await agent.text("write", file_path=path, content=content)
    assert result == f"Wrote {len(content.encode())} bytes to {path}."
    assert await agent.get(path) == content.encode()


async def test_a_write_to_a_full_disk_leaves_the_old_file(tmp_path: Path) -> None:
    async with back_end(tmp_path, sandbox_memory_mb=32) as sandboxes:
        await (agent := Agent(sandboxes)).sh("echo old >/tmp/a")
        with pytest.raises(ToolError, match="No space left"):
            await agent.call("write", file_path="/tmp/a", content="x" * 9_000_000)
        assert await agent.sh("ls -A /tmp; cat /tmp/a") == "a\nold"


async def test_paths_and_symlinks_are_the_sandboxes_own(agent: Agent, tmp_path: Path) -> None:
    (on_host := tmp_path / "secret").write_text("host")
    await agent.sh(f"ln -s {on_host} link; echo inside >/tmp/a; cd /usr")
    assert await agent.text("read", file_path="../tmp/a") == "inside\n"
    with pytest.raises(ToolError, match="No such file"):
        await agent.call("read", file_path="link")
    await agent.sh("ln -sfn /tmp/new/file /workspace/link")
    await agent.call("write", file_path="link", content="through")
    assert await agent.sh("cat /tmp/new/file") == "through"


@pytest.mark.parametrize("tool", ["read", "write", "edit"])
async def test_what_is_not_a_file_is_refused(agent: Agent, tool: str) -> None:
    await agent.sh("mkfifo fifo; ln -s loop loop; touch file")
    for path, reason in {
        "fifo": "Not a regular file",
        "/dev/zero": "Not a regular file",
        "/tmp": "Is a directory",
        "loop": "Too many levels",
        "file/below": "Not a directory|File exists",
        "": "empty",
        "a\0b": "NUL",
        "x" * 5000: "too long",
    }.items():
        with pytest.raises(ToolError, match=reason):
            await agent.call(tool, file_path=path, content="", old_string="a", new_string="b")


async def test_system_folders_cannot_be_written(agent: Agent) -> None:
    with pytest.raises(ToolError, match=r"Read-only file system\. Write under /workspace"):
        await agent.call("write", file_path="/etc/hosts", content="")


@pytest.mark.parametrize(
    ("view_range", "expected"),
    [
        (None, "1\n2\r\n3\n"),
        ([1, 1], "1"),
        ([2, 3], "2\r\n3"),
        ([0, 2], "1\n2\r"),
        ([3, 0], "3\n"),
        ([3, -1], "3\n"),
        ([3, 99], "3\n"),
        ([9, 10], "[The file has only 3 lines.]"),
    ],
)
async def test_a_range_selects_lines(agent: Agent, view_range: object, expected: str) -> None:
    await agent.put("f", b"1\n2\r\n3\n")
    assert await agent.text("read", file_path="f", view_range=view_range) == expected


@pytest.mark.parametrize("view_range", [[1], [1, 2, 3], [5, 2], "1-2"])
async def test_a_bad_range_is_refused(agent: Agent, view_range: object) -> None:
    with pytest.raises(ToolError, match="view_range"):
        await agent.call("read", file_path="f", view_range=view_range)


@pytest.mark.parametrize("width", [3, 300])
async def test_following_the_notes_reads_a_long_file_exactly(agent: Agent, width: int) -> None:
    rng = random.Random(width)
    text = "\n".join("é" * rng.randint(0, width) for _ in range(12_000 if width < 9 else 1500))
    await agent.put("f", text.encode())
    pages, first = [], 1
    while True:
        page = await agent.text("read", file_path="f", view_range=[first, 0])
        assert len(page.encode()) < read.MAX_BYTES + 200
        assert page.count("\n") <= read.MAX_LINES
        if not (note := re.search(r"\n\[Lines .* view_range \[(\d+), 0\]\.\]$", page)):
            break
        pages.append(page[: note.start()])
        first = int(note[1])
    assert pages
    assert "\n".join([*pages, page]) == text


async def test_one_huge_line_is_cut_with_a_way_to_read_on(agent: Agent) -> None:
    line = "".join(f'{{"n":{n}}},' for n in range(170_000))
    await agent.put("a b.json", f"first\n{line}\nlast".encode())
    start, note = (await agent.text("read", file_path="a b.json", view_range=[2, 0])).split("\n")
    more = await agent.sh(note.split("`")[1])
    assert (len(start), len(more)) == (read.MAX_BYTES, 30_000)
    assert line.startswith(start + more)
    assert await agent.text("read", file_path="a b.json", view_range=[3, 0]) == "last"


@pytest.mark.parametrize(
    ("data", "expected"),
    [(b"just text", "just text"), (b"GIF89a is old", "GIF89a is old"), (b"caf\xe9", "caf\ufffd")],
)
async def test_text_is_text_whatever_its_name(agent: Agent, data: bytes, expected: str) -> None:
    await agent.put("a.png", data)
    assert await agent.text("read", file_path="a.png") == expected


def picture(kind: str, size: tuple[int, int], mode: str = "RGB") -> bytes:
    pillow.new(mode, size).save(out := io.BytesIO(), kind)
    return out.getvalue()


def opened(image: object) -> pillow.Image:
    assert isinstance(image, Image)
    result = pillow.open(io.BytesIO(base64.b64decode(image.data or "")))
    assert image.media_type == result.get_format_mimetype()
    return result


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
async def test_a_small_image_is_returned_as_it_is(agent: Agent, kind: str) -> None:
    await agent.put("wrongly-named.png", data := picture(kind, (30, 20)))
    result = await agent.call("read", file_path="wrongly-named.png")
    assert result.content == [Image(f"image/{kind.lower()}", base64.b64encode(data).decode())]


async def test_a_large_image_is_shrunk(agent: Agent) -> None:
    await agent.put("a.png", picture("PNG", (1000, 9000), "P"))
    assert opened((await agent.call("read", file_path="a.png")).content[0]).size == (222, 2000)


async def test_a_heavy_image_is_made_lighter() -> None:
    noise = pillow.frombytes("RGBA", (1100, 1100), random.Random(0).randbytes(4 * 1100**2))
    noise.save(out := io.BytesIO(), "PNG", compress_level=0)
    image = await images.prepare_image(out.getvalue())
    assert opened(image).size == (1100, 1100)
    assert len(image.data or "") <= 5_000_000


async def test_an_image_with_too_many_pixels_is_refused() -> None:
    with pytest.raises(images.BadImage, match="too many pixels"):
        await images.prepare_image(picture("PNG", (9000, 8000), "1"))


async def test_a_pdf_is_a_document(agent: Agent) -> None:
    await agent.put("a.pdf", data := picture("PDF", (10, 10)))
    assert (await agent.call("read", file_path="a.pdf")).content == [
        Document("application/pdf", base64.b64encode(data).decode(), title="a.pdf")
    ]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (picture("PNG", (500, 500))[:200], "not a whole"),
        (picture("PDF", (10, 10))[:-50], "incomplete"),
        (b"\x7fELF\0\0", "binary"),
    ],
    ids=["image", "pdf", "program"],
)
async def test_what_a_model_would_refuse_is_an_error(
    agent: Agent, data: bytes, reason: str
) -> None:
    await agent.put("f", data)
    with pytest.raises(ToolError, match=reason):
        await agent.call("read", file_path="f")
