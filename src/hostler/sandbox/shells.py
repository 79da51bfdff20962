"""The lasting shells of one sandbox, for any back end."""

from collections.abc import Sequence
from typing import cast

from hostler.sandbox.base import Sandbox
from hostler.sandbox.shell import BASH, Language, Shell


class Shells:
    """A base for a Sandbox. `resumed` says that an earlier sandbox used the same files."""

    def __init__(self, *, resumed: bool) -> None:
        self._resumed = resumed
        self._shells: dict[tuple[str, str], Shell] = {}
        self._spare_shell: Shell | None = None

    async def start_shell(self) -> None:
        """Have one ready for the first thread that asks."""
        self._spare_shell = Shell(cast("Sandbox", self), lost=self._resumed)
        await self._spare_shell.start()

    def shell(self, thread_id: str, language: Language = BASH) -> Shell:
        if (shell := self._shells.get(key := (thread_id, language.program))) is None:
            if language is BASH:
                shell, self._spare_shell = self._spare_shell, None
            shell = shell or Shell(cast("Sandbox", self), language, lost=self._resumed)
            self._shells[key] = shell
        return shell

    async def end_shells(self, thread_id: str) -> None:
        shells = self._shells  # it is replaced if the sandbox ends meanwhile
        for key in [key for key in shells if key[0] == thread_id]:
            await shells.pop(key).restart()

    def _forget_shells(self) -> None:
        """When it has ended. They refer to it, so it would stay until a full collection."""
        self._shells, self._spare_shell = {}, None

    def _shell_labels(self) -> list[int | None]:
        shells = [shell for key, shell in self._shells.items() if key[1] == BASH.program]
        return [shell.label for shell in (*shells, self._spare_shell) if shell]

    def _holds_more_than_idle_shells(self, trees: Sequence[int]) -> bool:
        """`trees` has, for each process but the first, the label of the one it descends from."""
        shells = [*self._shells.values(), self._spare_shell]
        idle = {shell.idle_label for shell in shells if shell} - {None}
        return len(trees) > len(idle.intersection(trees))
