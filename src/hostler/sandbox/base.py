"""The Sandbox seam."""

from typing import Protocol

from hostler.core.specs import Environment


class SandboxUnavailable(Exception):
    """No isolation can be had here. The message says how to get it."""


class Sandbox(Protocol):
    """One session's computer."""


class Sandboxes(Protocol):
    """A back end. It keeps one sandbox per session, and the session's files when that stops."""

    async def open(self, session_id: str, environment: Environment) -> Sandbox:
        """The session's live sandbox, started if need be. Raises SandboxUnavailable."""

    def warm(self, environment: Environment) -> None:
        """A hint that sessions of this environment will soon want sandboxes. Returns at once."""

    async def release(self, session_id: str) -> None:
        """Stop the session's processes and keep its files."""

    async def destroy(self, session_id: str) -> None:
        """Stop the session's processes and delete its files."""

    async def check(self) -> None:
        """Start and stop a trial sandbox. Raises SandboxUnavailable."""

    async def close(self) -> None:
        """Release every sandbox."""
