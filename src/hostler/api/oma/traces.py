"""Any session's turns as OpenTelemetry traces."""

import re
from typing import Literal

from msgspec import Raw
from msgspec.json import encode

from hostler.api.call import Call
from hostler.api.pages import Json, ListQuery
from hostler.api.routing import Router
from hostler.core.access import Permission

router = Router()
_SEQ = re.compile(r"([0-9]{1,15})")


class TraceQuery(ListQuery, kw_only=True):
    order: Literal["asc"] = "asc"


@router.get("/v1/oma/sessions/{id}/traces", Permission.READ)
def list_all(call: Call, query: TraceQuery) -> Json:
    """`otlp` is null for a turn that is too large, which so bars no later one."""
    from hostler.runtime import traces

    (after,) = query.cursor(_SEQ) or ("0",)
    session, _ = call.runtime.sessions.get(call.tx, call.path["id"])
    data: list[Json] = []
    size = 0
    for start, end in traces.ended_turns(call.tx, session.id, int(after)):
        if len(data) == query.limit or size >= traces.MOST_BYTES:
            return {"data": data, "next_page": str(start.seq - 1)}
        otlp = encode(traces.read(call.tx, session, start, end))
        data.append(
            {"turn": start.turn, "otlp": Raw(otlp) if len(otlp) <= traces.MOST_BYTES else None}
        )
        size += len(otlp)
    return {"data": data, "next_page": None}
