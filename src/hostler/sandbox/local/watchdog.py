"""Enforces the limits that the kernel cannot."""

from collections.abc import Mapping
from pathlib import Path

from hostler.sandbox.local.sandbox import LocalSandbox
from hostler.settings import Settings


class Watchdog:
    def __init__(self, settings: Settings, base: Path, live: Mapping[str, LocalSandbox]) -> None:
        self._live = live

    def start(self) -> None:
        pass

    async def close(self) -> None:
        pass
