"""The blob store: reading, writing, collecting and uploading."""

import asyncio
import os
import random
import shutil

import pytest

from hostler.core.errors import Misconfigured, NotFound, TooLarge, Unavailable
from hostler.store import reserve
from hostler.store.packs.pieces import LARGEST, Cutter
from hostler.store.packs.sweep import end_holds
from tests.storage.bucket import Bucket
from tests.storage.support import MB, open_shelf, stream
from tests.support.chat import eventually


@pytest.fixture
async def shelf(tmp_path):
    async with open_shelf(tmp_path) as shelf:
        yield shelf


@pytest.mark.parametrize("seed", range(12))
async def test_a_blob_has_one_digest_however_it_arrives(shelf, seed):
    chance, sparse, data = random.Random(seed), Cutter(), b""
    for _ in range(chance.randrange(6)):
        size = chance.choice([0, 1, LARGEST - 1, LARGEST, LARGEST + 1, chance.randrange(2 * MB)])
        if chance.random() < 0.5:
            sparse.skip(size)
            data += bytes(size)
        else:
            part = chance.choice([chance.randbytes(size), b"\n" * size, b"ab" * size])
            sparse.write(part)
            data += part
    blob = await shelf.blobs.put(stream(data, chance.choice([4097, 10 * MB])))

    assert blob == (sparse.finish().hex(), len(data))
    assert await shelf.read(blob.digest) == data


