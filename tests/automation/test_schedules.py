"""When schedules are due, against a reading of the clock at every quarter of an hour."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostler.core.errors import Invalid
from hostler.core.schedules import GRACE, Schedule

CHANGES = [  # by an hour, half an hour, two hours and a day; at midnight; and in no way
    ("America/New_York", "2026-03-08T07:00Z"),
    ("America/New_York", "2026-11-01T06:00Z"),
    ("Europe/Dublin", "2026-10-25T01:00Z"),
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
    ("Antarctica/Troll", "2026-10-25T01:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
    ("America/Havana", "2026-03-08T05:00Z"),
    ("America/Santiago", "2026-04-05T03:00Z"),
    ("Asia/Kathmandu", "2026-06-01T00:00Z"),
]
at = datetime.fromisoformat


def field(values):
    return ",".join(map(str, sorted(values))) if values else "*"


@settings(max_examples=150)
@given(
    st.sampled_from(CHANGES),
    st.sets(st.sampled_from([0, 15, 30, 45]), min_size=1),
    st.sets(st.sampled_from([0, 1, 2, 3, 12, 23])),
    st.sets(st.integers(0, 6)),
    st.integers(-7200, 7200) | st.integers(-100_000, 100_000),
)
def test_it_is_due_whenever_the_wall_clock_matches(change, minutes, hours, weekdays, seconds):
    zone, middle = ZoneInfo(change[0]), at(change[1])
    start, end = middle + timedelta(seconds=seconds), middle + timedelta(days=2)
    schedule = Schedule(f"{field(minutes)} {field(hours)} * * {field(weekdays)}", change[0])

    def matches(wall):
        return (
            wall.minute in minutes
            and wall.hour in (hours or range(24))
            and wall.isoweekday() % 7 in (weekdays or range(7))
        )

    quarters = (middle + timedelta(minutes=15 * n) for n in range(-192, 192))
    expected = [time for time in quarters if time > start and matches(time.astimezone(zone))]
    assert list(takewhile(lambda time: time < end, schedule.times_after(start))) == expected


@given(
    st.sampled_from(["* * * * *", "*/7 * * * *", "30 1 * * *", "* 1 * * *", "0 0 1 * *"]),
    st.sampled_from(CHANGES),
    st.integers(-60, 900) | st.integers(0, 200_000),
)
def test_what_is_owed_is_the_recent_times_or_else_the_last(expression, change, late):
    schedule = Schedule(expression, change[0])
    due = schedule.next_after(at(change[1]) - timedelta(hours=2))
    now = due + timedelta(seconds=late)

    missed = list(takewhile(lambda t: t <= now, schedule.times_after(due - timedelta(seconds=1))))
    assert schedule.owed(due, now) == ([t for t in missed if now - t < GRACE] or missed[-1:])


def test_years_of_downtime_owe_one_run():
    owed = Schedule("* * * 1 *", "UTC").owed(at("2010-01-01T00:00Z"), at("2026-06-01T00:00Z"))
    assert owed == [at("2026-01-31T23:59Z")]


@pytest.mark.parametrize(
    ("expression", "after", "days"),
    [
        ("30 2 * * *", "2026-03-07T00:00Z", [7, 9, 10]),
        ("30 1 * * *", "2026-10-31T00:00Z", [31, 1, 1]),
        ("0 9 * * 7", "2026-06-01T00:00Z", [7, 14, 21]),
        ("0 9 3 jul WED", "2026-06-01T00:00Z", [1, 3, 8]),
    ],
)
def test_the_manuals_rules(expression, after, days):
    (schedule := Schedule(expression, "America/New_York")).check(at(after))
    assert [time.day for time in schedule.upcoming(at(after), 3)] == days


@pytest.mark.parametrize(
    "expression",
    ["", "@daily", "* * * *", "* * * * * *", "0 0 L * *", "0 0 1W * *", "0 0 * * 1#2", "0 0 ? * *",
     "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 30 2 *", "٣ * * * *",
     "1," * 600 + "1 * * * *", "30 2 8-14 3 */7"],
)  # fmt: skip
def test_expressions_that_are_refused(expression):
    with pytest.raises(Invalid) as error:
        Schedule(expression, "America/New_York").check(at("2026-01-01T00:00Z"))
    assert error.value.param == "schedule.expression"


@pytest.mark.parametrize("zone", ["", "Europe", "Mars/Olympus", "localtime", "../UTC", "+02:00"])
def test_zones_that_are_refused(zone):
    with pytest.raises(Invalid, match="IANA"):
        Schedule("* * * * *", zone).check(datetime.now(UTC))


@given(st.lists(st.text("0123456789*,/-", min_size=1, max_size=4), min_size=5, max_size=5))
def test_any_expression_is_refused_or_comes_due(fields):
    schedule, now = Schedule(" ".join(fields), "UTC"), at("2026-01-01T00:00Z")
    try:
        schedule.check(now)
    except Invalid:
        return
    assert schedule.next_after(now) > now
