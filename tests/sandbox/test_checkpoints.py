"""Capturing and restoring a session's folders."""

import itertools
import os
import random
import socket
import stat
import threading

import msgspec
import pytest

from hostler.sandbox.base import SandboxUnavailable
from hostler.sandbox.checkpoints import stats, trees
from hostler.sandbox.local import folders
from tests.storage.support import MB, describe, open_shelf

NAMES = ["a", "B", ".git", "ü", "with space", "new\nline", os.fsdecode(b"\xff\xfe"), "x" * 255]
_numbers = itertools.count()


@pytest.fixture(scope="module")
async def shelf(tmp_path_factory):
    async with open_shelf(folder := tmp_path_factory.mktemp("shelf")) as shelf:
        yield shelf
    folders.remove_tree(folder)


@pytest.fixture
def session():
    return f"s{next(_numbers)}"


def edit(chance, top):
    """One random change, somewhere that an ordinary user may make it."""
    path = top / chance.choice(NAMES)
    while not path.is_symlink() and path.is_dir() and chance.random() < 0.8:
        path.chmod(0o755)
        path /= chance.choice(NAMES)
    kind, exists = chance.randrange(9), os.path.lexists(path)
    if exists and kind == 0 and not path.is_symlink():
        path.chmod(chance.choice([0, 0o100, 0o200, 0o444, 0o555, 0o1777, 0o4755]))
    elif exists and kind == 1:
        os.utime(path, ns=(0, chance.randrange(-(10**18), 4 * 10**18)), follow_symlinks=False)
    elif exists and kind in (2, 3) and stat.S_ISREG((before := path.lstat()).st_mode):
        path.chmod(0o644)
        path.write_bytes(chance.randbytes(before.st_size))
        os.utime(path, ns=(0, before.st_mtime_ns))
    elif exists and kind == 4 and os.access(path, os.W_OK):
        path.rename(top / f"moved{chance.random()}")
    elif exists:
        if kind == 5:
            folders.remove_tree(path)
    elif kind < 3:
        path.mkdir()
    elif kind == 3:
        path.symlink_to(chance.choice(["/etc", "..", "nowhere", *NAMES]))
    else:
        path.write_bytes(chance.randbytes(chance.choice([0, 1, 100, 5000, 5000, 400_000])))


@pytest.mark.parametrize("seed", range(3))
async def test_random_trees_come_back_after_a_loss_and_after_a_rewind(shelf, session, seed):
    chance, history, root = random.Random(seed), [], None
    await shelf.new(session)
    tops = [shelf.folder(session) / name for name in ("workspace", "home", "outputs")]
    for _ in range(12):
        for _ in range(chance.choice([1, 2, 10, 60])):
            edit(chance, chance.choice([*tops, tops[0]]))
        root = (await shelf.capture(session, root)).root
        history.append((root, [describe(top) for top in tops]))
        shelf.collect([root for root, _ in history if root])
        if (fate := chance.choice(["go on", "lose", "rewind"])) != "go on":
            root, expected = chance.choice(history)
            shelf.destroy(session) if fate == "lose" else edit(chance, tops[0])
            await shelf.new(session, root)
            assert [describe(top) for top in tops] == expected
            assert (await shelf.capture(session, root)).root == root
    for root, expected in history:
        await shelf.new(session, root)
        assert [describe(top) for top in tops] == expected


async def test_empty_folders_have_no_root_until_there_was_one(shelf, session):
    workspace = await shelf.new(session)
    assert (await shelf.capture(session)).root is None
    (workspace / "a").write_text("a")
    full = await shelf.capture(session)
    (workspace / "a").unlink()
    emptied = await shelf.capture(session, full.root)

    assert emptied.root not in (None, full.root)
    assert [entry async for entry in trees.walk(shelf.blobs, emptied.root)] == []


async def test_an_edit_within_one_tick_of_the_clock_is_seen(shelf, session, monkeypatch):
    workspace = await shelf.new(session)
    (workspace / "a").write_text("one")
    changed_at = (workspace / "a").stat().st_ctime_ns
    monkeypatch.setattr(stats, "clock", lambda: changed_at)
    await shelf.capture(session)

    # Kernels with fine stamps never repeat one, so look at what would have been trusted.
    (known,) = stats.load(str(shelf.folder(session))).folders.values()
    assert [row[3] for row in stats.contents(known)] == [0]
    assert stats.glance(str(shelf.folder(session))).mark is None


