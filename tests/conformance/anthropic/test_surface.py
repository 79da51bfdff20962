"""What holds for the API as a whole."""

import re
from functools import reduce

import pytest
from anthropic.types.beta import BetaManagedAgentsVault
from anthropic.types.beta.sessions import BetaManagedAgentsStreamSessionEvents

from tests.conformance import shapes, walk
from tests.conformance.anthropic.api import API, LEFT_OUT
from tests.conformance.checks import bodies, misread
from tests.support.tools import ROOT, require

# These are sent in the query or as a form, and their tests show each one's effect.
NOT_JSON = {"view", "file", "files", "desired_ttl_seconds", "expected_last_heartbeat"}
FORMS = {"beta.files.upload", "beta.skills.create"}
# The types allow these, but there is nothing that they could mean.
INCOMPLETE = {
    "beta.memory_stores.memories.create": {"content": None},
    "beta.memory_stores.memories.update": {"precondition": {"type": "content_sha256"}},
}
WITH_BODIES = [
    each
    for each in API.operations
    if each.method == "POST" and each.name not in FORMS and API.arguments(each).keys() - NOT_JSON
]


@pytest.mark.parametrize("operation", WITH_BODIES, ids=lambda operation: operation.name)
async def test_every_field_alternative_and_null_is_understood(own, operation):
    arguments = {k: t for k, t in API.arguments(operation).items() if k not in NOT_JSON}
    wanted = [body for body in bodies(arguments) if body != INCOMPLETE.get(operation.name)]
    async with own.http() as http:
        assert await misread(http, operation, wanted) == []


async def test_the_hints_change_nothing(beta, agent):
    hints = {"betas": ["no-such-beta"], "workspace_id": "wrkspc_of_the_hosted_service"}

    assert await beta.agents.retrieve(agent.id, **hints) == agent


async def test_what_is_left_out_exists(client):
    assert all(reduce(getattr, name.split("."), client) for name in LEFT_OUT)


def test_the_nullable_fields_are_known():
    assert "archived_at" in require(API.required, "The TypeScript SDK")["BetaManagedAgentsAgent"]


def test_the_manual_has_every_operation_and_event():
    page = (ROOT / "docs/compatibility.md").read_text()
    rows = re.findall(r"^\| `([\w.]+)` \| ((?:`\w+`(?:, )?)+) \|", page, re.MULTILINE)
    listed = {f"beta.{base}.{name}" for base, names in rows for name in re.findall(r"\w+", names)}
    events = walk.choices(BetaManagedAgentsStreamSessionEvents)
    kinds = [next(walk.samples(event.model_fields["type"].annotation)) for event in events]

    assert listed == {operation.name for operation in API.operations}
    assert [kind for kind in kinds if f"`{kind}`" not in page] == []
    assert [name for name in LEFT_OUT if f"`{name.removeprefix('beta.')}`" not in page] == []


async def test_the_checks_notice_what_they_are_for(own):
    raw = {"type": "vault", "id": "v", "display_name": "a", "metadata": {}, "colour": "red"}
    raw |= {"created_at": 1, "updated_at": "2030-01-01T00:00:00Z"}
    required = {"BetaManagedAgentsVault": {"archived_at"}}
    create = next(each for each in API.operations if each.name == "beta.vaults.create")

    assert sorted(shapes.faults(BetaManagedAgentsVault.model_validate(raw), raw, required)) == [
        "absent BetaManagedAgentsVault.archived_at",
        "extra BetaManagedAgentsVault.colour",
        "not RFC 3339 BetaManagedAgentsVault.created_at",
    ]
    async with own.http() as http:
        assert len(await misread(http, create, [{"colour": "red"}, {"display_name": None}])) == 2
