"""A skill as one session has it."""

import posixpath
import zlib

from msgspec import Struct

from hostler.core.skills import Header, SkillVersion

# An agent's skill has a .gitignore that starts so. It also keeps the folder out of every diff.
MARK = "# Put here by Hostler:"


class Skill(Struct, frozen=True):
    """One of the workspace's has no `version`, and without a sandbox none has a `path`."""

    header: Header
    instructions: str
    path: str | None
    version: SkillVersion | None = None

    @property
    def name(self) -> str:
        return self.header.name

    @property
    def fingerprint(self) -> int:
        return zlib.crc32(self.instructions.encode())

    def whole(self) -> str:
        folder = f' folder="{posixpath.dirname(self.path)}"' if self.path else ""
        return f'<skill name="{self.name}"{folder}>\n{self.instructions}\n</skill>'
