"""A session's budget, which this API gives in cents."""

from typing import Annotated, Literal

from msgspec import Meta

from hostler.api.decoding import Body
from hostler.api.pages import Json


class Money(Body):
    amount: Annotated[str, Meta(pattern=r"\A[1-9][0-9]{0,11}\Z")]
    currency: Literal["USD"]


class BudgetParam(Body):
    type: Literal["limit"]
    max_list_cost: Money

    @property
    def usd(self) -> float:
        return int(self.max_list_cost.amount) / 100


def render_money(usd: float) -> Json:
    return {"amount": f"{usd * 100:.0f}", "currency": "USD"}


def render_budget(usd: float | None) -> Json | None:
    return None if usd is None else {"type": "limit", "max_list_cost": render_money(usd)}
