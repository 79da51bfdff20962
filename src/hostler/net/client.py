"""HTTP for the server's own requests to addresses that a user or a model chose."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import aiohttp


def guarded_client(grants: Sequence[str]) -> "aiohttp.ClientSession":
    """Reaches no private address but `grants`, on any redirect. The caller closes it.

    A refusal is an `aiohttp.ClientError` whose text names the host and the way forward.
    """
    from hostler.net.guard import new_session  # aiohttp is slow to load

    return new_session(grants)
