"""The layers that the local back end has."""

import asyncio
import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import Protocol

from hostler.sandbox.base import BuildJob
from hostler.sandbox.local import folders, layers
from hostler.sandbox.local.launcher import Launcher
from hostler.sandbox.local.layers import Layer
from hostler.sandbox.local.sandbox import LocalSandbox


class Workshop(Protocol):
    """What layers need of the back end."""

    async def launcher(self) -> Launcher: ...

    def for_build(self, name: str, draft: Layer) -> AbstractAsyncContextManager[LocalSandbox]: ...

    def vacate(self, layer: str) -> bool: ...


class LocalLayers:
    def __init__(self, workshop: Workshop, base: Path, most_bytes: int) -> None:
        self._workshop, self._base, self._most_bytes = workshop, base, most_bytes
        self._known: dict[str, Layer] = {}

    def get(self, name: str) -> Layer | None:
        if name not in self._known and (layer := layers.load(self._base, name)):
            self._known[name] = layer
        return self._known.get(name)

    def exists(self, name: str) -> bool:
        layer = self.get(name)
        return layer is not None and os.path.exists(f"{self._base}/{layer.folder}")

    async def build(self, job: BuildJob) -> None:
        from hostler.sandbox.local.building import build

        await build(self._workshop, self._base, job, self._most_bytes)

    async def remove_all_but(self, wanted: Callable[[str], bool]) -> None:
        names = []
        with suppress(FileNotFoundError):
            names = await asyncio.to_thread(os.listdir, self._base / "layers")
        for name in names:
            if not wanted(name) and self._workshop.vacate(name):
                self._known.pop(name, None)
                await asyncio.to_thread(folders.remove_tree, self._base / "layers" / name)
