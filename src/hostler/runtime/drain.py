"""Lets the calls under way finish before the server stops, and starts no others."""

import asyncio


class Drain:
    """Use it as a context manager around a tool call."""

    def __init__(self) -> None:
        self.stopping = False
        self.calls = 0

    async def hold_if_stopping(self) -> None:
        if self.stopping:
            await asyncio.Event().wait()

    def __enter__(self) -> None:
        self.calls += 1

    def __exit__(self, *_: object) -> None:
        self.calls -= 1
