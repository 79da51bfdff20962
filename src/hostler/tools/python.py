"""The python tool."""

from typing import Annotated

from msgspec import Meta, Struct

from hostler.sandbox.python import PYTHON
from hostler.tools.base import ToolContext, ToolOutput
from hostler.tools.define import tool
from hostler.tools.shells import ShellTool, TimeoutMs

_INTERPRETER = ShellTool(
    PYTHON, "interpreter", "code", "it starts in /workspace, without earlier variables or imports"
)


class PythonArguments(Struct):
    code: str = ""
    restart: Annotated[bool, Meta(description="First end the interpreter and its state.")] = False
    timeout_ms: TimeoutMs = 0


@tool(PythonArguments)
async def python(context: ToolContext, arguments: PythonArguments) -> ToolOutput | str:
    """Run Python code in a lasting interpreter that starts in /workspace. Variables and imports
    carry over. You see what it prints and the value of a final expression. Stdin is empty. Long
    output is cut in the middle.
    """
    return await _INTERPRETER.call(context, arguments.code, arguments.restart, arguments.timeout_ms)
