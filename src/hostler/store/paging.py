"""What every list takes."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Select

from hostler.core.ids import micros
from hostler.core.specs import Resource

R = TypeVar("R", bound=Resource)


class Period(Struct, frozen=True):
    gt: datetime | None = None
    gte: datetime | None = None
    lt: datetime | None = None
    lte: datetime | None = None

    def bounds(self) -> tuple[int, int]:
        """The first and the last microsecond."""
        since = [micros(at) + step for at, step in ((self.gt, 1), (self.gte, 0)) if at]
        until = [micros(at) - step for at, step in ((self.lt, 1), (self.lte, 0)) if at]
        return max(since, default=0), min(until, default=2**62)

    def conditions(self, column: Any) -> list[ColumnElement[bool]]:
        tests = (column.__gt__, column.__ge__, column.__lt__, column.__le__)
        bounds = (self.gt, self.gte, self.lt, self.lte)
        return [test(micros(bound)) for test, bound in zip(tests, bounds, strict=True) if bound]


class Window(Struct, frozen=True, kw_only=True):
    """`after` is the key of the last row of the page before, in the order asked for."""

    limit: int
    after: str | int | None = None
    descending: bool = True
    period: Period = Period()
    include_archived: bool = False

    def cut(self, query: Select[Any], key: Any) -> Select[Any]:
        """Asks for one row more than the limit, which tells whether another page follows."""
        if self.after is not None:
            query = query.where(key < self.after if self.descending else key > self.after)
        return query.order_by(key.desc() if self.descending else key).limit(self.limit + 1)


def sift(
    fetch: Callable[[Window], tuple[list[R], bool]], window: Window, keep: Callable[[R], bool]
) -> tuple[list[R], bool]:
    """A page of the rows that pass a test that no column can make, and whether more follow."""
    found: list[R] = []
    part, more = replace(window, limit=window.limit + 1), True
    while more and len(found) <= window.limit:
        rows, more = fetch(part)
        found += filter(keep, rows)
        part = replace(window, limit=500, after=rows[-1].id if rows else None)
    return found[: window.limit], len(found) > window.limit
