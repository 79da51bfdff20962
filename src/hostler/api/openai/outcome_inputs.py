"""The input events that set and clear a session's outcome."""

from typing import Annotated

from msgspec import Meta, Raw

from hostler.api.decoding import Body
from hostler.api.openai.content import Parts, parse_content
from hostler.api.openai.draft import Draft
from hostler.api.openai.fields import parse
from hostler.core.errors import Invalid, NotFound
from hostler.core.records import OutcomeSet
from hostler.runtime import outcomes
from hostler.runtime.cards import no_such_model


class OutcomeFields(Body):
    input: Parts
    max_iterations: Annotated[int, Meta(ge=1, le=10)]
    model: Annotated[str, Meta(min_length=1, max_length=256)]


class SetEvent(Body):
    type: str
    outcome: OutcomeFields


class ClearEvent(Body):
    type: str


def read_set(draft: Draft, raw: Raw, param: str) -> list[OutcomeSet]:
    given, at = parse(raw, SetEvent, param).outcome, f"{param}.outcome"
    if draft.runtime.cards.connection(draft.tx, given.model) is None:
        raise NotFound(no_such_model(given.model), param=f"{at}.model", code="model_not_found")
    parts = given.input
    rubric = parts if isinstance(parts, str) else parse_content(parts, f"{at}.input")
    try:
        return [outcomes.stand(rubric, given.max_iterations, given.model)]
    except Invalid as error:
        error.param = f"{at}.input"
        raise


def read_clear(draft: Draft, raw: Raw, param: str) -> list[OutcomeSet]:
    parse(raw, ClearEvent, param)
    return [OutcomeSet(outcome=None)]
