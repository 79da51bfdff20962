"""What glob and grep share. Searches run in the sandbox, so a slow one costs the server nothing."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Annotated

from msgspec import Meta

from hostler.sandbox.files import absolute
from hostler.sandbox.scripts import ScriptFailed, run_script
from hostler.tools.base import BadInput, ToolContext
from hostler.tools.define import system_string

DEADLINE_SECONDS = 30.0
NO_MATCHES = "no matches"
SearchPath = Annotated[str, Meta(description="Where to search. Default: /workspace.")]


async def search(
    context: ToolContext, script: str, path: str, patterns: list[str], take: Callable[[bytes], bool]
) -> bool:
    """Run `script` with the path and the patterns, until `take` has had enough of its output.

    False if the deadline came first.
    """
    root = absolute(system_string("path", path)).rstrip("/") or "/"
    chunks = run_script(await context.sandbox(), script, root, *patterns)
    try:
        async with asyncio.timeout(DEADLINE_SECONDS), aclosing(chunks):
            async for chunk in chunks:
                if take(chunk):
                    break
    except TimeoutError:
        return False
    except ScriptFailed as failure:
        raise BadInput(f"The search failed: {failure}\nFix `pattern` or `path`.") from None
    return True


def too_slow() -> str:
    return f"The search timed out after {DEADLINE_SECONDS:g} s. Narrow `path` or `pattern`."
