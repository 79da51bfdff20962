"""A folder and a store, kept in step."""

import contextlib
import os
import random
import shutil

import msgspec
import pytest

from hostler.cli.notes.state import State
from hostler.core.errors import Invalid, NotFound


def interpose(pair, monkeypatch, route, action):
    """Do something once, just before the sync's next request to that route."""
    send, waiting = pair.client._send, [action]

    def sending(method, path, *rest):
        if route in path and waiting:
            waiting.pop()()
        return send(method, path, *rest)

    monkeypatch.setattr(pair.client, "_send", sending)


def test_changes_go_both_ways_byte_for_byte(pair):
    pair.write(a="\ufeffone\r\ntwo\r", b="b", c="c", **{"Cafe\u0301/e\u0301": ""})
    pair.put(d="d\r\n", e="e", **{"x/f": "f", "Café/new": "n"})
    pair.sync()
    assert pair.here == pair.there
    assert (len(pair.here), pair.there["a"]) == (8, "\ufeffone\r\ntwo\r")
    assert not (pair.folder / "Café").exists()

    (pair.folder / "d.md").chmod(0o600)
    pair.write(a="A", b=None)
    pair.put(d="D", **{"x/f": None})
    steps = [
        ("deleted in store", "/b.md"),
        ("downloaded", "/d.md"),
        ("trashed", "/x/f.md"),
        ("uploaded", "/a.md"),
    ]
    before = pair.here, pair.there
    assert (pair.sync(dry=True), (pair.here, pair.there)) == (steps, before)
    assert (pair.sync(), pair.sync(), pair.here) == (steps, [], pair.there)
    assert (pair.folder / ".trash/x/f.md").read_text() == "f"
    assert (pair.folder / "d.md").stat().st_mode & 0o777 == 0o600


def test_a_rename_keeps_the_memory_and_the_other_sides_edit(pair):
    pair.write(a="a", b="b", c="c", d="d")
    pair.sync()
    ids = [pair.at(name) for name in "abcd"]
    pair.write(a=None, a2="a", b="edited here", c=None, C="new case", d=None, mine="d")
    pair.put(a="edited there")
    pair.rename("b", "x/b")
    pair.rename("d", "theirs")
    pair.sync()

    wanted = {"a2": "edited there", "x/b": "edited here", "C": "new case", "theirs": "d"}
    assert pair.here == pair.there == wanted
    assert [pair.at(name) for name in wanted] == ids


def test_a_conflict_keeps_both_and_an_edit_beats_a_deletion(pair):
    pair.write(a="0", b="1", c="2")
    pair.sync()
    pair.write(a="mine", b=None, c="kept here")
    pair.put(a="theirs", b="kept there", c=None)
    pair.sync()

    copy = pair.report.steps[0].to[1:-3]
    assert copy.startswith("a (conflict ")
    wanted = {"a": "theirs", copy: "mine", "b": "kept there", "c": "kept here"}
    assert pair.here == pair.there == wanted


@pytest.mark.parametrize("mine", ["mine", None])
def test_a_write_during_the_sync_is_not_lost(pair, monkeypatch, mine):
    pair.write(a="0", b="1")
    pair.sync()
    pair.write(a=mine)
    pair.put(b="agent's b")
    interpose(pair, monkeypatch, "/batch", lambda: pair.put(a="agent's a"))
    interpose(pair, monkeypatch, "/contents", lambda: pair.write(b="typed"))
    pair.sync()

    assert pair.here == pair.there
    assert {*pair.here.values()} == {"agent's a", "agent's b", "typed", mine} - {None}


def test_an_emptied_folder_wipes_nothing(pair):
    pair.write(a="a", b="b")
    pair.sync()
    pair.write(a=None, b=None)
    assert (pair.sync(), pair.report.held_deletions, len(pair.there)) == ([], 2, 2)
    pair.sync(missing="restore")
    assert pair.here == {"a": "a", "b": "b"}

    pair.write(a=None, b=None)
    pair.sync(missing="delete")
    assert pair.there == {}


