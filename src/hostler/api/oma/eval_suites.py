"""/v1/oma/evals/suites, and the reward of a session."""

import asyncio
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import ListQuery, paged
from hostler.api.routing import Router
from hostler.api.shapes import Batch, Deleted, Items, Page, Written
from hostler.core.access import Permission
from hostler.core.cases import Case
from hostler.core.errors import Invalid, NotFound
from hostler.core.evals import Suite
from hostler.core.scores import Score
from hostler.evals import suites
from hostler.store import evals as stored
from hostler.store import heads, scores

router = Router()


class CasesAdd(Body):
    """`yaml` holds further cases in the short form, with their files inline."""

    cases: list[Case] = []
    yaml: Annotated[str, Meta(max_length=2**21)] | None = None


class SuiteCreate(CasesAdd, kw_only=True):
    name: str


class SuiteQuery(ListQuery, kw_only=True):
    digest: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")] | None = None


class NumberedQuery(Struct, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    page: Annotated[str, Meta(pattern="^[0-9]{1,9}$")] | None = None

    @property
    def after(self) -> int:
        return int(self.page or -1)


class CaseQuery(Struct):
    place: Annotated[int, Meta(ge=0, lt=2**31)] = 0


class SuiteView(Struct, tag="eval_suite"):
    id: str
    name: str
    cases: int
    digest: str
    skipped: dict[str, str]
    created_at: datetime


class CaseEntry(Struct):
    place: int
    name: str
    digest: str


class RewardSet(Body):
    value: float
    passed: bool | None = None
    explanation: Annotated[str, Meta(max_length=100_000)] = ""


@router.post("/v1/oma/evals/suites", Permission.WRITE)
async def create(call: Call, body: SuiteCreate) -> Written[SuiteView]:
    """Store a suite of eval cases."""
    cases = await _cases_of(body, body.name)
    return await call.write(lambda: _render(suites.create(call.tx, body.name, cases)))


@router.get("/v1/oma/evals/suites", Permission.READ)
def list_all(call: Call, query: SuiteQuery) -> Page[SuiteView]:
    """List eval suites."""
    if query.digest:
        found = suites.find(call.tx, query.digest)
        return Page([_render(found)] if found else [])
    rows, more = stored.suites.page(call.tx, query.window())
    return paged(query, [_render(row) for row in rows], more)


@router.get("/v1/oma/evals/suites/{id}", Permission.READ)
def retrieve(call: Call) -> SuiteView:
    """Get an eval suite."""
    return _render(stored.suites.get(call.tx, call.path["id"]))


@router.delete("/v1/oma/evals/suites/{id}", Permission.WRITE)
def delete(call: Call) -> Deleted:
    """Delete an eval suite that has no runs."""
    suites.delete(call.tx, call.path["id"])
    return Deleted("eval_suite_deleted", call.path["id"])


@router.post("/v1/oma/evals/suites/{id}/cases", Permission.WRITE)
async def add_cases(call: Call, body: CasesAdd) -> Written[SuiteView]:
    """Add cases to an eval suite."""
    suite = await call.read(lambda: stored.suites.get(call.tx, call.path["id"]))
    cases = await _cases_of(body, suite.name)
    return await call.write(lambda: _render(suites.add(call.tx, suite.id, cases)))


@router.get("/v1/oma/evals/suites/{id}/cases", Permission.READ)
def list_cases(call: Call, query: NumberedQuery) -> Batch[CaseEntry]:
    """List the cases of an eval suite."""
    suite = stored.suites.get(call.tx, call.path["id"])
    rows = stored.index(call.tx, suite.id, query.after, query.limit + 1)
    data = [CaseEntry(*row) for row in rows[: query.limit]]
    return Batch(data, str(data[-1].place) if len(rows) > query.limit else None)


@router.get("/v1/oma/evals/suites/{id}/case", Permission.READ)
def retrieve_case(call: Call, query: CaseQuery) -> Case:
    """Get one case of an eval suite, with its files and its answer."""
    return stored.case(call.tx, stored.suites.get(call.tx, call.path["id"]).id, query.place)


@router.get("/v1/oma/sessions/{id}/reward", Permission.READ)
def retrieve_reward(call: Call) -> Score:
    """Get a session's reward."""
    heads.get(call.tx, call.path["id"])
    if (score := scores.get(call.tx, call.path["id"])) is None:
        raise NotFound("The session has no reward.", code="no_reward")
    return score


@router.get("/v1/oma/sessions/{id}/rewards", Permission.READ)
def list_rewards(call: Call) -> Items[Score]:
    """List a session's reward, if it has one. Most have none, and here that is no error."""
    heads.get(call.tx, call.path["id"])
    return Items([*scores.of_each(call.tx, [call.path["id"]]).values()])


@router.post("/v1/oma/sessions/{id}/reward", Permission.WRITE)
def set_reward(call: Call, body: RewardSet) -> Score:
    """Give a session a reward, in place of any other. A run's figures do not change."""
    if abs(body.value) > 1e12:
        raise Invalid("A reward lies between -1e12 and 1e12.", param="value")
    score = Score(value=body.value, passed=body.passed, explanation=body.explanation)
    return scores.put(call.tx, call.path["id"], score)


@router.delete("/v1/oma/sessions/{id}/reward", Permission.WRITE)
def delete_reward(call: Call) -> Deleted:
    """Take a session's reward away."""
    heads.get(call.tx, call.path["id"])
    scores.drop(call.tx, call.path["id"])
    return Deleted("reward_deleted", call.path["id"])


async def _cases_of(body: CasesAdd, suite_name: str) -> list[Case]:
    if body.yaml is None:
        return body.cases
    from hostler.evals.readers import short

    return body.cases + await asyncio.to_thread(short.parse, body.yaml.encode(), suite_name, None)


def _render(suite: Suite) -> SuiteView:
    return SuiteView(
        suite.id, suite.name, suite.cases, suite.digest, suite.skipped, suite.created_at
    )
