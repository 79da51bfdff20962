import subprocess
import sys
from typing import Annotated, Literal

import pytest
from anthropic.types import beta
from msgspec import Meta, Struct

from hostler.tools import BUILTIN
from hostler.tools.base import ToolContext, ToolError
from hostler.tools.define import tool
from tests.sandbox.support import Agent


def test_only_tools_that_change_nothing_may_run_again() -> None:
    assert [(name, tool.read_only) for name, tool in BUILTIN.items()] == [
        ("bash", False),
        ("read", True),
        ("write", False),
        ("edit", False),
        ("glob", True),
        ("grep", True),
    ]


@pytest.mark.parametrize("name", BUILTIN)
def test_inputs_agree_with_the_official_sdk(name: str) -> None:
    model = getattr(beta, f"BetaManagedAgentsAgentToolset20260401{name.title()}Input")
    theirs, ours = model.model_json_schema(), BUILTIN[name].definition.schema
    assert set(ours.get("required", [])) == set(theirs.get("required", []))
    assert {key: field["type"] for key, field in ours["properties"].items()} == {
        key: field.get("anyOf", [field])[0]["type"] for key, field in theirs["properties"].items()
    }


def test_importing_the_tools_loads_nothing_heavy() -> None:
    program = "import sys, hostler.tools; print({'PIL', 'ctypes'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


class Step(Struct):
    """For maintainers."""

    title: str
    default: Literal["no", "yes"] = "no"


class Nested(Struct):
    steps: Annotated[list[Step], Meta(description="In order.")]


@tool(Nested)
async def nested(context: ToolContext, arguments: Nested) -> str:
    return "ran"


def test_nested_arguments_are_inlined() -> None:
    fields = {"title": {"type": "string"}, "default": {"enum": ["no", "yes"], "type": "string"}}
    step = {"type": "object", "properties": fields, "required": ["title"]}
    assert nested.definition.schema == {
        "type": "object",
        "properties": {"steps": {"description": "In order.", "type": "array", "items": step}},
        "required": ["steps"],
    }


@pytest.mark.parametrize("steps", [None, [{}], [{"title": "\ud800"}]])
async def test_bad_arguments_are_invalid_input_at_any_depth(agent: Agent, steps: object) -> None:
    with pytest.raises(ToolError) as raised:
        await nested.run(agent, {"steps": steps})
    assert raised.value.kind == "invalid_input"
