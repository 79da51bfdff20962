"""Outcomes: work that goes on until a grader is satisfied. A stored format."""

from datetime import datetime
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from hostler.core.content import Content
from hostler.core.usage import Usage

Judgement = Literal["satisfied", "needs_revision", "failed"]
Result = Judgement | Literal["max_iterations_reached", "interrupted"]
Stage = Result | Literal["pending", "running", "evaluating"]

LONGEST = 262_144  # characters of a description or a rubric
LONGEST_FILE = 4 * LONGEST + 4
DEFAULT_ITERATIONS, MOST_ITERATIONS = 3, 20
MOST_KEPT = 50  # goals in a session's state, which every commit stores


class Outcome(Struct):
    """Without a `model`, the grader has the agent's.

    A standing outcome has no description, since each turn brings its own task.
    """

    id: str
    description: str
    rubric: str
    max_iterations: int
    model: str | None = None
    parts: list[Content] | UnsetType = UNSET  # of a rubric that came in parts, images included


class Goal(Struct, omit_defaults=True):
    """Where an outcome stands. Its texts stay in the records that it names."""

    outcome_id: str
    defined_in: str
    stage: Stage
    iteration: int = 0
    explained_in: str | None = None
    completed_at: datetime | None = None
    most: int | None = None  # evaluations of a standing outcome, over all its turns
    # Of the evaluation under way:
    started_in: str | None = None
    grader: str | None = None
    graded_in: str | None = None
    usage: Usage | None = None

    @property
    def is_open(self) -> bool:
        return self.completed_at is None

    @property
    def is_standing(self) -> bool:
        return self.most is not None

    @property
    def is_due(self) -> bool:
        """Whether there is work that it has yet to judge."""
        return self.is_open and self.stage in ("running", "evaluating")

    def end_evaluation(self, record_id: str, result: Result, at: datetime) -> None:
        self.explained_in = record_id
        self.started_in = self.grader = self.graded_in = self.usage = None
        if self.most is not None:
            self.stage = "running" if result == "needs_revision" else result
            self.iteration += 1
            self.completed_at = at if self.iteration >= self.most else None
        elif result == "needs_revision":
            self.stage, self.iteration = "running", self.iteration + 1
        else:
            self.stage, self.completed_at = result, at
