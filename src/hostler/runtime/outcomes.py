"""Defining outcomes, and saying where they stand. `grading.py` pursues them."""

from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from hostler.core.content import Text, decode_text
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
from hostler.core.records import MAIN, EvaluationEnded, Input, Interrupt, UserMessage
from hostler.runtime import files
from hostler.store import heads, log
from hostler.store.sql import Tx

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime

_GRADED = "When you finish, a grader will check your answer and your files against this rubric:"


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
    for name, text in (("description", description), ("rubric", rubric)):
        if not text.strip() or len(text) > LONGEST:
            raise Invalid(f"An outcome's {name} has 1 to {LONGEST:,} characters.", param=name)
    iterations = DEFAULT_ITERATIONS if max_iterations is None else max_iterations
    if not 1 <= iterations <= MOST_ITERATIONS:
        raise Invalid(f"max_iterations is 1 to {MOST_ITERATIONS}.", param="max_iterations")
    return UserMessage(
        content=[Text(description), Text(f"{_GRADED}\n\n{rubric}")],
        outcome=Outcome(new_id("outc_"), description, rubric, iterations, model),
    )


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
    busy = bool(head.state.threads[MAIN].goal)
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
