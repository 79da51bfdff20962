"""How each build went. Like its layer, this belongs to one machine, so it is kept in files."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from hostler.core.ids import now


class Build(Struct, kw_only=True):
    """`layer` is the last that succeeded, which serves until another does."""

    tenant: str
    status: Literal["building", "ready", "failed"] = "building"
    layer: str | None = None
    error: str | None = None
    log: str = ""
    started_at: datetime = field(default_factory=now)
    ended_at: datetime | None = None
    used_at: datetime | None = None  # by a session


class BuildFiles:
    """By a key that is fit for a file's name. Every method blocks."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "builds"

    def load(self) -> dict[str, Build]:
        """One that cannot be read is built again."""
        builds = {}
        for path in self._folder.glob("*.json"):
            with suppress(OSError, msgspec.DecodeError):
                builds[path.stem] = msgspec.json.decode(path.read_bytes(), type=Build)
        return builds

    def save(self, key: str, build: Build) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(draft := self._folder / f"{key}.new", "wb") as file:
            file.write(msgspec.json.encode(build))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._folder / f"{key}.json")

    def delete(self, key: str) -> None:
        (self._folder / f"{key}.json").unlink(missing_ok=True)
