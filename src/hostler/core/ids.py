"""Identifiers and the clock."""

from datetime import UTC, datetime
from random import getrandbits
from time import time_ns


def new_id(prefix: str = "") -> str:
    """Ids sort by creation time, so an id is a paging cursor even after its row is deleted."""
    return f"{prefix}{time_ns() // 1000:013x}{getrandbits(44):011x}"


def time_of(bare_id: str) -> datetime:
    return datetime.fromtimestamp(int(bare_id[:13], 16) / 1e6, UTC)


def now() -> datetime:
    return datetime.now(UTC)


def micros(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6)
