"""/openai/v1/agents/environments/templates, which are the core's environments."""

from collections.abc import Iterator

from msgspec import UNSET, UnsetType

from hostler.api.call import Call
from hostler.api.openai import environment_fields as fields
from hostler.api.openai import environment_view as view
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import NotFound
from hostler.core.ids import new_id
from hostler.core.specs import Environment, Network
from hostler.runtime import environments
from hostler.store import collections
from hostler.store.paging import Window
from hostler.store.sql import Tx

TEMPLATES = "/openai/v1/agents/environments/templates"
TEMPLATE = TEMPLATES + "/{id}"

router = Router()


class TemplateFields(fields.RecipeFields, kw_only=True):
    """Omitted fields stay as they are, and a null clears."""

    name: str | UnsetType | None = UNSET


@router.post(TEMPLATES, Permission.WRITE, 201)
def create(call: Call, body: TemplateFields) -> Json:
    blank = Environment(id=(new := new_id("env_")), name=new, setup_network=Network())
    return _render(environments.create(call.tx, call.runtime.builds, _edited(call, blank, body)))


@router.get(TEMPLATES, Permission.READ)
def list_all(call: Call, query: CursorQuery) -> Json:
    def hosted() -> Iterator[Environment]:
        after, more = query.after, True
        while more:
            window = Window(limit=query.limit + 1, after=after, descending=query.order == "desc")
            found, more = collections.environments.page(call.tx, window)
            yield from (one for one in found if not one.self_hosted)
            after = found[-1].id if found else None

    return page(query, map(_render, hosted()))


@router.get(TEMPLATE, Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(saved_template(call.tx, call.path["id"]))


@router.post(TEMPLATE, Permission.WRITE)
def update(call: Call, body: TemplateFields) -> Json:
    tx, builds = call.tx, call.runtime.builds
    template_id = saved_template(tx, call.path["id"]).id
    return _render(environments.update(tx, builds, template_id, lambda t: _edited(call, t, body)))


@router.delete(TEMPLATE, Permission.WRITE)
def delete(call: Call) -> Json:
    environments.delete(call.tx, gone := saved_template(call.tx, call.path["id"]).id)
    return {"object": "agent.environment.template.deleted", "id": gone, "deleted": True}


def saved_template(tx: Tx, template_id: str) -> Environment:
    try:
        found = collections.environments.get(tx, template_id)
    except NotFound:
        found = None
    if found is None or found.archived_at or found.self_hosted:
        raise NotFound(f"There is no environment template with the id {template_id[:100]!r}.")
    return found


def _edited(call: Call, old: Environment, body: TemplateFields) -> Environment:
    new = fields.read(call.runtime, call.tx, old.id, body, nulls_clear=True).applied_to(old)
    if body.name is not UNSET:
        new.name = body.name or old.id  # the core's have names
    return new


def _render(template: Environment) -> Json:
    setup = template.setup or view.NO_SETUP
    return {
        "object": "agent.environment.template",
        "id": template.id,
        "name": None if template.name == template.id else template.name,
        "created_at": int(template.created_at.timestamp()),
        "updated_at": int(template.updated_at.timestamp()),
        "files": [*map(view.wanted_file, setup.files)],
        "skills": [*map(view.wanted_skill, setup.skills)],
        "plugins": [],
        **view.settings(template),
    }
