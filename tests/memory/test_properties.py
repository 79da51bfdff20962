"""Merging, for any texts."""

from hypothesis import given
from hypothesis import strategies as st

from hostler.core.merging import merge

lines = st.lists(st.sampled_from("abcdef"), max_size=12)


@given(lines, lines, lines)
def test_a_merge_keeps_what_either_side_added(base, first, second):
    first, second = [*first[:3], "1st", *first[3:]], [*second[:5], "2nd", *second[5:]]
    merged = merge(*map("\n".join, (base, first, second)))
    assert merged is None or (merged.count("1st"), merged.count("2nd")) == (1, 1)


@given(lines, lines, lines, lines)
def test_edits_on_either_side_of_a_kept_line_merge(top, bottom, new_top, new_bottom):
    def text(above, below):
        return "\n".join([*above, "kept", *(line.upper() for line in below)])

    merged = merge(text(top, bottom), text(new_top, bottom), text(top, new_bottom))
    assert merged == text(new_top, new_bottom)


def test_the_same_line_changed_twice_is_a_conflict_unless_alike():
    assert merge("a\nb\nc", "a\nx\nc", "a\ny\nc") is None
    assert merge("a\r\nb\r\nc", "a\r\nx\r\nc", "a\r\nx\r\nc\nd") == "a\r\nx\r\nc\nd"
