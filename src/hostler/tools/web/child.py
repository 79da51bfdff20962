"""The program that `children.py` runs."""

import os
import resource
import signal
import sys
from contextlib import suppress

import msgspec

from hostler.tools.base import ToolError
from hostler.tools.web.children import MOST_MEGABYTES, Asking, Hit, Reading, Result


def main() -> None:
    signal.alarm(int(sys.argv[1]) + 1)  # in case the server is gone
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the server's own limit is lower
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEGABYTES * 2**20,) * 2)
    output, sys.stdout = sys.stdout.buffer, sys.stderr  # a library may print
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Reading | Asking)
    try:
        result = _ask(job) if isinstance(job, Asking) else _read(job)
    except ToolError as error:
        result = Result(error=str(error))
    except MemoryError:
        result = Result(error=f"It needs more than {MOST_MEGABYTES:,} MB of memory.")
    except Exception as error:  # parsers raise many kinds
        result = Result(error=f"It could not be read ({type(error).__name__}).")
    output.write(msgspec.msgpack.encode(result))
    output.flush()
    os._exit(0)  # freeing a large tree is slow


def _read(job: Reading) -> Result:
    from hostler.tools.web.documents import read

    return read(job, sys.stdin.buffer.read())


def _ask(job: Asking) -> Result:
    """Not through `DDGS.text`, which picks hosts itself and reports a block as no results."""
    from ddgs.engines import ENGINES
    from ddgs.exceptions import DDGSException

    if (engine := ENGINES["text"].get(job.engine)) is None:
        raise ToolError("The installed ddgs has switched it off.")
    try:
        found = engine(proxy=job.proxy, timeout=8).search(job.query, region=job.region)
    except DDGSException:  # its text can hold the proxy's password
        raise ToolError("It could not be reached.") from None
    if found is None:
        raise ToolError("It turned the request down, as it does with too many.")
    return Result(hits=[Hit(each.href, each.title, each.body) for each in found[:100]])


if __name__ == "__main__":
    main()