async def test_an_unchanged_session_writes_nothing(shelf, session):
    workspace = await shelf.new(session)
    (workspace / "a").write_text("unchanged")
    root = (await shelf.capture(session)).root
    await shelf.new(session, root)

    def written():
        paths = [*shelf.data_dir.glob("blobs/**/*"), shelf.folder(session) / "stats"]
        return {path: path.stat().st_mtime_ns for path in paths}

    before = written()
    for _ in range(3):
        assert await shelf.capture(session, root) == trees.Snapshot(root, 1, 9, 0)
    assert written() == before


@pytest.mark.parametrize("kind", ["random", "text"])
async def test_an_insertion_in_a_large_file_stores_little(shelf, session, kind):
    chance = random.Random(1)
    lines = (b"%d,%f\n" % (number, chance.random()) for number in range(500_000))
    data = chance.randbytes(8 * MB) if kind == "random" else b"".join(lines)
    (path := await shelf.new(session) / "large").write_bytes(data)
    first = await shelf.capture(session)
    path.write_bytes(data[:MB] + b"inserted" + data[MB:])
    second = await shelf.capture(session, first.root)

    assert 0 < second.added < first.added / 10
    entry = await trees.find(shelf.blobs, second.root, "workspace/large")
    assert entry.digest == await shelf.put(path.read_bytes())


async def test_a_sparse_file_stays_sparse(shelf, session):
    with open(await shelf.new(session) / "disk", "wb") as file:
        for offset in (2**20, 2**39):
            os.pwrite(file.fileno(), b"data", offset)
        file.truncate(2**40)
    made = await shelf.capture(session)
    shelf.destroy(session)
    with open(await shelf.new(session, made.root) / "disk", "rb") as file:
        info, found = os.fstat(file.fileno()), os.pread(file.fileno(), 6, 2**39 - 1)

    assert (made.size, info.st_size, found) == (2**40, 2**40, b"\0data\0")
    assert made.added < 5000 and info.st_blocks * 512 < 50_000


async def test_very_deep_and_very_wide_folders(shelf, session):
    workspace = await shelf.new(session)
    for number in range(3500):
        (workspace / f"{number:050}").touch()
    fd = os.open(workspace, os.O_RDONLY)
    for _ in range(1200):
        os.mkdir("deeper", dir_fd=fd)
        parent, fd = fd, os.open("deeper", os.O_RDONLY, dir_fd=fd)
        os.close(parent)
    os.symlink("bottom", "link", dir_fd=fd)
    os.close(fd)
    made = await shelf.capture(session)
    await shelf.new(session, None)
    assert os.listdir(workspace) == []
    await shelf.new(session, made.root)
    (shelf.folder(session) / "stats").unlink()

    assert await shelf.capture(session) == trees.Snapshot(made.root, 3501, 0, 0)
    bottom = await trees.find(shelf.blobs, made.root, f"workspace/{'deeper/' * 1200}link")
    assert bottom.target == "bottom"


