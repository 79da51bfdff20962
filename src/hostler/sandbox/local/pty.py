"""The server's end of a pseudo-terminal in a sandbox's own /dev/pts."""

import fcntl
import os
import struct
import termios
from collections.abc import Callable
from contextlib import ExitStack

from hostler.sandbox.base import SandboxUnavailable
from hostler.sandbox.local.pipe import LocalPipe
from hostler.sandbox.local.procfs import Procfs

_TIOCGPTN, _TIOCSPTLCK, _TIOCGPTPEER = 0x80045430, 0x40045431, 0x5441
_IUTF8 = 0o40000
_FLAGS = os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK | os.O_CLOEXEC


class LocalTty(LocalPipe):
    """The server holds the inner end too, so that reading never fails while no program does."""

    def __init__(self, procfs: Procfs, on_close: Callable[[LocalPipe], None]) -> None:
        with ExitStack() as undo:
            try:
                # Nothing inside can change /dev, so no link in this path is the sandbox's.
                undo.callback(os.close, outer := procfs.open("1/root/dev/pts/ptmx", _FLAGS))
                fcntl.ioctl(outer, _TIOCSPTLCK, bytes(4))
                (number,) = struct.unpack("I", fcntl.ioctl(outer, _TIOCGPTN, bytes(4)))
                undo.callback(os.close, inner := fcntl.ioctl(outer, _TIOCGPTPEER, _FLAGS))
                if os.geteuid() == 0:
                    os.fchown(inner, *procfs.user())
                modes = termios.tcgetattr(inner)
                modes[0] |= _IUTF8
                termios.tcsetattr(inner, termios.TCSANOW, modes)
            except (OSError, termios.error) as error:
                raise SandboxUnavailable(f"The sandbox has no terminal to give: {error}") from None
            undo.pop_all()
        self._inner = inner
        super().__init__(outer, f"/dev/pts/{number}", on_close)

    def resize(self, columns: int, rows: int) -> None:
        if self._fd >= 0:
            fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def abandon(self) -> None:
        self.close()

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._inner)
            super().close()

    def _reopen(self, mode: int) -> None:
        """Opening it again would make another terminal."""
