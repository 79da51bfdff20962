"""The store, on SQLite and on a real PostgreSQL."""

import asyncio
import random
import threading

import pytest
from sqlalchemy import create_engine, inspect, make_url

from hostler.core.content import Text
from hostler.core.errors import Conflict, Invalid, Misconfigured, NotFound
from hostler.core.ids import new_id
from hostler.core.records import AgentMessage, UserMessage
from hostler.core.specs import AgentSpec, Environment, ModelChoice, Session, SessionAgent
from hostler.store import aliases, collections, heads, idempotency, log, schema
from hostler.store.database import Database
from hostler.store.paging import Window
from hostler.store.secrets import SecretBox, new_secret_key
from hostler.store.tables import REVISION, whole_schema


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgresql_url")


@pytest.fixture
def engine(url):
    address = make_url(url.replace("postgresql:", "postgresql+psycopg:"))
    yield (engine := create_engine(address))
    engine.dispose()


@pytest.fixture
async def database(url):
    yield (database := Database(url))
    await database.close()


async def new_session(database, tenant="t"):
    agent = SessionAgent("agent_1", 1, AgentSpec(model=ModelChoice("m")))
    session = Session(id=new_id("sesn_"), agent=agent)
    await database.write(tenant, lambda tx: heads.create(tx, session))
    return session.id


async def claim(database, session_id):
    if not await database.read("t", heads.runnable):
        await enqueue(database, session_id, UserMessage(content=[]))
    head = await database.write("t", lambda tx: heads.claim(tx, session_id))
    return log.Lease(session_id, head.epoch, head.seq), head.state.encode()


def enqueue(database, session_id, message):
    def work(tx):
        heads.enqueue(tx, session_id, heads.get(tx, session_id, lock=True), [message], True)

    return database.write("t", work)


def describe(engine):
    inspector = inspect(engine)
    return {
        table: (
            {(c["name"], str(c["type"]), c["nullable"]) for c in inspector.get_columns(table)},
            inspector.get_pk_constraint(table)["constrained_columns"],
            {(i["name"], *i["column_names"], i["unique"]) for i in inspector.get_indexes(table)},
        )
        for table in inspector.get_table_names()
    }


async def test_the_migrations_lead_to_the_schema_that_a_new_database_gets(url, engine):
    with engine.begin() as connection:
        schema.upgrade(connection)
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() == REVISION
    migrated = describe(engine)
    with engine.begin() as connection:
        for table in migrated:
            connection.exec_driver_sql(f"DROP TABLE {table}")

    await Database(url).close()
    assert describe(engine) == migrated
    assert all("tenant_id" in table.c for table in whole_schema().tables.values())


async def test_a_database_from_a_newer_version_is_refused(url, engine, database):
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(Misconfigured, match="newer Hostler"):
        Database(url)


async def test_a_tenant_sees_and_changes_only_its_own_rows(database):
    session_id = await new_session(database)
    lease, state = await claim(database, session_id)
    record = AgentMessage(seq=1, text="private")
    await database.write("t", lambda tx: log.append(tx, lease, [record], state, None))

    def as_other(work):
        return database.write("other", work)

    assert await as_other(lambda tx: log.read(tx, session_id)) == []
    assert await as_other(lambda tx: log.find(tx, session_id, record.id)) is None
    assert await as_other(lambda tx: heads.claim(tx, session_id)) is None
    everything = (Window(limit=9), heads.SessionFilter())
    assert await as_other(lambda tx: heads.page(tx, *everything)) == ([], False)
    for work in (heads.get, heads.delete, collections.sessions.archive):
        with pytest.raises(NotFound):
            await as_other(lambda tx, work=work: work(tx, session_id))
    assert await database.read("t", lambda tx: log.read(tx, session_id)) == [record]


async def test_a_new_claim_fences_the_old_owner(database):
    session_id = await new_session(database)
    old, state = await claim(database, session_id)
    new, _ = await claim(database, session_id)
    record = AgentMessage(seq=1, text="nul \0 and ünïcode")

    with pytest.raises(log.Fenced):
        await database.write("t", lambda tx: log.append(tx, old, [record], state, None))
    await database.write("t", lambda tx: log.append(tx, new, [record], state, None))
    with pytest.raises(log.Fenced):  # the same append again, as after a lost answer
        await database.write("t", lambda tx: log.append(tx, new, [record], state, None))
    assert await database.read("t", lambda tx: log.find(tx, session_id, record.id)) == record


