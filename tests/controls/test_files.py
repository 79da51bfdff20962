"""Browsing, downloading and uploading, from a sandbox and from a checkpoint."""

import io
import random
import tarfile

import pytest

TREE = r"""
mkdir -p app/empty app/src && cd app
printf hello >src/a.txt && chmod 750 src/a.txt
touch -- -dash '~' 'a b' a $'new\nline' $'\xff' é 'back\slash'
ln -s src/a.txt link && ln -s /workspace/app/src folder && ln -s loop loop
head -c 700000 /dev/urandom >big
"""
NAMES = ["-dash", "a", "a b", "back\\slash", "big", "empty", "folder", "link", "loop"]
NAMES += ["new\nline", "src", "~", "é", "\ufffd"]


@pytest.mark.parametrize("source", ["sandbox", "checkpoint"])
async def test_a_viewer_reads_the_same_files_from_either_source(box, source, tmp_path):
    (secret := tmp_path / "secret").write_text("of the host")
    await box.run(f"{TREE}ln -s {secret} ../out; ln -s {tmp_path} ../outside")
    big = (await box.get("/files/content", path="app/big")).content
    if source == "checkpoint":
        await box.post("/archive")
        await box.until_stopped()
    key = (await box.new_key("viewer"))["key"]

    rows, more = [], {}
    while not rows or more["page"]:
        page = (await box.get("/files", key, path="app", limit=3, **more)).json()
        rows, more = rows + page["data"], {"page": page["next_page"]}
    assert ([row["name"] for row in rows], page["source"]) == (NAMES, source)
    assert [rows[7][field] for field in ("type", "target")] == ["symlink", "src/a.txt"]
    one = (await box.get("/files", key, path="app/folder/../link")).json()
    assert (one["type"], one["size"], one["mode"]) == ("file", 5, "0750")
    assert (await box.get("/files/content", key, path="/workspace/app/link")).text == "hello"
    assert (await box.get("/files/content", key, path="app/a")).content == b""

    packed = await box.get("/files/archive", key, path="app/")
    assert packed.headers["content-disposition"].endswith("app.tar.gz")
    with tarfile.open(fileobj=io.BytesIO(packed.content)) as tar:
        assert len(tar.getnames()) == len(NAMES) + 2
        assert (tar.extractfile("app/big").read(), len(big)) == (big, 700_000)
        assert tar.getmember("app/folder").linkname == "/workspace/app/src"
        assert (tar.getmember("app/src/a.txt").mode, tar.getmember("app/empty").isdir()) == (
            0o750,
            True,
        )

    for route, path, status in [
        ("", "missing", 404),
        ("/content", "missing", 404),
        ("/archive", "missing", 404),
        ("/content", "app", 400),
        ("/archive", "app/big", 400),
        ("/content", "app/loop", 400),
    ]:
        assert (await box.get(f"/files{route}", key, path=path)).status_code == status, (
            route,
            path,
        )
    for route, path in [("/content", "out"), ("", "outside"), ("/archive", "outside")]:
        assert (await box.get(f"/files{route}", key, path=path)).status_code in (400, 404)
    assert (await box.get("/processes")).json()["running"] == (source == "sandbox")


async def test_an_upload_is_saved_and_follows_links_only_inside(box, tmp_path):
    (victim := tmp_path / "victim").write_text("of the host")
    await box.run(f"ln -s {victim} link")
    content = random.Random(1).randbytes(3_000_000)

    assert (await box.put("new/data", content)).json()["path"] == "/workspace/new/data"
    await box.put("link", b"overwritten")
    assert (await box.put("empty", b"")).status_code == 200
    assert "Is a directory" in (await box.put("new", b"x")).text
    assert "Read-only" in (await box.put("/usr/x", content)).text
    await box.post("/archive")
    await box.until_stopped()

    assert (await box.get("/files/content", path="new/data")).content == content
    assert victim.read_text() == "of the host"
    assert "archived" in (await box.put("late", b"x")).text


async def test_a_viewer_can_run_nothing(box):
    key = (await box.new_key("viewer"))["key"]
    routes = [
        "files/content?path=x",
        "processes/2/kill",
        "jobs/j/stop",
        "terminal/tickets",
        "previews",
    ]
    assert {(await box.post(f"/{route}", key)).status_code for route in routes} == {403}
    assert (await box.get("/files", key)).json()["data"] == []
    assert (await box.get("/processes", key)).json() == {"running": False, "data": [], "jobs": []}
