"""Memory cgroups, version 1 or 2, where the server may make them."""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

_SERVER_LEAF = "hostler-server"


class Cgroups:
    """A folder with one cgroup for each sandbox."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._v2 = (path.parent / "cgroup.controllers").exists()

    def create(self) -> None:
        self.path.mkdir()
        if self._v2:
            _write(f"{self.path}/cgroup.subtree_control", "+memory")

    def add(self, name: str, memory_mb: int) -> int:
        """Returns a descriptor. A process joins the new cgroup by writing 0 to it."""
        group, limit = f"{self.path}/{name}", str(memory_mb * 2**20)
        os.mkdir(group)
        _write(f"{group}/{'memory.max' if self._v2 else 'memory.limit_in_bytes'}", limit)
        with suppress(FileNotFoundError):  # swap is not accounted for
            if self._v2:
                _write(f"{group}/memory.swap.max", "0")
            else:
                _write(f"{group}/memory.memsw.limit_in_bytes", limit)
        # Unlike `cgroup.procs`, `tasks` takes no lock that every fork on the machine needs.
        return os.open(f"{group}/{'cgroup.procs' if self._v2 else 'tasks'}", os.O_WRONLY)

    def remove(self, name: str) -> None:
        with suppress(OSError):
            os.rmdir(self.path / name)

    def remove_all(self) -> None:
        """Waits a little, for the processes of a server that was killed a moment ago."""
        for _ in range(40):
            try:
                for child in filter(Path.is_dir, self.path.iterdir()):
                    child.rmdir()
                self.path.rmdir()
            except OSError as error:
                if error.errno == errno.EBUSY:
                    time.sleep(0.05)
                    continue
            return


def find_parent(proc: Path = Path("/proc/self")) -> Path | None:
    """A cgroup whose children can have memory limits: the server's own, if possible."""
    own: dict[str, str] = {}
    for line in (proc / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        own |= dict.fromkeys(controllers.split(","), path)
    for line in (proc / "mountinfo").read_text(errors="replace").splitlines():
        fields = line.split()
        root, top, kind, options = fields[3], Path(fields[4]), fields[-3], fields[-1].split(",")
        with suppress(OSError, ValueError, KeyError):
            if kind == "cgroup" and "memory" in options:
                return top / Path(own["memory"]).relative_to(root)
            if kind == "cgroup2" and _lists_memory(top / "cgroup.controllers"):
                return _parent_v2(top / Path(own[""]).relative_to(root), top)
    return None


def _parent_v2(own: Path, top: Path) -> Path:
    if own.name == _SERVER_LEAF:
        return own.parent
    # A cgroup with limited children may hold no process, so a server that is alone moves down.
    with suppress(OSError):
        alone = (own / "cgroup.procs").read_text().split() == [str(os.getpid())]
        if alone and _lists_memory(own / "cgroup.controllers"):
            (own / _SERVER_LEAF).mkdir(exist_ok=True)
            _write(f"{own}/{_SERVER_LEAF}/cgroup.procs", "0")
            _write(f"{own}/cgroup.subtree_control", "+memory")
            return own
    return top


def _lists_memory(file: Path) -> bool:
    return "memory" in file.read_text().split()


def _write(path: str, text: str) -> None:
    fd = os.open(path, os.O_WRONLY)
    try:
        os.write(fd, text.encode())
    finally:
        os.close(fd)
