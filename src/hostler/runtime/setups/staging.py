"""Putting files in a sandbox's workspace and listing them, with or without a session."""

import asyncio
import heapq
import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from hostler.core.errors import Conflict, Invalid
from hostler.core.setups import SetupFile, session_id_of
from hostler.core.specs import Environment, Session
from hostler.core.state import SessionState
from hostler.runtime.browsing import LIST_SECONDS
from hostler.runtime.services import Runtime
from hostler.runtime.setups.prewarming import Prewarming, require_usable
from hostler.runtime.setups.running import put_file
from hostler.runtime.setups.status import report
from hostler.runtime.work.queue import WorkQueue
from hostler.sandbox.base import FileError, Sandbox, SandboxUnavailable
from hostler.sandbox.checkpoints import trees
from hostler.sandbox.scripts import ScriptFailed, run_script
from hostler.store import heads, prewarmed
from hostler.store.prewarmed import Prewarmed
from hostler.store.sql import Tx

# No symlink is followed, and a folder that is missing or closed has no files.
_FIND = """
[[ -d $1 && $(realpath "$1") == "$1" ]] || exit 0
find "$1" -type f -printf '%s %p\\0' 2>/dev/null || :
"""
_OVER = ("failed", "expired")


class Attached(NamedTuple):
    session: Session
    state: SessionState
    environment: Environment


class Listed(NamedTuple):
    parts: list[bytes]  # of its path, by which files sort
    size: int

    @property
    def path(self) -> bytes:
        return b"/".join(self.parts)


def find(runtime: Runtime, tx: Tx, environment_id: str) -> Prewarmed | Attached:
    session_id = session_id_of(environment_id)
    if environment_id.startswith("env_") and heads.exists(tx, session_id):
        session, head = runtime.sessions.get(tx, session_id)
        if session.environment:
            return Attached(session, head.state, session.environment)
    return prewarmed.rows.get(tx, environment_id)


def status_of(runtime: Runtime, found: Prewarmed | Attached) -> str:
    if isinstance(found, Prewarmed):
        return found.status
    session, state, environment = found
    if session.archived_at:
        return "expired"
    if environment.self_hosted and not environment.tracked:
        workers = runtime.lazy.get(WorkQueue).presence.count(environment.id)
        return "connected" if workers else "disconnected"
    return state.sandbox_status(session)


async def upload(
    runtime: Runtime,
    tenant: str,
    found: Prewarmed | Attached,
    file: SetupFile,
    chunks: AsyncGenerator[bytes, None],
) -> None:
    """It waits for the set-up, and wakes a sandbox that was suspended."""
    _require_hosted(found)
    if isinstance(found, Attached) and (status := status_of(runtime, found)) in _OVER:
        raise Conflict(f"This environment has {status}, so it takes no files.")
    try:
        if isinstance(found, Prewarmed):
            sandbox = await _prewarmed_sandbox(runtime, tenant, found)
        else:
            sandbox = await runtime.visits.open(tenant, found.session.id)
        async with aclosing(chunks):
            await put_file(sandbox, file.path, chunks, file.size)
    except FileError as error:
        raise Invalid(f"Cannot write {file.path}: {error}.", param="path") from None
    except SandboxUnavailable as error:
        raise Conflict(str(error)) from None
    if isinstance(found, Attached):
        await runtime.visits.save(tenant, found.session.id)
        if found.state.sandbox_status(found.session) == "suspended":
            woken = partial(report, runtime.sessions, found.session.id, "connected")
            await runtime.database.write(tenant, woken)


async def list_files(
    runtime: Runtime,
    tenant: str,
    found: Prewarmed | Attached,
    folder: str,
    after: bytes | None,
    count: int,
    descending: bool,
) -> list[Listed]:
    """Regular files at any depth. A session's come from its checkpoint unless its sandbox runs."""
    _require_hosted(found)
    pick = heapq.nlargest if descending else heapq.nsmallest
    start, best = after and after.split(b"/"), list[Listed]()
    try:
        files = await _source(runtime, tenant, found, folder)
        async with asyncio.timeout(LIST_SECONDS), aclosing(files):
            async for one in files:
                if not start or (one.parts < start if descending else one.parts > start):
                    best.append(one)
                if len(best) > count + 1000:
                    best = pick(count, best)
    except (SandboxUnavailable, ScriptFailed) as error:
        raise Conflict(f"The files could not be listed. {error}") from None
    except TimeoutError:
        raise Invalid("It took too long to list the files. Give a `path`.", param="path") from None
    return pick(count, best)


async def _source(
    runtime: Runtime, tenant: str, found: Prewarmed | Attached, folder: str
) -> AsyncGenerator[Listed, None]:
    if isinstance(found, Prewarmed):
        return _live(await _prewarmed_sandbox(runtime, tenant, found), folder)
    session_id, files = found.session.id, found.state.files
    sandbox = runtime.computers.live(session_id)
    if sandbox and runtime.sandboxes.files.generation(session_id) == files.generation:
        return _live(sandbox, folder)
    return _saved(trees.walk(runtime.blobs.of(tenant), files.root, folder))


async def _live(sandbox: Sandbox, folder: str) -> AsyncGenerator[Listed, None]:
    rest = b""
    async with aclosing(run_script(sandbox, _FIND, folder)) as chunks:
        async for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\0")
            for size, _, path in (line.partition(b" ") for line in lines):
                if size.isdigit():
                    yield Listed(path.split(b"/"), int(size))
            rest = rest[:65536]  # the agent may have put a `find` of its own on the PATH


async def _saved(entries: AsyncIterator[trees.Entry]) -> AsyncGenerator[Listed, None]:
    async for entry in entries:
        if entry.kind == "file":
            yield Listed(os.fsencode(f"/{entry.path}").split(b"/"), entry.size)


async def _prewarmed_sandbox(runtime: Runtime, tenant: str, one: Prewarmed) -> Sandbox:
    require_usable(one)
    return await runtime.lazy.get(Prewarming).open(tenant, one)


def _require_hosted(found: Prewarmed | Attached) -> None:
    if found.environment.self_hosted:
        raise Invalid("This environment is self-hosted: its files are on a worker.")
