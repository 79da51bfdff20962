"""hostler run --plan"""

import re
from typing import Annotated

import typer

from hostler.cli import lookup
from hostler.cli.client import Client
from hostler.cli.own_agent import fitted, own_agent
from hostler.cli.text import Json
from hostler.core.presets import PRESETS, Preset

PlanOption = Annotated[
    bool, typer.Option("--plan", help="Plan first, and give the steps to a team of agents.")
]
ReviewOption = Annotated[
    bool, typer.Option("--review-plan", help="The same, and ask before each plan runs.")
]


def session_fields(
    client: Client, body: Json, chosen: Preset | Json, *, review: bool, browser: bool | None
) -> Json:
    """A saved agent keeps its own team, since a ready-made one could do what it may not."""
    fields: Json = {"plan": {"approve": True} if review else {}}
    if isinstance(chosen, Preset):
        others = _others(client, chosen, body["environment_id"])
        fields["roster"] = [_member(body["agent"], preset, browser) for preset in others]
    return fields


def _member(planner: Json, preset: Preset, browser: bool | None) -> Json:
    """With the planner's model, policies and MCP servers. The final checks are not its to pass."""
    attended = "ask_human" in planner["extensions"]["tools"]
    shared = {k: v for k, v in planner["extensions"].items() if k in ("approvals", "budget")}
    model = planner["model"]["id"]
    own = own_agent(model, preset, ask=False, attended=attended, browser=browser, settings=shared)
    return own | {name: planner[name] for name in ("tools", "mcp_servers")}


def _others(client: Client, planner: Preset, environment_id: str | None) -> list[Preset]:
    """The ready-made agents, less those whose packages the environment lacks."""
    listed: list[str] = []
    if environment_id:
        config: Json = client.get(f"{lookup.ENVIRONMENTS}/{environment_id}")["config"]
        listed = (config.get("packages") or {}).get("pip") or []
    names = {re.split(r"[^\w.-]", package)[0].lower() for package in listed}
    others = (one for one in PRESETS.values() if one.name != planner.name)
    return [fitted(client, one, environment_id) for one in others if names.issuperset(one.pip)]
