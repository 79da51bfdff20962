"""The hosts of package registries, as the package managers on this machine name them.

Each is asked twice: as the operator set it up, which finds mirrors, and with no settings, which
finds the defaults that a sandbox has. No sandbox is asked, since its agent could choose the answer.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from hostler.net import hosts

_URL = re.compile(r"https?://(?:[^\s/]*@)?([A-Za-z0-9.-]+)(?::([0-9]+))?")
_ANSWER_SECONDS = 20

# pip knows where its default index keeps files. A Python without pip may have it as a wheel.
_PIP = """
import contextlib, glob, sys
with contextlib.suppress(ImportError):
    import ensurepip
    sys.path += glob.glob(ensurepip.__path__[0] + "/_bundled/pip-*.whl")
from pip._internal.configuration import Configuration
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
(settings := Configuration(False)).load()
for name, value in settings.items():
    for name, value in value.items() if isinstance(value, dict) else [(name, value)]:
        if name.endswith(("index-url", "find-links")):
            print(value)
"""
_QUESTIONS = (
    (sys.executable, "-c", _PIP),
    ("python3", "-c", _PIP),
    ("npm", "config", "get", "registry", "--no-update-notifier"),
    ("apt-get", "update", "--print-uris"),
    ("go", "env", "GOPROXY", "GOSUMDB"),
    ("gem", "sources", "--list"),
)


class Registries:
    def __init__(self, configured: Sequence[str]) -> None:
        self._configured = configured
        self._finding: asyncio.Future[list[str]] | None = None

    async def hosts(self) -> list[str]:
        """As patterns. They are found once."""
        if self._finding is None:
            self._finding = asyncio.get_running_loop().run_in_executor(None, self._find)
        return await asyncio.shield(self._finding)

    def _find(self) -> list[str]:
        found = set(self._configured)
        with suppress(OSError), tempfile.TemporaryDirectory() as empty:
            bare = {"PATH": os.environ.get("PATH", os.defpath), "HOME": empty}
            with ThreadPoolExecutor(len(_QUESTIONS)) as pool:
                answers = [
                    (question[0], pool.submit(_ask, question, environment, empty))
                    for environment in (os.environ, bare | {"PIP_CONFIG_FILE": os.devnull})
                    for question in _QUESTIONS
                ]
            for program, answer in answers:
                found.update(_hosts_in(program, answer.result()))
        with suppress(OSError):
            found.update(_cargo_hosts())
        return sorted(found)


def _ask(argv: Sequence[str], environment: Mapping[str, str], folder: str) -> str:
    try:
        return subprocess.run(
            argv,
            env=environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _hosts_in(program: str, answer: str) -> Iterator[str]:
    if program == "go":  # its checksum database is a bare name, on the last line
        answer = re.sub(r"(?m)^(?=[a-z0-9-]+\.)", "https://", answer)
    if program == "apt-get":
        for listing in set(re.findall(r"mirror\+file:(/\S+?)/dists/", answer)):
            with suppress(OSError):
                answer += Path(listing).read_text(errors="replace")
    for host, port in _URL.findall(answer):
        for each in (int(port),) if port else (80, 443):
            yield hosts.join(host, each)
        if program == "gem":  # it is sent on to an index below its source
            yield f"*.{host}:443"


def _cargo_hosts() -> Iterator[str]:
    """Cargo cannot print its default index, so that is read from the program itself."""
    home = Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
    with suppress(OSError):
        settings = (home / "config.toml").read_text(errors="replace")
        yield from _hosts_in("cargo", " ".join(re.findall(r"""["']sparse\+\S+""", settings)))
    program = _ask(("rustup", "which", "cargo"), os.environ, "/").strip() or shutil.which("cargo")
    if not program:
        return
    with open(program, "rb") as file:
        tail = b""
        while piece := file.read(2**20):
            if found := re.search(rb"sparse\+https://index\.([a-z.]+)/", tail + piece):
                yield f"*.{found[1].decode()}:443"  # crates come from a host beside the index
                return
            tail = piece[-100:]
