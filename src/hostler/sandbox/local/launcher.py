"""The blocking part of starting and stopping a local sandbox."""

import os
import re
import resource
import shutil
import socket
import subprocess
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from hostler.sandbox.base import Limits
from hostler.sandbox.local import bwrap, folders, init_script, rootfs, seccomp, uploads, variables
from hostler.sandbox.local.cgroups import Cgroups
from hostler.sandbox.local.trust import Trust
from hostler.settings import Settings

_OPEN_FILES = 65536
_EXIT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Launch:
    """One bubblewrap process and what it holds on the host."""

    process: subprocess.Popen[bytes]
    channel: socket.socket
    pipes: Path
    owner: int | None
    cgroups: Cgroups | None

    def make_fifos(self, names: list[str], unused: list[str]) -> list[int]:
        for name in unused:
            os.unlink(f"{self.pipes}/{name}")
        with ExitStack() as undo:
            fds = []
            for name in names:
                os.mkfifo(path := f"{self.pipes}/{name}", 0o600)
                fds.append(fd := os.open(path, os.O_RDWR | os.O_NONBLOCK))
                undo.callback(os.close, fd)
                if self.owner is not None:
                    os.fchown(fd, self.owner, self.owner)
            undo.pop_all()
        return fds

    def clean_up(self) -> None:
        """bubblewrap exits after init, and init after every other process in the sandbox."""
        try:
            self.process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.pipes, ignore_errors=True)
        if self.cgroups:
            self.cgroups.remove(self.pipes.name)


class Launcher:
    """Make it and launch in one lasting thread: sandboxes die with the thread that started them."""

    def __init__(self, settings: Settings, base: Path) -> None:
        program = bwrap.find()
        self._settings, self._base, self._count = settings, base, 0
        # Older kernels count a user's processes across the machine, not in each sandbox.
        kernel = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
        self._processes = settings.sandbox_processes if kernel >= [5, 14] else None
        self._shell = init_script.choose_shell()
        script = init_script.script(self._shell, settings, self._processes)
        self.run = folders.RunFolder(base)
        try:
            rootfs.build(self.run.path / "root", script)
            self.trust = Trust(self.run.path / "root")
            self._cgroups = self.run.make_cgroups()
            hidden = rootfs.private_paths(settings.data_dir)
            self._user, self._view = None, str(base)
            if os.geteuid() == 0:
                from hostler.sandbox.local.privileges import Unprivileged

                self._user = Unprivileged(base)
                self._view = self._user.view
            with self._as_user():
                # What that user cannot reach needs no cover, and could not be given one.
                hidden = [path for path in hidden if os.path.exists(path)]
        except BaseException:
            self.run.remove()
            raise
        root = f"{self._view}/{self.run.name}/root"
        self._argv = [program, *bwrap.shared_arguments(root, hidden, settings.sandbox_memory_mb)]
        _allow_more_open_files()

    def limits(self, in_cgroup: bool) -> Limits:
        return Limits(self._settings.sandbox_memory_mb, in_cgroup, self._processes)

    def launch(self, files: str) -> Launch:
        """`files` is the folder for what lasts, relative to the base."""
        self._count += 1
        name, owner = str(self._count), self._user.id if self._user else None
        pipes = f"{self.run.name}/{name}"
        folders.prepare_files(f"{self._view}/{files}", owner)
        folders.make_passage(Path(self._view, pipes))
        rootfs.make_folder(Path(self._view, pipes, uploads.FOLDER))
        self.trust.link(Path(self._view, pipes), None)
        argv = self._argv + bwrap.own_arguments(f"{self._view}/{files}", f"{self._view}/{pipes}")
        with ExitStack() as theirs, ExitStack() as undo:
            channel, far_end = socket.socketpair()
            undo.enter_context(channel)
            theirs.enter_context(far_end)
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            channel.setblocking(False)
            theirs.callback(os.close, members := self._cgroup_members(name))
            filters = [] if (fd := seccomp.open_program()) is None else [fd]
            for fd in filters:
                theirs.callback(os.close, fd)
                argv += ["--add-seccomp-fd", str(fd)]
            with self._as_user():
                process = subprocess.Popen(
                    [*argv, self._shell, rootfs.INIT],
                    stdin=far_end.fileno(),
                    stdout=members,
                    stderr=far_end.fileno(),
                    pass_fds=filters,
                    cwd="/",
                    env={"PATH": variables.SYSTEM_PATH},
                    start_new_session=True,
                )
            undo.pop_all()
        return Launch(process, channel, self._base / pipes, owner, self._cgroups)

    def _as_user(self) -> AbstractContextManager[None]:
        return self._user.assumed() if self._user else nullcontext()

    def _cgroup_members(self, name: str) -> int:
        """Where init writes to join its cgroup. If that fails, it falls back on rlimits."""
        if self._cgroups:
            with suppress(OSError):
                return self._cgroups.add(name, self._settings.sandbox_memory_mb)
        return os.open(os.devnull, os.O_RDONLY)


def _allow_more_open_files() -> None:
    """A sandbox takes six descriptors, and the usual soft limit is 1024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
