"""The form reader and the rules for paths, on generated input."""

import asyncio
import contextlib
import posixpath

from hypothesis import given
from hypothesis import strategies as st

from hostler.api.multipart import parts
from hostler.core.errors import Invalid
from hostler.core.mounts import FileMount, RepositoryMount
from hostler.runtime import mounts
from hostler.runtime.artifacts import readings

PIECES = [b"\r", b"\n", b"\r\n--", b"edg", b"-", b"\0\xff", b"text"]
NEAR_BOUNDARIES = st.lists(st.sampled_from(PIECES)).map(b"".join)
PATHS = st.lists(st.sampled_from(["/", ".", "..", "a", "/mnt/session/uploads", "\0"])).map("".join)


def form(contents):
    head = (
        b'--edge\r\nContent-Disposition: form-data; name="files[]"; filename="d/%d"\r\n\r\n%b\r\n'
    )
    return b"".join(head % each for each in enumerate(contents)) + b"--edge--\r\n"


def read(body, step, skip=None):
    async def chunks():
        for start in range(0, len(body), step):
            yield body[start : start + step]

    async def whole():
        return {
            part.filename: b"".join([chunk async for chunk in part.chunks])
            async for part in parts("multipart/form-data; boundary=edge", chunks(), 10)
            if part.filename != skip
        }

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        return loop.run_until_complete(whole())


@given(st.lists(NEAR_BOUNDARIES, min_size=1, max_size=4), st.integers(1, 200))
def test_a_form_reads_the_same_however_it_arrives(contents, step):
    expected = {f"d/{n}": content for n, content in enumerate(contents) if n != 1}
    assert read(form(contents), step, skip="d/1") == expected


@given(NEAR_BOUNDARIES, st.integers(0, 200))
def test_a_form_that_is_cut_short_never_gives_part_of_a_file(content, cut):
    with contextlib.suppress(Invalid):
        assert read(form([content])[:cut], 7) == {"d/0": content}


@given(PATHS)
def test_an_accepted_path_is_inside_the_uploads_folder(given):
    path = mounts.file_path(given)
    with contextlib.suppress(Invalid):
        mounts.check([FileMount(id="a", path=path, file_id="f")])
        assert posixpath.normpath(path).startswith("/mnt/session/uploads/")
        assert mounts.file_path(path) == path


@given(st.lists(st.sampled_from([":", "@", "me", "%40", "[", "1"])).map("".join))
def test_no_login_stays_in_a_url(around):
    with contextlib.suppress(Invalid):
        url, _ = mounts.split_login(f"https://{around}secret{around}@example.com/a/b")
        mounts.check([RepositoryMount(id="a", path="/workspace/b", url=url)])
        assert url == "https://example.com/a/b"


@given(st.text(min_size=1))
def test_any_prose_gives_only_its_own_beginnings(text):
    assert all(name and text.startswith(name) for name in readings(text))
