"""A session's `spend_control` field."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.openai.draft import Draft
from hostler.api.openai.snapshot import Snapshot
from hostler.api.pages import Json
from hostler.core.errors import Invalid, Unsupported
from hostler.core.specs import SessionAgent
from hostler.runtime import budgets


class SpendControl(Body):
    limit: Annotated[int, Meta(ge=1, lt=budgets.MOST_USD * 100)] | None


def apply(draft: Draft, given: SpendControl | None) -> None:
    """At creation and in an update. The SDK's streams wait for a turn's end, so none may pause."""
    usd = given.limit / 100 if given and given.limit else None
    draft.settings |= {"budget_usd": usd, "budget_ends_turn": usd is not None}


def sets_limit(given: object) -> bool:
    return isinstance(given, SpendControl) and given.limit is not None


async def require_prices(call: Call, agent: SessionAgent, graders: Sequence[str] = ()) -> None:
    try:
        await budgets.require_prices(call.runtime, call.caller.tenant, agent, graders)
    except Invalid as error:
        raise Unsupported(error.message, param="spend_control") from None


def cents(usd: float) -> int:
    """Of a limit, which /v1/oma/ may have set finer."""
    return max(round(usd * 100), 1)


def render(snapshot: Snapshot) -> Json:
    limit, cost = snapshot.session.budget_usd, snapshot.usage.cost or 0
    consumed = None if snapshot.unpriced else int(round(cost * 100, 7))
    return {"limit": limit and cents(limit), "consumed": consumed}
