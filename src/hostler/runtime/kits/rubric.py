"""Shows the agent its standing outcome. In the system prompt, no compaction can lose it."""

from collections.abc import Sequence

from hostler.core.records import Input, OutcomeSet
from hostler.runtime.kits.base import Kit
from hostler.runtime.outcomes import GRADED


class Rubric(Kit):
    _shown: str | None = None

    async def before_step(self, messages: Sequence[Input]) -> None:
        goal = self.thread.state.standing_goal
        if (wanted := goal.defined_in if goal and goal.is_open else None) == self._shown:
            return
        found = await self.context.find(wanted) if wanted else None
        outcome = found.outcome if isinstance(found, OutcomeSet) else None
        self.briefing, self._shown = f"{GRADED}\n\n{outcome.rubric}" if outcome else "", wanted
