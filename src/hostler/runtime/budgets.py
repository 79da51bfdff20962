"""The limits on the work that one message sets off. They hold for any harness."""

from hostler.core.context import TurnFailed
from hostler.core.extensions import Budget
from hostler.core.ids import now
from hostler.core.state import ThreadState


def check_budget(budget: Budget, state: ThreadState) -> None:
    spent = state.spent
    for name, used, limit in (
        ("steps", spent.steps, budget.steps),
        ("cost_usd", spent.usage.cost or 0, budget.cost_usd),
        ("tokens", spent.usage.prompt + spent.usage.output, budget.tokens),
        ("seconds", state.active.read(now()) - spent.since_seconds, budget.seconds),
    ):
        if limit is not None and used >= limit:
            raise TurnFailed(
                "budget",
                f"The turn stopped unfinished at its budget (_oma.budget.{name} is {limit:g}). "
                "Send a message to go on.",
            )
