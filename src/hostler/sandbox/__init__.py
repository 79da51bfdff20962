"""Isolated computers for sessions."""

from collections.abc import Callable

from hostler.core.errors import Misconfigured
from hostler.sandbox.base import Sandboxes
from hostler.settings import Settings

ENTRY_POINTS = "hostler.sandboxes"


def load_sandboxes(settings: Settings) -> Sandboxes:
    """The back end that `settings.sandbox` names. Nothing starts until it is first used."""
    if settings.sandbox == "local":
        from hostler.sandbox.local.backend import LocalSandboxes

        return LocalSandboxes(settings)

    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINTS)
    if settings.sandbox not in installed.names:
        raise Misconfigured(
            f"There is no sandbox back end named {settings.sandbox!r}. Install the package that "
            f"has it, or set HOSTLER_SANDBOX to one of: {', '.join(['local', *installed.names])}."
        )
    make: Callable[[Settings], Sandboxes] = installed[settings.sandbox].load()
    return make(settings)