async def test_a_blob_with_lists_of_lists(shelf):
    data = b"".join(b"%8d" % number * (LARGEST // 8) for number in range(330))
    digest = await shelf.put(data)
    shelf.collect(blobs=[digest])

    assert await shelf.read(digest) == data


async def test_blobs_are_compressed_and_shared_within_a_tenant_only(shelf):
    digest, stored = await shelf.put(b"text " * 10_000), shelf.stored()
    assert (await shelf.put(b"text " * 10_000), shelf.stored()) == (digest, stored)
    assert stored < 200
    for blobs, wanted in ((shelf.store.of("other"), digest), (shelf.blobs, "../index.db")):
        with pytest.raises(NotFound):
            await anext(blobs.read(wanted))


async def test_damage_is_noticed(shelf):
    digest = await shelf.put(b"precious")
    (pack,) = shelf.packs()
    pack.write_bytes(pack.read_bytes().replace(b"precious", b"precio_s"))

    with pytest.raises(Unavailable, match="damaged"):
        await shelf.read(digest)


async def test_many_small_files_share_a_pack(shelf):
    workspace = await shelf.new("session")
    for number in range(1200):
        (workspace / str(number)).write_text(str(number))
    await shelf.capture("session")

    assert len(shelf.packs()) == 1


async def test_collecting_removes_the_bytes_of_unnamed_blobs_after_their_grace(shelf):
    workspace = await shelf.new("session")
    (workspace / "a").write_text("stays")
    (workspace / "b").write_text("vanishes")
    old = (await shelf.capture("session")).root
    (workspace / "b").unlink()
    new, loose = (await shelf.capture("session", old)).root, await shelf.put(b"loose")

    def on_disk():
        data = b"".join(pack.read_bytes() for pack in shelf.packs())
        return [word for word in (b"stays", b"vanishes", b"loose") if word in data]

    assert shelf.collect([new], grace=True) is False
    assert on_disk() == [b"stays", b"vanishes", b"loose"]
    assert shelf.collect([new], [loose]) is True
    assert on_disk() == [b"stays", b"loose"]
    assert (await shelf.new("copy", new) / "a").read_text() == "stays"


async def test_a_collection_spares_garbage_that_a_writer_has_met_again(shelf):
    data = random.Random(0).randbytes(6 * MB)
    await shelf.put(data)

    async def interrupted():
        yield data[: 5 * MB]
        shelf.collect()
        assert 2 * MB < shelf.stored() < 5 * MB
        yield data[5 * MB :]

    assert await shelf.read((await shelf.blobs.put(interrupted())).digest) == data


async def test_captures_and_reads_go_on_during_collections(shelf):
    contents, kept = [os.urandom(300_000) for _ in range(3)], {}

    async def work(session):
        chance, workspace = random.Random(session), await shelf.new(session)
        for _ in range(12):
            (workspace / "file").write_bytes(data := chance.choice(contents))
            kept[session] = root = (await shelf.capture(session, kept.get(session))).root
            shelf.blobs.release(root)
            assert (await shelf.new(f"{session}-copy", root) / "file").read_bytes() == data

    working = asyncio.gather(work("one"), work("two"))
    while not working.done():
        released, shelf.blobs.released = shelf.blobs.released, []
        await asyncio.to_thread(end_holds, shelf.blobs.index, released, [], 0)
        await asyncio.to_thread(shelf.collect, list(kept.values()), grace=True)
    await working
    shelf.collect()
    assert shelf.packs() == []


async def test_a_failed_upload_leaves_nothing_behind(shelf):
    async def broken():
        yield os.urandom(3 * MB)
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await shelf.blobs.put(broken())
    assert (shelf.packs(), os.listdir(shelf.blobs.index.path("writing"))) == ([], [])


async def test_the_quota_counts_only_what_is_new(tmp_path):
    async with open_shelf(tmp_path, storage_quota_mb=1) as shelf:
        await shelf.put(data := os.urandom(700_000))
        await shelf.put(data)
        with pytest.raises(TooLarge, match="storage_quota_mb"):
            await shelf.put(other := os.urandom(700_000))
        shelf.collect()
        await shelf.put(other)


async def test_blobs_leave_room_for_the_database(shelf, monkeypatch):
    disk = list(os.statvfs("/"))
    disk[1:5] = 1, 2**40, 0, 3 * reserve.LARGEST
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result(disk))

    with pytest.raises(Unavailable, match="kept for its database"):
        await shelf.put(b"one more")


async def test_a_lost_index_is_rebuilt(tmp_path):
    async with open_shelf(tmp_path) as shelf:
        digest = await shelf.put(b"in a pack")
    (tmp_path / "blobs/tenant/index.db").unlink()
    async with open_shelf(tmp_path) as shelf:
        assert await shelf.read(digest) == b"in a pack"


async def uploaded(shelf):
    async def check():
        return shelf.blobs.index.size()[1] == 0

    await eventually(check)


async def test_a_bucket_is_filled_after_a_restart_and_replaces_a_lost_disk(tmp_path, monkeypatch):
    bucket, data, url = Bucket(), os.urandom(MB), "s3://bucket/prefix"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (await bucket.start()).items():
        monkeypatch.setenv(name, value)
    bucket.refusing = True
    async with open_shelf(tmp_path, blob_url=url) as shelf:
        digest = await shelf.put(data)
        await shelf.put(b"garbage")
        assert (await shelf.read(digest), bucket.objects) == (data, {})
    bucket.refusing = False
    async with open_shelf(tmp_path, blob_url=url) as shelf:
        await uploaded(shelf)
        assert sorted(bucket.objects) == [f"prefix/tenant/{pack.name}" for pack in shelf.packs()]
    shutil.rmtree(tmp_path / "blobs")
    async with open_shelf(tmp_path, blob_url=url) as shelf:
        assert await shelf.read(digest) == data
        shelf.collect(blobs=[digest])
        shelf.blobs.uploads.start()

        async def garbage_is_gone():
            return len(bucket.objects) == 1

        await eventually(garbage_is_gone)
    await bucket.stop()


async def test_a_damaged_pack_is_fetched_again_from_a_folder(tmp_path):
    async with open_shelf(tmp_path / "data", blob_url=f"file://{tmp_path}/copies") as shelf:
        digest = await shelf.put(b"precious")
        await uploaded(shelf)
        shelf.packs()[0].write_bytes(b"")
        assert await shelf.read(digest) == b"precious"


async def test_an_unknown_kind_of_blob_url_is_refused(tmp_path):
    with pytest.raises(Misconfigured, match="s3://BUCKET"):
        async with open_shelf(tmp_path, blob_url="bucket"):
            pass
