"""Defining outcomes, and saying where they stand. `grading.py` pursues them."""

from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from msgspec import UNSET, Struct

from hostler.core.content import Content, Text, decode_text, text_of
from hostler.core.errors import Invalid, NotFound
from hostler.core.ids import new_id
from hostler.core.outcomes import (
    DEFAULT_ITERATIONS,
    LONGEST,
    LONGEST_FILE,
    MOST_ITERATIONS,
    Outcome,
    Stage,
)
from hostler.core.records import (
    MAIN,
    EvaluationEnded,
    EvaluationStarted,
    Input,
    Interrupt,
    OutcomeSet,
    UserMessage,
)
from hostler.runtime import files
from hostler.store import heads, log
from hostler.store.sql import Tx

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime

GRADED = "When you finish, a grader will check your answer and your files against this rubric:"


class Report(Struct):
    outcome_id: str
    description: str
    result: Stage
    iteration: int = 0
    explanation: str | None = None
    completed_at: datetime | None = None


def define(
    description: str, rubric: str, max_iterations: int | None = None, model: str | None = None
) -> UserMessage:
    """To a harness it is a message like any other, which compaction keeps word for word."""
    _check_text("description", description)
    _check_text("rubric", rubric)
    iterations = DEFAULT_ITERATIONS if max_iterations is None else max_iterations
    if not 1 <= iterations <= MOST_ITERATIONS:
        raise Invalid(f"max_iterations is 1 to {MOST_ITERATIONS}.", param="max_iterations")
    return UserMessage(
        content=[Text(description), Text(f"{GRADED}\n\n{rubric}")],
        outcome=Outcome(new_id("outc_"), description, rubric, iterations, model),
    )


def stand(rubric: str | list[Content], max_iterations: int, model: str) -> OutcomeSet:
    """An outcome for every turn from now on. Its id has the record's, by which it is found."""
    text, parts = (rubric, UNSET) if isinstance(rubric, str) else (text_of(rubric), rubric)
    _check_text("rubric", text)
    name = new_id()
    outcome = Outcome(f"outc_{name}", "", text, max_iterations, model, parts)
    return OutcomeSet(id=name, outcome=outcome)


def _check_text(name: str, text: str) -> None:
    if not text.strip() or len(text) > LONGEST:
        raise Invalid(f"An outcome's {name} has 1 to {LONGEST:,} characters.", param=name)


def standing(tx: Tx, session_id: str, head: heads.Head) -> tuple[Outcome | None, int]:
    """The standing outcome, as of the inbox's end, and how many evaluations it has begun."""
    if head.inputs > head.state.inputs_taken:
        for one in reversed(heads.queued(tx, session_id).values()):
            if isinstance(one, OutcomeSet):
                return one.outcome, 0
    goal = head.state.threads[MAIN].standing_goal
    if goal and isinstance(found := log.find(tx, session_id, goal.defined_in), OutcomeSet):
        return found.outcome, goal.iteration + bool(goal.started_in)
    return None, 0


def evaluations(
    tx: Tx, session_id: str, head: heads.Head, outcome_id: str
) -> list[tuple[EvaluationStarted, EvaluationEnded | None]]:
    """Oldest first. Raises NotFound for an outcome that the session never had."""
    name = outcome_id.removeprefix("outc_")
    queued = (one for one in heads.queued(tx, session_id).values() if one.id == name)
    defined = next(queued, None) or (name.isalnum() and log.find(tx, session_id, name))
    known = isinstance(defined, OutcomeSet) and defined.outcome is not None
    known |= any(goal.outcome_id == outcome_id for goal in head.state.threads[MAIN].goals)
    if not known:
        raise NotFound(f"The session has no outcome with the id {outcome_id[:100]!r}.")
    found: dict[str, tuple[EvaluationStarted, EvaluationEnded | None]] = {}
    after, kinds = defined.seq if defined else 0, (EvaluationStarted, EvaluationEnded)
    while page := log.read(tx, session_id, after=after, types=kinds, limit=100):
        for one in page:
            if isinstance(one, EvaluationStarted) and one.outcome_id == outcome_id:
                found[one.id] = (one, None)
            elif isinstance(one, EvaluationEnded) and one.start_id in found:
                found[one.start_id] = (found[one.start_id][0], one)
        after = page[-1].seq
    return list(found.values())


async def read_rubric(runtime: "Runtime", tenant: str, file_id: str) -> str:
    try:
        file = await runtime.database.read(tenant, partial(files.readable, file_id=file_id))
    except NotFound as error:
        raise Invalid(error.message, param="rubric.file_id") from None
    if file.size > LONGEST_FILE:
        raise Invalid(f"A rubric has at most {LONGEST:,} characters.", param="rubric.file_id")
    async with aclosing(runtime.blobs.of(tenant).read(file.digest)) as chunks:
        text = decode_text(b"".join([chunk async for chunk in chunks]))
    if text is None:
        raise Invalid(f"{file.name} is not text in UTF-8 or UTF-16.", param="rubric.file_id")
    return text


def check_one_at_a_time(tx: Tx, session_id: str, head: heads.Head, batch: Sequence[Input]) -> None:
    busy = any(goal.is_open for goal in head.state.threads[MAIN].goals[-1:])
    for one in (*heads.queued(tx, session_id).values(), *batch):
        if isinstance(one, Interrupt) and one.thread == MAIN:
            busy = False
        elif isinstance(one, UserMessage) and one.outcome:
            if busy and one in batch:
                raise Invalid(
                    "A session works on one outcome at a time. Wait for it, or interrupt it.",
                    code="outcome_in_progress",
                )
            busy = True


def reports(tx: Tx, session_id: str, head: heads.Head) -> list[Report]:
    """Oldest first, with any that is still in the inbox."""
    found: list[Report] = []
    for goal in head.state.threads[MAIN].goals:
        defined = log.find(tx, session_id, goal.defined_in)
        ended = goal.explained_in and log.find(tx, session_id, goal.explained_in)
        if isinstance(defined, UserMessage) and defined.outcome:
            found.append(
                Report(
                    goal.outcome_id,
                    defined.outcome.description,
                    goal.stage,
                    goal.iteration,
                    ended.explanation if isinstance(ended, EvaluationEnded) else None,
                    goal.completed_at,
                )
            )
    if head.inputs > head.state.inputs_taken:
        for one in heads.queued(tx, session_id).values():
            if isinstance(one, UserMessage) and one.outcome:
                found.append(Report(one.outcome.id, one.outcome.description, "pending"))
    return found
