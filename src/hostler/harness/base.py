"""The Harness seam."""

from typing import Literal, Protocol

from hostler.core.context import SessionContext


class Harness(Protocol):
    """Decides the steps of one thread's turns.

    An instance may be dropped between any two steps and a new one made, so it keeps nothing
    that it cannot rebuild from `context.read()`.
    """

    async def run(self, context: SessionContext) -> Literal["completed", "refused"]:
        """Go on from wherever the log ends, until there is nothing to do. Raises TurnFailed.

        Returning with calls still open pauses the turn. `run` is called again when they are
        answered, and also when a message arrives just as the turn is about to end.
        """
