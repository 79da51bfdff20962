"""A session's `spend_control` field."""

from hostler.api.decoding import Body, refuse
from hostler.api.openai.draft import Draft
from hostler.api.openai.snapshot import Snapshot
from hostler.api.pages import Json


class SpendControl(Body):
    limit: int | None


def apply(draft: Draft, given: SpendControl | None) -> None:
    """At creation and in an update."""
    refuse(given and given.limit is not None, "spend_control", "spending limits")


def render(snapshot: Snapshot) -> Json:
    return {"limit": None, "consumed": None}
