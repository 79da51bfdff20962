"""What holds for the API as a whole, and what it refuses."""

import json
import re

import pytest

from tests.api.openai.talk import BETA, NONE
from tests.conformance.checks import bodies
from tests.conformance.openai.api import API, EVENT_TYPES, NODE_SDK, PRODUCED_ELSEWHERE
from tests.conformance.openai.ways import FAR_OFF, HOSTED, zipped
from tests.support.tools import ROOT, require
from tests.vaults.support import bearer

NOT_JSON = {"idempotency_key", "output_type", "tool_handlers", "file", "files"}
FORMS = {"files.create", "skills.create", "skills.versions.create"}
FORMS.add("beta.agents.environments.files.create")  # two overloads, which its own test sends
WITH_BODIES = [
    each
    for each in API.operations
    if each.method == "POST" and each.name not in FORMS and each.parameters
]
# Each needs OpenAI's own service, or a setting. Anything else that is unsupported is a gap.
MAY_BE_REFUSED = re.compile(
    "managed desktop|automatic review|access programs|Codex's plugins|the webhook event|the prices"
)
HINTS = ["compaction.async", "programmatic_tool_calling", "include_obfuscation", "fleet_id"]
MISREAD = re.compile(
    r"unknown field|Invalid (enum )?value|Expected `[^`]*`, got|no tool of the type"
)
INSTALLS = re.compile(r'"(npm|python|system)": \["')


@pytest.fixture(scope="module")
async def rig(served, world):
    """A client, what each path's ids can be, and what each body needs besides its sample."""
    async with served.http() as http:
        http.headers.update(BETA)

        async def make(path, **body):
            response = await http.post(f"/openai/v1/{path}", json=body)
            assert response.is_success, response.text
            return response.json()["id"]

        # An unknown model or vault is found last, so the body is read and nothing is started.
        session = {"agent": {"model": "x"}, "environment": NONE, "input": "Go."}
        real = session | {"agent": {"model": "mock"}}
        ids = {"session_id": await make("agents/sessions", **real)}
        target = {
            "type": "existing_session",
            "session_id": ids["session_id"],
            "instructions": "Go.",
        }
        needs = {
            "beta.agents.create": {"model": "mock"},
            "beta.agents.sessions.create": session,
            "beta.agents.environments.create": {"environment": HOSTED, "vault_ids": ["x"]},
            "beta.agents.automations.create": {"name": "a", "type": "once", "run_at": FAR_OFF},
            "beta.agents.memory_stores.notes.create": {"path": "a", "content": "a"},
            "beta.agents.memory_stores.notes.update": {"content": "a", "expected_revision": 1},
            "beta.agents.vaults.credentials.create": {
                "name": "a",
                "auth": bearer(world.provider.url),
            },
            "webhooks.create": {"name": "a", "url": "x", "event_types": []},
        }
        needs["beta.agents.automations.create"]["target"] = target
        ids["agent_id"] = await make("agents", model="mock")
        ids["automation_id"] = await make(
            "agents/automations", **needs["beta.agents.automations.create"]
        )
        ids["environment_template_id"] = await make("agents/environments/templates")
        ids["vault_id"] = await make("vaults")
        yield http, ids, needs


@pytest.mark.parametrize("operation", WITH_BODIES, ids=lambda operation: operation.name)
async def test_every_field_alternative_and_null_is_understood(rig, operation):
    http, ids, needs = rig
    path = re.sub(r"\{(\w+)\}", lambda name: ids.get(name[1], "x"), operation.path)
    arguments = {k: t for k, t in operation.parameters.items() if k not in NOT_JSON}
    complaints = {}
    for sample in bodies(arguments):
        body = needs.get(operation.name, {}) | sample
        if operation.name.endswith("sessions.create") and sample.get("agent"):
            body["agent"] = {"model": "x"} | sample["agent"]
        if INSTALLS.search(text := json.dumps(body).replace('"async_"', '"async"')):
            continue
        response = await http.post(
            f"/openai/v1{path}", content=text.replace('"data": "x"', '"data": ""')
        )
        error = response.json()["error"] if response.is_error else {"message": "", "code": None}
        refused = error["code"] == "unsupported_feature"
        if (
            response.status_code >= 500
            or MISREAD.search(error["message"])
            or (refused and not MAY_BE_REFUSED.search(error["message"]))
        ):
            complaints.setdefault(error["message"], sample)
    assert complaints == {}


async def test_the_desktop_is_refused(agents, witness, start):
    tools = [{"type": "computer_use", "include_screenshots": True}]
    with witness.refuses("no managed desktop", "PersistedAgentToolConfigParamComputerUse.*"):
        await agents.create(model="mock", tools=tools)
    with witness.refuses("no managed desktop", "AgentToolConfigParamComputerUse.*"):
        await start(agent={"model": "mock", "tools": tools})
    with witness.refuses("no managed desktop"):
        await start(environment=HOSTED | {"desktop": {"enabled": True}})

    talk, sign_in = await start(), {"type": "browser_authentication"}
    fields = [{"field_id": "name", "value": "ada"}]
    for response in (
        sign_in | {"action": "submit", "fields": fields, "selected_option": "password"},
        sign_in | {"action": "cancel"},
        {"type": "browser_origin_access", "decision": "deny"},
    ):
        kind = "agent.session.input.computer_use_approval_request_result"
        with witness.refuses("no managed desktop", "*"):
            await talk.send({"type": kind, "request_id": "r", "response": response})


async def test_openais_other_services_are_refused(witness, start):
    plugin = {"type": "inline", "name": "p", "description": "p", "source": zipped("p")}
    with witness.refuses("plugins", "HostedPluginParam.*"):
        await start(environment=HOSTED | {"plugins": [plugin]})
    with witness.refuses("automatic review"):
        await start(review="auto_review")


def test_the_manual_has_the_hints_and_the_count():
    page = (ROOT / "docs/openai.md").read_text()

    assert [name for name in HINTS if f"`{name}`" not in page] == []
    assert f"{len(API.operations)} operations, {len(API.fields)} of" in page


def test_the_nullable_fields_are_known():
    require(NODE_SDK.exists(), "OpenAI's Node SDK")
    assert "subagent_id" in API.required["Turn"]


@pytest.mark.parametrize(("kind", "path"), PRODUCED_ELSEWHERE.items())
def test_the_other_events_are_produced_elsewhere(kind, path):
    assert kind in EVENT_TYPES
    assert f'{kind.removeprefix("agent.session.")}"' in (ROOT / "tests" / path).read_text()
