"""`?after=&limit=&order=` lists, and `?page=&limit=` lists."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta, Struct

from hostler.api.call import Call
from hostler.api.pages import Json
from hostler.core.limits import check_metadata
from hostler.store.log import PAGE_BYTES
from hostler.store.paging import Window

_LABEL = re.compile(r"metadata\[(.*)\]", re.DOTALL)


class CursorQuery(Struct, kw_only=True):
    after: str | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    order: Literal["asc", "desc"] = "desc"

    def window(self) -> Window:
        return Window(limit=self.limit, after=self.after, descending=self.order == "desc")


class TokenQuery(Struct, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    page: Annotated[str, Meta(pattern=r"^page_[a-z]+_[0-9a-f]+\Z")] | None = None

    def window(self) -> Window:
        return Window(limit=self.limit, after=self.page and self.page.removeprefix("page_"))


def metadata_filter(call: Call) -> dict[str, str]:
    """The query's `metadata[key]=value` pairs."""
    pairs = parse_qsl(call.scope["query_string"].decode("latin-1"), True)
    metadata = {found[1]: value for key, value in pairs if (found := _LABEL.fullmatch(key))}
    check_metadata(metadata)
    return metadata


def token_page(data: list[Json], has_more: bool) -> Json:
    return {
        "data": data,
        "has_more": has_more,
        "next": f"page_{data[-1]['id']}" if has_more else None,
    }


def page(query: CursorQuery, objects: Iterable[Json], has_more: bool = False) -> Json:
    """Takes objects until the page is full or large."""
    data: dict[str, msgspec.Raw] = {}
    room = PAGE_BYTES
    for one in objects:
        if len(data) == query.limit or room < 0:
            has_more = True
            break
        encoded = data[one["id"]] = msgspec.Raw(msgspec.json.encode(one))
        room -= len(encoded)
    return {
        "object": "list",
        "data": list(data.values()),
        "first_id": next(iter(data), None),
        "last_id": next(reversed(data), None),
        "has_more": has_more,
    }
