"""Tables of resources, each kept as JSON beside the few columns that it is searched by."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace
from sqlalchemy import Select, Table, bindparam, select

from hostler.core.access import ApiKey
from hostler.core.cards import ModelCard
from hostler.core.errors import NotFound
from hostler.core.ids import micros, now
from hostler.core.specs import Agent, Environment, Resource, Session
from hostler.store import outbox
from hostler.store.paging import Holds, Period, Window
from hostler.store.sql import Statement, Tx, insert_into
from hostler.store.tables import accounts as accounts_tables
from hostler.store.tables import sessions as sessions_tables

R = TypeVar("R", bound=Resource)


class Collection(Generic[R]):
    """With a `topic`, its changes are announced to webhooks, each with the id of its `parent`."""

    def __init__(
        self,
        noun: str,
        kind: type[R],
        table: Table,
        search_columns: Callable[[R], dict[str, Any]] = lambda _: {},
        *,
        topic: str | None = None,
        parent: Callable[[R], str | None] = lambda _: None,
    ) -> None:
        self.noun = noun
        self.table = table
        self._kind = kind
        self._search_columns = search_columns
        self._topic, self._parent = topic, parent
        this = table.c.id == bindparam("row_id")
        changing = [c.name for c in table.c if not c.primary_key]
        self._insert = insert_into(table)
        self._get = Statement(lambda: select(table.c.body).where(this))
        self._lock = Statement(lambda: select(table.c.body).where(this).with_for_update())
        self._update = Statement(
            lambda: table.update().where(this).values({name: bindparam(name) for name in changing})
        )
        self._delete = Statement(lambda: table.delete().where(this))

    @cached_property
    def decode(self) -> Callable[[bytes], R]:
        return msgspec.json.Decoder(self._kind).decode

    def get(self, tx: Tx, resource_id: str, *, lock: bool = False) -> R:
        row = tx.first(self._lock if lock else self._get, row_id=resource_id)
        if row is None:
            raise self.missing(resource_id)
        return self.decode(row[0])

    def missing(self, resource_id: str) -> NotFound:
        return NotFound(f"There is no {self.noun} with the id {resource_id[:100]!r}.")

    def add(self, tx: Tx, resource: R) -> R:
        tx.run(self._insert, id=resource.id, **self._row(resource))
        self.announce(tx, resource, "created")
        return resource

    def save(self, tx: Tx, resource: R, change: str | None = "updated") -> R:
        tx.run(self._update, row_id=resource.id, **self._row(resource))
        if change:
            self.announce(tx, resource, change)
        return resource

    def announce(self, tx: Tx, resource: R, change: str) -> None:
        if self._topic:
            outbox.announce(tx, f"{self._topic}.{change}", resource.id, self._parent(resource))

    def archive(self, tx: Tx, resource_id: str) -> R:
        """Permanent, and harmless to repeat."""
        resource = self.get(tx, resource_id, lock=True)
        if not resource.archived_at:
            resource.archived_at = resource.updated_at = now()
            self.save(tx, resource, "archived")
        return resource

    def delete(self, tx: Tx, resource_id: str) -> None:
        if self._topic and outbox.is_heard(tx):
            self.announce(tx, self.get(tx, resource_id), "deleted")
        if not tx.run(self._delete, row_id=resource_id):
            raise self.missing(resource_id)

    def page(self, tx: Tx, window: Window, **only: object) -> tuple[list[R], bool]:
        """The rows, and whether more follow. `only` has values of columns; None allows any."""
        tests = [self.table.c[name] == value for name, value in only.items() if value is not None]
        rows = tx.all(Statement(self.windowed(select(self.table.c.body).where(*tests), window)))
        return [self.decode(body) for (body,) in rows[: window.limit]], len(rows) > window.limit

    def every(self, tx: Tx, *, archived: bool = False, **only: object) -> list[R]:
        return self.page(tx, Window(limit=2**31, include_archived=archived), **only)[0]

    def windowed(self, query: Select[Any], window: Window, key: Any = None) -> Select[Any]:
        """`key` is a joined column that equals the id, if its index is the better one."""
        key = self.table.c.id if key is None else key
        if window.period != Period():
            # The period's first and last id come from an index, so no row outside it is read.
            c = self.table.alias().c
            inside = select(c.id).where(c.tenant_id == bindparam("tenant"))
            inside = inside.where(*window.period.conditions(c.created_at)).limit(1)
            if window.after is not None:  # in here, since an index takes only one bound a side
                past = c.id < window.after if window.descending else c.id > window.after
                inside = inside.where(past)
            first, last = (inside.order_by(by).scalar_subquery() for by in (c.id, c.id.desc()))
            query = query.where(key.between(first, last))
            window = replace(window, after=None)
            query = query.where(*window.period.conditions(self.table.c.created_at))
        if not window.include_archived:
            query = query.where(self.table.c.archived_at.is_(None))
        query = query.where(*(Holds(self.table.c.body, mark) for mark in window.marks))
        return window.cut(query, key)

    def _row(self, resource: R) -> dict[str, Any]:
        return {
            "created_at": micros(resource.created_at),
            "archived_at": resource.archived_at and micros(resource.archived_at),
            "body": msgspec.json.encode(resource),
            **self._search_columns(resource),
        }


agents = Collection("agent", Agent, accounts_tables.agents, topic="agent")
environments = Collection(
    "environment", Environment, accounts_tables.environments, topic="environment"
)
api_keys = Collection(
    "API key", ApiKey, accounts_tables.api_keys, lambda key: {"digest": key.digest}
)
model_cards = Collection(
    "model card", ModelCard, accounts_tables.model_cards, lambda card: {"model_id": card.model_id}
)
sessions = Collection(
    "session",
    Session,
    sessions_tables.sessions,
    lambda session: {
        "agent_id": session.agent.id,
        "agent_version": session.agent.version,
        "environment_id": session.environment and session.environment.id,
    },
    topic="session",
)
