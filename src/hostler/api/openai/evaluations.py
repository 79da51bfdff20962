"""/openai/v1/agents/sessions/{id}/outcomes/{id}/evaluations"""

from hostler.api.call import Call
from hostler.api.openai.outcome_view import render_evaluation
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.openai.sessions import SESSION, session_of
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid, NotFound
from hostler.runtime import outcomes

EVALUATIONS = SESSION + "/outcomes/{outcome}/evaluations"

router = Router()


@router.get(EVALUATIONS, Permission.READ)
def list_all(call: Call, query: CursorQuery) -> Json:
    found = _evaluations(call)[:: -1 if query.order == "desc" else 1]
    order = [one["id"] for one in found]
    if query.after and query.after not in order:
        raise Invalid("`after` takes an id from this list.", param="after")
    return page(query, found[order.index(query.after) + 1 :] if query.after else found)


@router.get(EVALUATIONS + "/{evaluation}", Permission.READ)
def retrieve(call: Call) -> Json:
    wanted = call.path["evaluation"]
    if found := next((one for one in _evaluations(call) if one["id"] == wanted), None):
        return found
    raise NotFound(f"The outcome has no evaluation with the id {wanted[:100]!r}.")


def _evaluations(call: Call) -> list[Json]:
    session, head = session_of(call)
    found = outcomes.evaluations(call.tx, session.id, head, call.path["outcome"])
    return [render_evaluation(session.id, *each) for each in found]