async def test_a_session_rests_only_if_its_owner_saw_every_input(database):
    session_id = await new_session(database)
    await enqueue(database, session_id, message := UserMessage(content=[Text("hi")]))
    lease, state = await claim(database, session_id)
    message.seq = 1

    def rest(seen):
        wish = log.Rest(seen, runnable=False)
        return database.write("t", lambda tx: log.append(tx, lease, [message], state, "idle", wish))

    assert await rest(seen=0) is False
    assert await database.read("any", heads.runnable) == [("t", session_id)]
    assert await rest(seen=1) is True
    assert await database.read("any", heads.runnable) == []
    assert await database.read("t", lambda tx: heads.queued(tx, session_id)) == {}


async def test_a_failing_write_leaves_nothing_and_does_not_harm_its_group(database):
    committed, held = [], threading.Event()

    def add(number):
        def work(tx):
            collections.environments.add(tx, Environment(id=f"env_{number}", name="e"))
            tx.after_commit(lambda: committed.append(number))
            if number % 2:
                raise Conflict("no")

        return database.write("t", work)

    writes = [database.write("t", lambda _: held.wait()), *map(add, range(6))]
    held.set()
    outcomes = await asyncio.gather(*writes, return_exceptions=True)

    assert [isinstance(outcome, Conflict) for outcome in outcomes[1:]] == [False, True] * 3
    assert sorted(committed) == [0, 2, 4]  # PostgreSQL has several writers
    rows, _ = await database.read(
        "t", lambda tx: collections.environments.page(tx, Window(limit=9))
    )
    assert [row.id for row in rows] == ["env_4", "env_2", "env_0"]


async def test_reading_the_log_by_range_and_type(database):
    session_id = await new_session(database)
    lease, state = await claim(database, session_id)
    records = [
        AgentMessage(seq=n, text="a") if n % 2 else UserMessage(seq=n, content=[], turn="x")
        for n in range(1, 9)
    ]
    await database.write("t", lambda tx: log.append(tx, lease, records, state, None))

    async def seqs(**options):
        found = await database.read("t", lambda tx: log.read(tx, session_id, **options))
        return [record.seq for record in found]

    assert await seqs(after=2, before=6) == [3, 4, 5]
    assert await seqs(descending=True, limit=2, types=[AgentMessage]) == [7, 5]
    assert await seqs(turn="x", thread="main") == [2, 4, 6, 8]
    assert await seqs(types=[]) == []


async def test_an_idempotent_answer_is_kept_for_its_tenant_and_request(database):
    box, answers = SecretBox(new_secret_key()), iter([b"first", b"second"])

    def post(tenant, request):
        return database.write(
            tenant, lambda tx: idempotency.once(tx, box, "key", request, lambda: next(answers))
        )

    assert [await post("t", b"a"), await post("t", b"a")] == [b"first", b"first"]
    await database.write("t", idempotency.expire)
    with pytest.raises(Conflict):
        await post("t", b"b")
    assert await post("other", b"a") == b"second"


async def test_sqlite_syncs_every_commit(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/test.db")
    pragmas = "SELECT * FROM pragma_journal_mode, pragma_synchronous"
    settings = await database.write("t", lambda tx: tx._cursor.execute(pragmas).fetchall())
    await database.close()

    assert settings == [("wal", 2)]


def test_a_sealed_secret_opens_only_for_its_tenant_and_key():
    box = SecretBox(new_secret_key())
    sealed = box.seal(b"secret", "t")

    assert box.open(sealed, "t") == b"secret"
    for other_box, tenant in ((box, "other"), (SecretBox(new_secret_key()), "t")):
        with pytest.raises(Misconfigured):
            other_box.open(sealed, tenant)
    with pytest.raises(Misconfigured, match="32 bytes"):
        SecretBox("c2hvcnQ=")


async def test_an_id_that_no_database_could_hold_is_the_callers_error(database):
    with pytest.raises((NotFound, Invalid)):
        await database.write("t", lambda tx: collections.agents.get(tx, "a\0b"))


async def test_a_value_too_large_for_an_index_is_not_an_outage(postgresql_url):
    failures, name = [], random.Random(1).randbytes(3000).hex()
    database = Database(postgresql_url, lambda: failures.append(True))
    try:
        with pytest.raises(Invalid, match="cannot be stored"):
            await database.write("t", lambda tx: aliases.add(tx, name, "sesn_1"))
        await database.write("t", lambda tx: aliases.add(tx, "short", "sesn_1"))
    finally:
        await database.close()
    assert not failures
