"""Outcomes: work that goes on until a grader is satisfied. A stored format."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from hostler.core.usage import Usage

Judgement = Literal["satisfied", "needs_revision", "failed"]
Result = Judgement | Literal["max_iterations_reached", "interrupted"]
Stage = Result | Literal["pending", "running", "evaluating"]

LONGEST = 262_144  # characters of a description or a rubric
LONGEST_FILE = 4 * LONGEST + 4
DEFAULT_ITERATIONS, MOST_ITERATIONS = 3, 20
MOST_KEPT = 50  # goals in a session's state, which every commit stores


class Outcome(Struct):
    """Without a `model`, the grader has the agent's."""

    id: str
    description: str
    rubric: str
    max_iterations: int
    model: str | None = None


class Goal(Struct, omit_defaults=True):
    """Where an outcome stands. Its texts stay in the records that it names."""

    outcome_id: str
    defined_in: str
    stage: Stage
    iteration: int = 0
    explained_in: str | None = None
    completed_at: datetime | None = None
    # Of the evaluation under way:
    started_in: str | None = None
    grader: str | None = None
    graded_in: str | None = None
    usage: Usage | None = None

    @property
    def is_open(self) -> bool:
        return self.completed_at is None

    def end_evaluation(self, record_id: str, result: Result, at: datetime) -> None:
        self.explained_in = record_id
        self.started_in = self.grader = self.graded_in = self.usage = None
        if result == "needs_revision":
            self.stage, self.iteration = "running", self.iteration + 1
        else:
            self.stage, self.completed_at = result, at
