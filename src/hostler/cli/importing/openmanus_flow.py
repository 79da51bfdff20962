"""OpenManus's [runflow], as an agent that plans."""

from hostler.cli.text import Json
from hostler.core.extensions import PLAN
from hostler.core.presets import MADE_FROM, PRESETS

_KEY = "runflow.use_data_analysis_agent"


def flow_from(values: Json, agent: Json, left: dict[str, str]) -> list[Json]:
    """The planner, after the members of its team. Takes its key out of `values`."""
    if (analyses := values.pop(_KEY, None)) is None:
        return []
    if not isinstance(analyses, bool):
        left[_KEY] = "not true or false"
        return []
    tools = [name for name in agent["_oma"]["tools"] if name != "plan"]
    oma = agent["_oma"] | {"harness": PLAN, "tools": tools}
    planner = agent | {"name": f"{agent['name']}-flow", "_oma": oma}
    if not analyses:
        return [planner]
    preset = PRESETS["analyst"]
    analyst = {
        "name": f"{agent['name']}-analyst",
        "description": preset.description,
        "model": agent["model"],
        "system": preset.system,
        "tools": agent["tools"][:1],
        "metadata": {MADE_FROM: preset.name},
        "_oma": {"tools": preset.tools, "budget": oma["budget"]},
    }
    # Threads share one sandbox, so the planner asks for the analyst's environment.
    team = {"type": "coordinator", "agents": [analyst["name"]]}
    return [analyst, planner | {"multiagent": team, "metadata": analyst["metadata"]}]
