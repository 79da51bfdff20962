"""Exporting, importing and erasing trees."""

import os
import struct

import msgspec
import pytest

from hostler.core.errors import Invalid, TooLarge
from hostler.sandbox.checkpoints import moving
from hostler.store.packs import pieces
from hostler.store.packs.pieces import LARGEST
from tests.storage.support import MB, describe, open_shelf

FILE, FOLDER = 0o100644, 0o40700


@pytest.fixture(scope="module")
async def shelf(tmp_path_factory):
    async with open_shelf(tmp_path_factory.mktemp("shelf")) as shelf:
        yield shelf


async def each(items):
    for item in items:
        yield item


async def test_a_tree_moves_to_another_store_only_whole(shelf, tmp_path):
    workspace = await shelf.new("source")
    (workspace / "folder").mkdir()
    (workspace / "folder/large").write_bytes(os.urandom(MB) + bytes(MB))
    (workspace / "link").symlink_to("folder")
    made = await shelf.capture("source")
    stored = [piece async for piece in moving.export_pieces(shelf.blobs, [made.root])]

    async with open_shelf(tmp_path) as other:
        with pytest.raises(Invalid, match="missing"):
            await moving.import_pieces(other.blobs, each(stored[:-1]), [made.root], 2 * MB)
        found = await moving.import_pieces(other.blobs, each(stored), [made.root], 2 * MB)
        assert (found[made.root].files, found[made.root].size) == (2, 2 * MB)
        other.collect(grace=True)
        assert describe(await other.new("copy", made.root)) == describe(workspace)


class Forgery:
    def __init__(self):
        self.stored = []

    def piece(self, data, is_list=False):
        self.stored.append(pieces.encode(data, is_list))
        return pieces.digest_of(data, is_list)

    def folder(self, *items):
        return self.piece(msgspec.msgpack.encode(items))

    def file(self, digest, size, mode=FILE):
        return self.folder((b"file", mode, 0, size, digest))

    def doubled_folders(self):
        digest = self.folder()
        for _ in range(60):
            digest = self.folder((b"a", FOLDER, 0, 0, digest), (b"b", FOLDER, 0, 0, digest))
        return digest

    def doubled_parts(self):
        digest, size = self.piece(b"x" * LARGEST), LARGEST
        for _ in range(40):
            digest, size = self.piece(struct.pack(">32sQ", digest, size) * 2, True), size * 2
        return self.file(digest, size)


@pytest.mark.parametrize(
    ("forge", "error", "words"),
    [
        (Forgery.doubled_folders, TooLarge, "files and folders"),
        (Forgery.doubled_parts, TooLarge, "take over 10 MB"),
        (lambda f: f.file(f.piece(b"four"), 3), Invalid, "wrong size"),
        (lambda f: f.file(f.piece(b""), 0, mode=0o20666), Invalid, "not a file"),
        (lambda f: f.piece(b"not a manifest"), Invalid, "cannot be read"),
        (lambda f: f.piece(bytes(50 * MB)), Invalid, "too large"),
    ],
)
async def test_a_forged_tree_is_refused(shelf, forge, error, words):
    forgery = Forgery()
    root = forgery.folder((b"workspace", FOLDER, 0, 0, forge(forgery))).hex()

    with pytest.raises(error, match=words):
        await moving.import_pieces(shelf.blobs, each(forgery.stored), [root], 10 * MB)


async def test_erasing_reaches_contents_names_and_links(shelf):
    workspace = await shelf.new("secretive")
    (workspace / "clean").write_text("clean")
    clean = (await shelf.capture("secretive")).root
    padding = b"-" * (LARGEST - 3)  # so that the secret is in two pieces
    (workspace / "a-hunter2").write_bytes(padding + b"hunter2" + padding)
    (workspace / "link").symlink_to("a-hunter2")
    root, loose = (await shelf.capture("secretive", clean)).root, await shelf.put(b"hunter2!")
    erased = await moving.erase(shelf.blobs, [clean, root], [loose], {b"hunter2": b"*******"})
    copy = await shelf.new("erased", erased.roots[root])

    assert (list(erased.roots), len(erased.blobs)) == ([root], 2)
    assert sorted(os.listdir(copy)) == ["a-*******", "clean", "link"]
    assert (copy / "link").read_bytes() == padding + b"*******" + padding
    assert await shelf.read(erased.blobs[loose]) == b"*******!"