@pytest.mark.parametrize("accident", ["lost", "damaged", "restored"])
def test_without_a_state_to_trust_it_only_adds(pair, accident):
    pair.write(a="a", b="b", c="c")
    pair.sync()
    file = pair.folder / ".hostler/notes-sync"
    if accident == "lost":
        shutil.rmtree(file.parent)
        with pytest.raises(Invalid, match="still mounted"):
            pair.sync(again=True)
    elif accident == "damaged":
        file.write_bytes(file.read_bytes()[:40])
    else:
        state = msgspec.msgpack.decode(file.read_bytes(), type=State)
        state.witness = "memver_0123"
        file.write_bytes(msgspec.msgpack.encode(state))
    pair.write(a=None)
    pair.put(b=None)

    assert pair.sync() == [("downloaded", "/a.md"), ("uploaded", "/b.md")]


def test_another_store_wipes_nothing(pair):
    pair.write(a="a")
    pair.sync()
    pair.client.delete(f"/v1/memory_stores/{pair.id}")
    with pytest.raises(NotFound, match="--store"):
        pair.sync()
    assert pair.sync(f"{pair.folder.name}-2") == [("uploaded", "/a.md")]


def test_what_cannot_be_synced_is_named_and_never_deleted(pair, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret.md").write_text("secret")
    pair.write(big="1", latin="2", moved="3", A="upper", a="lower", **{"linked/kept": "4"})
    pair.sync()
    shutil.rmtree(pair.folder / "linked")
    (pair.folder / "linked").symlink_to(outside)
    (pair.folder / "file.md").symlink_to(outside / "secret.md")
    (pair.folder / ".trash").symlink_to(outside)
    (pair.folder / "latin.md").write_bytes(b"caf\xe9")
    os.mkfifo(pair.folder / "pipe.md")
    pair.write(big="x" * 102_401, moved=None, **{"bad\tname": "3", ".obsidian/own": "x"})
    pair.write(**{"\udcff": "x", "é": "one", "e\u0301": "two"})
    pair.put(file="over", a=None, **{"linked/new": "n", ".git/hooks/x": "x"})
    before = pair.there

    assert (pair.sync(), pair.there, os.listdir(outside)) == ([], before, ["secret.md"])
    names = ["a", "bad\tname", "big", "file", "latin", "pipe", "é", "\udcff"]
    assert {*pair.report.skipped} == {"/linked", *(f"/{name}.md" for name in names)}
    assert (outside / "secret.md").read_text() == "secret"
    assert not (pair.folder / ".git").exists()


def test_a_dry_run_makes_no_store_and_no_file(pair):
    pair.write(a="a")
    assert pair.sync("never made", dry=True) == [("uploaded", "/a.md")]
    assert os.listdir(pair.folder) == ["a.md"]
    assert "never made" not in [row["name"] for row in pair.client.each("/v1/memory_stores")]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYNC_SEEDS", 4))))
def test_any_changes_and_interruptions_converge_and_lose_no_new_text(pair, monkeypatch, seed):
    chance, names = random.Random(seed), ["a", "A", "b", "x/a", "x/y/c"]

    def interrupt():
        raise KeyboardInterrupt

    for turn in range(8):
        for number in range(4):
            name, to = chance.sample(names, 2)
            local = chance.random() < 0.5
            files, change = (pair.here, pair.write) if local else (pair.there, pair.put)
            if name not in files or chance.random() < 0.4:
                change(**{name: f"{turn}.{number}"})
            elif to in files:
                change(**{name: None})
            else:
                pair.write(**{name: None, to: files[name]}) if local else pair.rename(name, to)
        texts = {*pair.here.values(), *pair.there.values()}
        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            interpose(pair, patch, chance.choice(["/batch", "/contents", "none"]), interrupt)
            if chance.random() < 0.3:  # as if it were killed
                patch.setattr("hostler.cli.notes.state.StateFile.save", lambda *_: None)
            pair.sync(missing="delete")
        pair.sync(missing="delete")

        assert (pair.here, pair.sync(), pair.report.skipped) == (pair.there, [], {})
        assert {text for text in texts if text.startswith(f"{turn}.")} <= {*pair.here.values()}
