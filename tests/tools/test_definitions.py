import subprocess
import sys

import pytest
from anthropic.types import beta

from hostler.tools import BUILTIN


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
