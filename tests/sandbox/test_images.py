"""Naming and unpacking images."""

import bz2
import gzip
import json
import lzma
import os
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostler.sandbox.images.formats import BadImage, parse_reference
from hostler.sandbox.images.unpack import unpack
from tests.support.packages import entry, oci_archive, symlink, tar, zstd

DIGEST = f"sha256:{'a' * 64}"


def unpacked(folder, archive, most=2**24):
    (folder / "image").mkdir()
    (folder / "image/archive").write_bytes(archive)
    variables = unpack(folder / "image", root := folder / "root", None, most)
    files = {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}
    return files, variables


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("debian", ("https://r.test", "library/debian", "latest")),
        ("team/app:1.2", ("https://r.test", "team/app", "1.2")),
        ("other.test:5000/a/b", ("https://other.test:5000", "a/b", "latest")),
        (f"http://localhost/a:1@{DIGEST}", ("http://localhost", "a", DIGEST)),
    ],
)
def test_references(text, expected):
    assert parse_reference(text, "r.test") == expected


@pytest.mark.parametrize("text", ["", "r.test/../a", "r.test/A", "u:p@r.test/a", "ftp://r.test/a"])
def test_bad_references(text):
    with pytest.raises(BadImage, match="not an image's name"):
        parse_reference(text, "r.test")


@pytest.mark.parametrize(
    "squeeze", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress]
)
def test_a_root_filesystem(tmp_path, squeeze):
    files = {"./usr/a": "a", "usr/b": entry(tarfile.LNKTYPE, "usr/a"), "d": entry(tarfile.CHRTYPE)}
    files["usr/s"] = entry(tarfile.REGTYPE, mode=0o6755)
    found, _ = unpacked(tmp_path, squeeze(tar(files)))
    assert found == {"usr/a": "a", "usr/b": "a", "usr/s": ""}
    assert (tmp_path / "root/usr/s").stat().st_mode & 0o7777 == 0o755
    assert os.listdir(tmp_path / "root") == ["usr"]


def test_later_layers_replace_and_white_out_earlier_ones(tmp_path):
    lower = tar({"a/gone": "", "a/kept": "", "b/old": "", "b/in/old": "", "c/d": "", "e": ""})
    upper = {"a/.wh.gone": "", "b/in/new": "", "b/.wh..wh..opq": "", "c": "file", "e/f": ""}
    archive = oci_archive(
        lower, tar({"e": entry(tarfile.DIRTYPE)} | upper), env=["A=b=c", "HOME=/"]
    )
    files = {"a/kept": "", "b/in/new": "", "c": "file", "e/f": ""}
    assert unpacked(tmp_path, archive) == (files, {"A": "b=c"})


def test_what_docker_saves(tmp_path):
    listing = json.dumps([{"Config": "c.json", "Layers": ["1/layer.tar", "2/layer.tar"]}])
    files = {"manifest.json": listing, "c.json": '{"config": {"Env": ["A=1"]}}'}
    files |= {"1/layer.tar": tar({"a": "a"}), "2/layer.tar": symlink("../1/layer.tar")}
    assert unpacked(tmp_path, tar(files)) == ({"a": "a"}, {"A": "1"})


@pytest.mark.parametrize(
    ("archive", "complaint"),
    [
        (gzip.compress(tar({"usr/big": bytes(2**21)})), "over the limit"),
        (tar({f"usr/{n}": "" for n in range(300)}), "over the limit"),
        (tar({"usr": symlink("usr"), "usr/a": ""}), "loop"),
        (tar({"usr/.wh...": ""}), "does not name a file"),
        (tar({"notes.txt": ""}), "neither an image"),
        (tar({"manifest.json": '[{"Config": "/etc/passwd", "Layers": []}]'}), "lacks"),
        (oci_archive(env=["A=1"]).replace(b"A=1", b"A=2"), "does not match"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_archives(tmp_path, archive, complaint):
    with pytest.raises(BadImage, match=complaint):
        unpacked(tmp_path, archive, most=2**20)


PARTS = st.sampled_from(["a", "b", "..", "outside", "secret", ".wh.secret", ".wh..wh..opq", "TOP"])
PATHS = st.lists(PARTS, min_size=1, max_size=3).map("/".join)
KINDS = st.sampled_from([tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE])


@given(st.lists(st.tuples(PATHS, KINDS, PATHS), max_size=6))
def test_no_archive_touches_anything_outside(members):
    with tempfile.TemporaryDirectory() as name:
        (outside := Path(name, "outside")).mkdir()
        (secret := outside / "secret").write_text("kept")
        before = [os.lstat(path) for path in (outside, secret)]
        planted = [("a", tarfile.SYMTYPE, "TOP/outside"), ("b", tarfile.SYMTYPE, "../outside")]
        layer = tar(
            (path.replace("TOP", name), entry(kind, link.replace("TOP", name)))
            for path, kind, link in (*planted, *members)
        )
        (folder := Path(name, "image")).mkdir()
        (folder / "archive").write_bytes(oci_archive(layer))
        with suppress(BadImage, OSError):
            unpack(folder, Path(name, "root"), None, 2**24)

        assert [os.lstat(path) for path in (outside, secret)] == before
        assert (sorted(os.listdir(name)), os.listdir(outside)) == (
            ["image", "outside", "root"],
            ["secret"],
        )
