"""Standard input: a person at a terminal, or text from a pipe."""

import errno
import os
import select
import sys
import threading
from typing import TextIO

from hostler.cli.text import note

PIPE_PATIENCE_SECONDS = 1


def in_foreground(fd: int) -> bool:
    """Whether `fd` is a terminal that we may read. A background job that tried would be stopped."""
    try:
        return os.isatty(fd) and os.tcgetpgrp(fd) == os.getpgrp()
    except OSError as error:
        return error.errno == errno.ENOTTY  # not our controlling terminal, so no job control


def keyboard(piped: bool) -> TextIO | None:
    """Where a person who sees standard error types, if there is one."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        return None
    if not piped:
        return sys.stdin if in_foreground(0) else None
    try:
        terminal = open("/dev/tty")  # noqa: SIM115 - used until the process ends
    except OSError:
        return None
    return terminal if in_foreground(terminal.fileno()) else None


def piped_text(*, wait: bool) -> str:
    """Schedulers and agents leave a silent pipe open, so without `wait` it gets only a moment."""
    if sys.stdin.isatty():
        return ""
    if not (wait or select.select([sys.stdin], [], [], PIPE_PATIENCE_SECONDS)[0]):
        note("Standard input is silent, so it is left out. Add - to the task to wait for it.")
        return ""
    hint = threading.Timer(PIPE_PATIENCE_SECONDS, note, ["Waiting for standard input to end."])
    hint.start()
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace").rstrip()
    finally:
        hint.cancel()
