"""Starts a background engine for a data directory that has no owner."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from hostler.cli.local.address import is_owned
from hostler.core.errors import Misconfigured
from hostler.settings import Settings

LOG_FILE = "engine.log"
_LARGEST_LOG = 2**20


class Launcher:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._child: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    def ensure_owner(self) -> None:
        """Call it until the owner answers. Raises Misconfigured if our engine could not start."""
        if child := self._child:
            if child.poll() is None:
                return
            self._child = None
            if child.returncode and not is_owned(self._data_dir):
                raise Misconfigured(self._last_words())
        if not is_owned(self._data_dir):
            try:
                self._child = self._start()
            except OSError as error:
                raise Misconfigured(
                    f"Cannot use {self._data_dir} as the data directory ({error.strerror}). "
                    "Fix its permissions, or pass another --data-dir."
                ) from None

    def forget(self) -> None:
        """The engine has answered, so its later death is no failure to start."""
        self._child = None

    def _start(self) -> subprocess.Popen[bytes]:
        self._data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._data_dir / LOG_FILE
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
            if log.tell() > _LARGEST_LOG:
                log.truncate(0)
            self._log_start = log.seek(0, os.SEEK_END)
            # -P: a module in the working directory must not shadow one of ours.
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "hostler.cli.local", self._data_dir],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # out of reach of Ctrl-C and of a terminal that closes
            )

    def _last_words(self) -> str:
        path = self._data_dir / LOG_FILE
        words = path.read_bytes()[self._log_start :].decode(errors="replace").strip()
        if words and "Traceback" not in words:
            return words
        return f"The engine could not start. See {path}. {words.rpartition(chr(10))[2]}"


@cache
def launcher_for(data_dir: Path) -> Launcher:
    """One for the process, so that an engine that is still loading is not started twice."""
    return Launcher(data_dir)


def is_unused(settings: Settings) -> bool:
    """Whether there is no database yet, and so nothing to list."""
    try:
        (settings.data_dir / "hostler.db").stat()
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        return missing and not (settings.database_url or is_owned(settings.data_dir))
    return False
