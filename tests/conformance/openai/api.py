"""The Agents API, as OpenAI's installed SDK has it."""

from functools import reduce
from pathlib import Path

from openai import AsyncOpenAI
from openai.types.beta import AgentSessionEvent

from tests.conformance import shapes, walk
from tests.conformance.witness import Api
from tests.support.tools import OTHER_SDKS

RESOURCES = ("beta.agents", "files", "skills", "webhooks")
LEFT_OUT = {"files.retrieve_content": "A deprecated name for files.content"}
NODE_SDK = OTHER_SDKS / "node_modules/openai"

EVENT_TYPES = walk.event_types(AgentSessionEvent)
# These need a worker, or a server with short delays. Each file has a test that waits for its event.
PRODUCED_ELSEWHERE = {
    "agent.session.environment.suspended": "openai_environments/test_hosted.py",
    "agent.session.environment.reset": "openai_environments/test_hosted.py",
    "agent.session.environment.disconnected": "openai_environments/test_self_hosted.py",
}

TOLERATED = {
    "extra Async*Page.object": "The hosted service's lists have these, and the SDK ignores them",
    "extra Async*Page.first_id": "Likewise",
    "extra Async*Page.last_id": "Likewise",
}

_CLIENT = AsyncOpenAI(api_key="unused")
API = Api(
    name="OpenAI Agents API",
    folder=Path(__file__).parent,
    operations=[
        operation
        for name in RESOURCES
        for operation in walk.operations(reduce(getattr, name.split("."), _CLIENT), name, LEFT_OUT)
    ],
    required=shapes.required_fields(NODE_SDK / "resources/beta/agents"),
    tolerated=TOLERATED,
    events=EVENT_TYPES - PRODUCED_ELSEWHERE.keys(),
)
