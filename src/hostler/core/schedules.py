"""When a schedule is due. Cron follows the clock on the wall of its zone, so a time that a
clock change skips does not fire, and one that it repeats fires twice."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import islice, takewhile

from msgspec import Struct

from hostler.core.errors import Invalid

GRACE = timedelta(minutes=5)  # for a restart: every time that is no later than this still fires
MAX_EXPRESSION = 1000
HORIZON_YEARS = 50

_MINUTE = timedelta(minutes=1)
_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat"
_FIELD = rf"(?ia)([0-9*,/-]|{_NAMES})+"
# Not `localtime`, `posixrules` and the like, which are files beside the zones.
_ZONE = r"(?a)[A-Z][\w+-]{0,30}(/[\w+-]{1,30}){0,2}"


class Schedule(Struct, frozen=True):
    expression: str
    timezone: str

    def check(self, now: datetime) -> None:
        from cronsim import CronSimError

        param, fields = "schedule.expression", self.expression.split()
        if len(self.expression) > MAX_EXPRESSION:
            raise Invalid(f"An expression has at most {MAX_EXPRESSION:,} characters.", param=param)
        if len(fields) != 5 or not all(re.fullmatch(_FIELD, field) for field in fields):
            raise Invalid(
                "A cron expression has five fields (minute, hour, day, month, weekday), such as "
                "'0 9 * * 1-5', and no @daily, L, W, # or ?.",
                param=param,
            )
        try:
            first = self.next_after(now)
        except CronSimError as error:
            raise Invalid(f"{error} in the cron expression.", param=param) from None
        if first is None:
            raise Invalid("This cron expression is never due.", param=param)

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """In order, and in UTC."""
        return (time for time in self._times_around(moment) if time > moment)

    def next_after(self, moment: datetime) -> datetime | None:
        return next(self.times_after(moment), None)

    def upcoming(self, now: datetime, count: int) -> tuple[datetime, ...]:
        return _upcoming(self, now.replace(second=0, microsecond=0), count)

    def owed(self, due: datetime, now: datetime) -> list[datetime]:
        """What to fire, if nothing from `due` on has been: the recent times, or else the last."""
        if due > now:
            return []
        recent = takewhile(lambda time: time <= now, self.times_after(max(due, now - GRACE)))
        if times := [due, *recent] if due > now - GRACE else list(recent):
            return times

        def none_left(minutes: int) -> bool:
            following = self.next_after(due + minutes * _MINUTE)
            return following is None or following > now

        # By halves, so that a year's downtime costs little more than an hour's.
        minutes = bisect_left(range((now - due) // _MINUTE + 1), True, key=none_left)
        return [(minutes and self.next_after(due + (minutes - 1) * _MINUTE)) or due]

    def _times_around(self, moment: datetime) -> Iterator[datetime]:
        """cronsim has Debian's rules for clock changes, so it is given times without a zone."""
        from cronsim import CronSim

        zone = self._zone()
        # If the clock is about to go back, times that it has passed will come again.
        day = timedelta(days=1)
        start = min(_wall(moment, zone), _wall(moment + day, zone) - day)
        repeats: deque[datetime] = deque()
        for wall in CronSim(self.expression, start):
            if wall.year > moment.year + HORIZON_YEARS:
                break
            first, second = (wall.replace(tzinfo=zone, fold=n).astimezone(UTC) for n in (0, 1))
            if _wall(first, zone) != wall:
                continue
            while repeats and repeats[0] < first:
                yield repeats.popleft()
            yield first
            if second != first:
                repeats.append(second)
        yield from repeats

    def _zone(self) -> tzinfo:
        from zoneinfo import ZoneInfo

        try:
            if re.fullmatch(_ZONE, self.timezone):
                return ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            pass
        raise Invalid(
            f"{self.timezone[:100]!r} is not an IANA time zone, such as UTC or Europe/Paris.",
            param="schedule.timezone",
        )


class Once(Struct, frozen=True):
    """A schedule of one time, which fires however late it is."""

    at: datetime

    def check(self, now: datetime) -> None:
        if self.at <= now:
            raise Invalid("`run_at` has passed. Give a time in the future.", param="run_at")

    def next_after(self, moment: datetime) -> datetime | None:
        return self.at if self.at > moment else None

    def owed(self, due: datetime, now: datetime) -> list[datetime]:
        return [due] if due <= now else []


@lru_cache(1024)
def _upcoming(schedule: Schedule, minute: datetime, count: int) -> tuple[datetime, ...]:
    """Without the cache, this is most of what listing deployments costs."""
    return tuple(islice(schedule.times_after(minute), count))


def _wall(moment: datetime, zone: tzinfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)
