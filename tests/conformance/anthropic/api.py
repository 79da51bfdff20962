"""The Managed Agents API, as the installed SDK has it."""

from pathlib import Path

from anthropic import AsyncAnthropic

from tests.conformance import shapes, walk
from tests.conformance.witness import Api
from tests.support.tools import OTHER_SDKS

# Anything else that appears under `client.beta` is a gap until it is tested or named here.
LEFT_OUT = {
    "beta.messages": "The model's own API. Hostler calls models and does not serve them",
    "beta.models": "Not part of Managed Agents. It is served, and tested with the model cards",
    "beta.tunnels": "They let the hosted service into a private network, where Hostler already is",
    "beta.organization": "Administration of an account with Anthropic",
    "beta.compliance": "Review of an account with Anthropic",
    "beta.user_profiles": "Attribution of model requests to end users, for Anthropic's records",
}

TOLERATED = {
    "extra AsyncPageCursor.prev_page": "Lists can be walked backwards, as that of sessions can",
    "extra AsyncPageCursor.has_more": "Older SDKs page files and skills with it",
    "extra AsyncPageCursor.first_id": "Likewise",
    "extra AsyncPageCursor.last_id": "Likewise",
}

API = Api(
    name="Managed Agents API",
    folder=Path(__file__).parent,
    operations=list(walk.operations(AsyncAnthropic(api_key="unused").beta, "beta", LEFT_OUT)),
    required=shapes.required_fields(OTHER_SDKS / "node_modules/@anthropic-ai/sdk/resources/beta"),
    hints={"betas", "workspace_id"},
    tolerated=TOLERATED,
)
