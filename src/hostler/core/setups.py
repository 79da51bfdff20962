"""What is done in each new sandbox of an environment, before its agent starts.

A field called `sealed...` holds the id of a value that is kept apart, encrypted.
"""

from typing import Literal

from msgspec import Struct

from hostler.core.skills import SkillChoice

SandboxStatus = Literal["pending", "connected", "disconnected", "suspended", "failed"]


class SetupFile(Struct, frozen=True):
    """Of an upload, or of bytes that came inline."""

    id: str
    path: str
    size: int
    file_id: str | None = None
    sealed_data: str | None = None


class SetupSkill(Struct, frozen=True):
    """A saved skill, or a zip that came inline."""

    name: str
    description: str
    choice: SkillChoice | None = None
    sealed_zip: str | None = None


class Command(Struct):
    script: str
    folder: str


class Setup(Struct, frozen=True):
    files: tuple[SetupFile, ...] = ()
    skills: tuple[SetupSkill, ...] = ()
    skill_folders: tuple[str, ...] = ()  # searched as the workspace's own are
    sealed_variables: str = ""
    sealed_commands: str = ""

    @property
    def sealed_ids(self) -> set[str]:
        inline = [one.sealed_data for one in self.files] + [one.sealed_zip for one in self.skills]
        return set(filter(None, [*inline, self.sealed_variables, self.sealed_commands]))


class WorkerFolders(Struct, frozen=True):
    """Where the user says things are on a worker. Only the model can look, so it is told."""

    project: str
    skills: tuple[str, ...] = ()


def sandbox_id(session_id: str) -> str:
    """What a session's sandbox is called as a thing of its own. It needs no row."""
    return "env_" + session_id.removeprefix("sesn_")


def session_id_of(sandbox: str) -> str:
    return "sesn_" + sandbox.removeprefix("env_")
