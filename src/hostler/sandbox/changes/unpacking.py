"""Unpacks an upload inside the sandbox, where its paths and symlinks can reach nothing else."""

from collections.abc import AsyncIterable, AsyncIterator

from hostler.core.errors import Invalid
from hostler.sandbox.base import WORKSPACE, Sandbox, SandboxUnavailable
from hostler.sandbox.scripts import ScriptFailed, script_output

# `cat` takes the padding after the archive's end, which its sender may still be writing.
_UNPACK = (
    f'tar -x -f - -C {WORKSPACE} --no-same-owner -p --warning=no-timestamp "$@" && cat >/dev/null'
)


async def unpack(sandbox: Sandbox, tar: AsyncIterable[bytes]) -> None:
    """From a pipe, tar cannot tell for itself whether an archive is compressed."""
    chunks, first = aiter(tar), b""
    while len(first) < 2 and (chunk := await anext(chunks, None)) is not None:
        first += chunk

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for chunk in chunks:
            yield chunk

    options = ["--gzip"] if first.startswith(b"\x1f\x8b") else []
    try:
        await script_output(sandbox, _UNPACK, *options, stdin=whole())
    except (ScriptFailed, SandboxUnavailable) as error:
        reason = " ".join([*sandbox.take_warnings(), str(error)])
        raise Invalid(f"The archive could not be unpacked. {reason}") from None
