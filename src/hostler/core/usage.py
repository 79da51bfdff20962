"""Tokens and money."""

from msgspec import Struct


class Usage(Struct, frozen=True, gc=False):
    """`input` leaves out cached tokens; `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    cost: float | None = None  # US dollars; None until a model with a known price has answered

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.reasoning + other.reasoning,
            self.cost if other.cost is None else (self.cost or 0) + other.cost,
        )
