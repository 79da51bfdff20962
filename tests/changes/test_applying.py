"""Applying against a folder, or a server, that is not as it should be."""

import hashlib
import os

import pytest

from hostler.cli.workspace.applying import apply
from hostler.core.errors import Conflict, Invalid
from tests.changes.support import Link, read, tar_of, typed, write


def side(path, content):
    if isinstance(content, Link):
        return {"path": path, "type": "symlink", "target": content}
    digest = hashlib.sha256(content).hexdigest()
    return {"path": path, "type": "file", "mode": "644", "sha256": digest}


def bring(folder, old, new, sent=None):
    changes = [{"old": side(*file), "new": None} for file in old.items()]
    changes += [{"old": None, "new": side(*file)} for file in new.items()]
    return apply(folder, changes, lambda: iter([tar_of(new if sent is None else sent)]))


@pytest.mark.parametrize("path", ["../out", "a/../../out", ".git/config", "a/.GIT/x", "a//b", ""])
def test_paths_that_leave_the_folder_or_enter_its_history_are_refused(tmp_path, path):
    for each in (path, str(tmp_path / "absolute")):
        with pytest.raises(Invalid, match="not a path to write to"):
            bring(write(tmp_path / "in", {}), {}, {"fine": b"1", each: b"2"})
    assert read(tmp_path) == {}


def test_nothing_is_written_through_a_symlink(tmp_path):
    files = {"out/f": b"mine", "in/dir": Link("../out"), "in/f": Link("../out/f")}
    write(tmp_path, files)
    with pytest.raises(Conflict, match=r"dir/f \(dir is in the way\)\n  f \(changed here\)"):
        bring(tmp_path / "in", {"dir/f": b"mine", "f": b"mine"}, {"dir/f": b"2", "f": b"2"})
    with pytest.raises(Invalid, match="Nothing was applied"):
        bring(tmp_path / "in", {}, {"new": Link("../out"), "new/f": b"2"})
    assert bring(tmp_path / "in", {"dir/f": b"mine"}, {}) == 0
    assert read(tmp_path) == typed(files)


def test_a_folder_is_not_replaced_while_it_holds_local_files(tmp_path):
    write(tmp_path, files := {"d/theirs": b"1", "d/mine": b"2"})
    with pytest.raises(Conflict, match="d is in the way"):
        bring(tmp_path, {"d/theirs": b"1"}, {"d": b"3"})
    assert read(tmp_path) == typed(files)


def test_a_failure_half_way_is_undone(tmp_path):
    write(tmp_path, old := {"a": b"1", "d/gone": b"2", "e": b"3"})
    new = {"a": b"4", "d": b"5", "e/f": b"6", "x/y": b"7", "z/" + "n" * 300: b"8"}
    with pytest.raises(Invalid, match=r"Nothing was applied.*too long"):
        bring(tmp_path, old, new)
    assert (read(tmp_path), sorted(os.listdir(tmp_path))) == (typed(old), ["a", "d", "e"])


def test_content_that_is_not_what_was_listed_is_refused(tmp_path):
    for sent in ({"a": b"1"}, {"a": b"1", "b": b"other"}):
        with pytest.raises(Invalid, match="'b' did not arrive whole"):
            bring(tmp_path, {}, {"a": b"1", "b": b"2"}, sent)
    assert os.listdir(tmp_path) == []


def test_a_local_mode_stays_and_a_second_time_does_nothing(tmp_path):
    (write(tmp_path, {"a": b"1"}) / "a").chmod(0o600)
    assert [bring(tmp_path, {"a": b"1"}, {"a": b"2"}) for _ in range(2)] == [1, 0]
    assert ((tmp_path / "a").stat().st_mode & 0o777, (tmp_path / "a").read_bytes()) == (0o600, b"2")
