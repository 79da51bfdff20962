"""Python as a shell's language."""

from collections.abc import Mapping
from importlib.resources import files

from hostler.sandbox.shell import Language
from hostler.sandbox.shell_loop import ABORT_SIGNAL

_LOOP = files("hostler.sandbox").joinpath("python_loop.py").read_bytes()


def _boot(commands: str, statuses: str) -> tuple[list[str], bytes]:
    program = _LOOP + f"serve({commands!r}, {statuses!r}, {ABORT_SIGNAL})".encode()
    reader = (
        "import sys; sys.path = [path for path in sys.path if path]; "
        f"exec(compile(open({commands!r}, 'rb').read({len(program)}), '<hostler>', 'exec'), {{}})"
    )
    # With -u, C's stdio is unbuffered too.
    return ["-u", "-c", reader], program


def _assign(changes: Mapping[str, str | None]) -> str:
    environ = "__import__('os').environ"
    return "".join(
        f"{environ}.pop({name!a}, None) and None\n"
        if value is None
        else f"{environ}[{name!a}] = {value!a}\n"
        for name, value in changes.items()
    )


PYTHON = Language("python3", _boot, _assign)
