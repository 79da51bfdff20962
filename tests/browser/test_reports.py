"""Whatever a page or a forged driver says, the model gets a bounded and complete view."""

import re

from hypothesis import given
from hypothesis import strategies as st

from hostler.tools.browser import report

SNAPSHOTS = st.lists(
    st.builds(
        lambda depth, text, times: "  " * depth + "- " + text * times,
        st.integers(0, 30),
        st.sampled_from(["text: a", 'link "b" [ref=e1]', "generic [ref=e2]:", "é"]),
        st.sampled_from([1, 1, 1, 40, 700]),
    ),
    max_size=40,
).map("\n".join)


@given(SNAPSHOTS)
def test_following_the_offsets_shows_every_line_once(snapshot):
    lines, read, offset = report.outline(snapshot), [], 1
    while len(read) < len(lines):
        read += (part := report.part(lines, offset, 1500)).split("\n")
        assert len(part) < 1600
        if more := re.search(r"with offset (\d+)", read[-1]):
            offset = int(more[1])
            read.pop()
    assert read == lines


@given(SNAPSHOTS, SNAPSHOTS)
def test_changes_and_matches_are_bounded(old, new):
    before, lines = report.outline(old), report.outline(new)
    changes = report.changes(before, lines, 1500)
    same = sorted(map(str.lstrip, before)) == sorted(map(str.lstrip, lines))
    assert changes.startswith("Nothing") == same
    assert max(len(changes), len(report.matches(lines, "A", 1, 1500))) < 2300
