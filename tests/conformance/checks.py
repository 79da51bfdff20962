"""Checks that hold for many operations alike."""

import json
import re
from datetime import timedelta

from tests.conformance import walk

_LAST = "zz_not_a_field"
_LIMIT = re.compile(r"Expected `\w+` (matching|of length|[<>]=? )")
TICK = timedelta(microseconds=1)


def holds(whole, part):
    """Whether a response has all that a request gave, at any depth."""
    whole = whole.to_dict(mode="json") if hasattr(whole, "to_dict") else whole
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(name in whole and holds(whole[name], part[name]) for name in part)
    if isinstance(part, list) and isinstance(whole, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


async def ids(listing):
    return [row.id async for row in listing]


async def pages_through(list_rows, first, second, **fixed):
    """The list starts with these two, and `limit` and `page` take one at a time."""
    one = await list_rows(limit=1, **fixed)
    two = await list_rows(limit=1, page=one.next_page, **fixed)
    assert [row.id for row in (*one.data, *two.data)] == [first.id, second.id]


async def pages_by_id(list_rows, older, newer):
    """The list ends with these two, and `limit`, `after` and `order` take one at a time."""
    first = await list_rows(limit=1)
    second = await list_rows(limit=1, after=newer.id, order="desc")
    again = await list_rows(limit=1, after=older.id, order="asc")
    assert [row.id for row in (*first.data, *second.data)] == [newer.id, older.id]
    assert ([row.id for row in again.data], first.has_more, again.has_more) == (
        [newer.id],
        True,
        False,
    )


async def pages_by_token(list_rows, first, second):
    one = await list_rows(limit=1)
    two = await list_rows(limit=1, page=one.next)
    assert [row.id for row in (*one.data, *two.data)] == [first.id, second.id]


async def pages_from_its_end(list_rows):
    *_, older, newer = [row async for row in list_rows(order="asc")]
    await pages_by_id(list_rows, older, newer)


async def filters_by_time(list_rows, row, *bounds, at=None, **fixed):
    """Each bound lets the row through up to its very time, and no further."""
    at = at or row.created_at
    edges = {"gt": (at - TICK, at), "gte": (at, at + TICK), "lt": (at + TICK, at)}
    edges["lte"] = (at, at - TICK)
    for bound in bounds:
        for time, listed in zip(edges[bound], (True, False), strict=True):
            found = await ids(list_rows(**{f"created_at_{bound}": time}, **fixed))
            assert (row.id in found) == listed, bound


async def hides_archived(list_rows, row, **fixed):
    assert row.archived_at
    assert row.id not in await ids(list_rows(**fixed))
    assert row.id in await ids(list_rows(include_archived=True, **fixed))


async def misread(http, operation, bodies):
    """The errors for the bodies that the server cannot read.

    Each goes with one more field at its end, which no operation has. The server reads in order, so
    it complains of that field only if it understood the rest, and nothing is ever carried out.
    """
    path = re.sub(r"\{\w+\}", "x", operation.path)

    async def complaint(body):
        response = await http.request(operation.method, path, json=body | {_LAST: 1})
        assert response.status_code >= 400, f"{operation.name} takes any field"
        message = response.json()["error"]["message"]
        return (
            None if _LAST in message or _LIMIT.search(message) else f"{json.dumps(body)}: {message}"
        )

    return [found for body in bodies if (found := await complaint(body))]


def bodies(arguments):
    return [{name: value} for name, kind in arguments.items() for value in walk.samples(kind)]