async def test_hard_links_become_copies_and_special_files_are_left_out(shelf, session, monkeypatch):
    monkeypatch.chdir(workspace := await shelf.new(session))
    (workspace / "a").write_text("same")
    os.link("a", "b")
    os.mkfifo("fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    (workspace / "../home/.cache/pip").mkdir(parents=True)
    monkeypatch.undo()
    root = (await shelf.capture(session)).root
    copy = await shelf.new(f"{session}-copy", root)

    assert {p.name: (p.read_text(), p.stat().st_nlink) for p in copy.iterdir()} == {
        "a": ("same", 1),
        "b": ("same", 1),
    }
    assert os.listdir(copy / "../home/.cache") == []


async def test_a_rewind_touches_only_what_differs_and_follows_no_link(shelf, session, tmp_path):
    workspace = await shelf.new(session)
    (workspace / "folder").mkdir()
    for name in ("same", "file", "folder/inside"):
        (workspace / name).write_text(name)
    root, expected = (await shelf.capture(session)).root, describe(workspace)
    (tmp_path / "inside").write_text("the host's")
    folders.remove_tree(workspace / "folder")
    (workspace / "folder").symlink_to(tmp_path)
    (workspace / "file").unlink()
    (workspace / "file").symlink_to(tmp_path / "inside")
    outside, same = describe(tmp_path), (workspace / "same").stat()
    await shelf.files.restore(session, shelf.blobs, root, "second")

    assert (describe(workspace), describe(tmp_path)) == (expected, outside)
    assert (workspace / "same").stat().st_ctime_ns == same.st_ctime_ns
    assert (workspace / "folder/inside").stat().st_uid == workspace.stat().st_uid != 0
    assert shelf.files.generation(session) == "second"


async def test_things_swapped_during_a_capture_reveal_nothing(shelf, session, tmp_path):
    (tmp_path / "private").write_text("the host's")
    workspace, done = await shelf.new(session), threading.Event()
    (workspace / "0").mkdir()
    (workspace / "1").symlink_to(tmp_path)
    (workspace / "2").write_text("mine")
    (workspace / "3").symlink_to(tmp_path / "private")
    os.mkfifo(workspace / "4")

    def rotate():
        while not done.is_set():
            for number in (4, 3, 2, 1, 0):
                os.rename(workspace / str(number), workspace / str(number + 1))
            os.rename(workspace / "5", workspace / "0")

    (thread := threading.Thread(target=rotate)).start()
    try:
        roots = {(await shelf.capture(session)).root for _ in range(60)}
    finally:
        done.set()
        thread.join()
    entries = [entry for root in roots async for entry in trees.walk(shelf.blobs, root)]
    assert {await shelf.read(e.digest) for e in entries if e.kind == "file"} == {b"mine"}


@pytest.mark.parametrize("name", [b"..", b"../../out", b"/tmp", b"", b"a\0b", b"link"])
async def test_a_manifest_cannot_lead_out_of_its_folder(shelf, session, tmp_path, name):
    async def put(*items):
        return bytes.fromhex(await shelf.put(msgspec.msgpack.encode(items)))

    inner = await put((b"planted", 0o100644, 0, 1, bytes.fromhex(await shelf.put(b"x"))))
    link = (b"link", 0o120777, 0, 0, bytes(tmp_path))
    top = await put(*sorted([link, (name, 0o40755, 0, 0, inner)]))
    root = await put((b"workspace", 0o40700, 0, 0, top))

    with pytest.raises(SandboxUnavailable, match="checkpoint is not valid"):
        await shelf.new(session, root.hex())
    assert (os.listdir(tmp_path), shelf.files.generation(session)) == ([], None)


async def test_the_cache_is_not_believed_once_its_tree_is_collected(shelf, session):
    workspace = await shelf.new(session)
    (workspace / "old").write_text("only in a checkpoint that nobody kept")
    await shelf.new(session, (await shelf.capture(session)).root)
    shelf.collect()
    (workspace / "new").write_text("new")
    copy = await shelf.new(f"{session}-copy", (await shelf.capture(session)).root)

    assert describe(copy) == describe(workspace)


async def test_differences(shelf, session):
    workspace = await shelf.new(session)
    for name in ("edited", "gone", "mode", "touched", "turned"):
        (workspace / name).write_text(name)
    old = (await shelf.capture(session)).root
    (workspace / "edited").write_text("anew")
    (workspace / "mode").chmod(0o700)
    os.utime(workspace / "touched", (1, 1))
    for name in ("gone", "turned"):
        (workspace / name).unlink()
    (workspace / "turned").mkdir()
    (workspace / "turned/link").symlink_to("x")
    new = (await shelf.capture(session, old)).root

    pairs = [pair async for pair in trees.differences(shelf.blobs, old, new, "workspace")]
    assert [tuple(e and e.path.removeprefix("workspace/") for e in pair) for pair in pairs] == [
        ("edited", "edited"),
        ("gone", None),
        ("mode", "mode"),
        ("turned", None),
        (None, "turned/link"),
    ]
