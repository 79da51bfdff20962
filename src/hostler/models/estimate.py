"""Usage for servers that report none, so that budgets still bind."""

import re

from msgspec.structs import replace

from hostler.core.usage import Usage

_BYTES_PER_TOKEN = 4
_ATTACHMENT_TOKENS = 1600
# An image or PDF, in any dialect.
_ATTACHMENT = re.compile(rb'(?:;base64,|"data":"|"bytes":")[A-Za-z0-9+/=]{1000,}"')


class Estimator:
    """For one conversation. Each request extends the last, so only what is new is searched."""

    def __init__(self) -> None:
        self._searched = 0
        self._correction = 0

    def fill(self, usage: Usage, request: bytes, reply_size: int) -> Usage:
        """The usage, with an estimate for its prompt and for any output that it leaves out."""
        for found in _ATTACHMENT.finditer(request, self._searched):
            self._correction += _ATTACHMENT_TOKENS - _tokens(found.end() - found.start())
        self._searched = len(request)
        prompt = _tokens(len(request)) + self._correction
        # A Messages stream opens with an output of 1, whatever follows.
        output = usage.output if usage.output > 1 else _tokens(reply_size)
        return replace(usage, input=prompt, output=output)


def _tokens(size: int) -> int:
    return -(-size // _BYTES_PER_TOKEN)
