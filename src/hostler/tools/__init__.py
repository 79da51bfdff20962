"""The tools that the server runs for an agent."""

from hostler.tools import bash, edit, glob, grep, read, write
from hostler.tools.base import Tool

BUILTIN: dict[str, Tool] = {
    tool.definition.name: tool
    for tool in (bash.bash, read.read, write.write, edit.edit, glob.glob, grep.grep)
}
