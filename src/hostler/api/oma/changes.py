"""What changed in a session's workspace."""

import json
import re
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from hostler.api.call import Call
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.runtime.changes import Scope

if TYPE_CHECKING:
    from hostler.sandbox.changes.counts import Change
    from hostler.sandbox.checkpoints.trees import Entry

router = Router()
_PAGE = re.compile(r"([0-9a-f]{32})_([0-9]{1,9})")


class ChangesQuery(Scope, kw_only=True):
    diffs: bool = True
    hashes: bool = False
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    page: str | None = None


@router.get("/v1/oma/sessions/{id}/changes", Permission.READ)
async def summarise(call: Call, query: ChangesQuery) -> None:
    changes, start = call.runtime.changes, 0
    if query.page:
        if not (cursor := _PAGE.fullmatch(query.page)):
            raise Invalid("`page` takes the `next_page` of an earlier answer.", param="page")
        query.version, start = cursor[1], int(cursor[2])
    summary, seq = await changes.summary(call.caller.tenant, call.path["id"], query)
    page = summary.changes[start : start + query.limit]
    hashes = await changes.hashes(summary.tenant, page) if query.hashes else {}
    rows = [_render(change, hashes) for change in page]
    if query.diffs:
        diffs = await changes.diffs(summary, start, query.limit)
        rows = [
            row | {"diff": text, "diff_truncated": cut}
            for row, (text, cut) in zip(rows, diffs, strict=False)
        ]
    end = start + len(rows)
    answer = {
        "type": "changes",
        "version": summary.version,
        "seq": seq,
        "totals": summary.totals,
        "data": rows,
        "next_page": f"{summary.version}_{end}" if end < len(summary.changes) else None,
    }
    await call.answer(200, json.dumps(answer).encode())  # msgspec refuses names that are not UTF-8


@router.get("/v1/oma/sessions/{id}/changes/patch", Permission.READ)
async def patch(call: Call, query: Scope) -> None:
    summary, _ = await call.runtime.changes.summary(call.caller.tenant, call.path["id"], query)
    await call.download(call.runtime.changes.patch(summary), "changes.patch", "text/x-diff")


@router.get("/v1/oma/sessions/{id}/changes/archive", Permission.READ)
async def archive(call: Call, query: Scope) -> None:
    summary, _ = await call.runtime.changes.summary(call.caller.tenant, call.path["id"], query)
    await call.download(call.runtime.changes.archive(summary), "changes.tar", "application/x-tar")


@router.post("/v1/oma/sessions/{id}/workspace", Permission.WRITE, streams_body=True)
async def upload(call: Call) -> Json:
    tar = call.chunks(call.runtime.settings.sandbox_disk_mb * 2**20)
    await call.runtime.changes.upload(call.caller.tenant, call.path["id"], tar)
    return {"type": "workspace_uploaded", "session_id": call.path["id"]}


def _render(change: "Change", hashes: dict[str, str]) -> Json:
    added, deleted = change.lines or (None, None)
    return {
        "path": change.path,
        "status": change.status,
        "binary": change.binary,
        "symlink": any(entry and entry.kind == "symlink" for entry in change.pair),
        "lines_added": added,
        "lines_deleted": deleted,
        "old": change.old and _side(change.old, hashes),
        "new": change.new and _side(change.new, hashes),
    }


def _side(entry: "Entry", hashes: dict[str, str]) -> Json:
    path = entry.path.partition("/")[2]
    if entry.kind == "symlink":
        return {"path": path, "type": "symlink", "target": entry.target}
    file = {"mode": f"{entry.mode:03o}", "size": entry.size, "sha256": hashes.get(entry.digest)}
    return {"path": path, "type": "file", **file}
