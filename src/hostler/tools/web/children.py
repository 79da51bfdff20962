"""Heavy libraries and untrusted documents stay in a child process, which serves one call."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress

import msgspec
from msgspec import Struct

from hostler.core.content import Image
from hostler.tools.base import ToolError

MOST_MEGABYTES = 1024

_INHERITED = ("PYTHON", "LD_", "HOME", "SSL_CERT_")


class Reading(Struct, tag=True):
    """The document follows this on the child's input."""

    url: str
    media_type: str
    charset: str | None
    full: bool


class Asking(Struct, tag=True):
    engine: str
    query: str
    region: str
    proxy: str | None


class Hit(Struct):
    url: str = ""
    title: str = ""
    snippet: str = ""


class Result(Struct):
    """`text` is UTF-8. `refresh` is where a page sends its reader instead."""

    text: bytes = b""
    is_pdf: bool = False
    image: Image | None = None
    refresh: str | None = None
    hits: list[Hit] = []
    error: str | None = None


async def run_child(job: Reading | Asking, seconds: int, document: bytes = b"") -> Result:
    """Raises ToolError."""
    child = await asyncio.create_subprocess_exec(
        # -P keeps the working directory off the module path.
        *(sys.executable, "-P", "-m", "hostler.tools.web.child", str(seconds)),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env={name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(seconds):
            output, _ = await child.communicate(msgspec.json.encode(job) + b"\n" + document)
        result = msgspec.msgpack.decode(output, type=Result)
    except TimeoutError:
        raise ToolError(f"It took more than {seconds} seconds.") from None
    except (msgspec.DecodeError, OSError, RuntimeError):  # uvloop raises the last for a dead pipe
        raise ToolError(f"Its reader crashed, or needed over {MOST_MEGABYTES:,} MB.") from None
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if result.error:
        raise ToolError(result.error)
    return result
