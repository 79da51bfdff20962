"""Real parts everywhere: only the model is scripted."""

import gc
import secrets

import httpcore2
import psycopg
import pytest
import uvloop
from hypothesis import settings

from tests.conformance.tally import Tally
from tests.support.chat import Chat
from tests.support.docker import docker_engine
from tests.support.model import MockModel
from tests.support.on_fleet import OnFleet
from tests.support.s3 import seaweedfs
from tests.support.server import Server, serving
from tests.support.tools import postgresql

pytest.register_assert_rewrite("tests.backends.contract", "tests.backends.sessions")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000, 20, 100)  # walking the SDKs' types took a sixth of this process's time


def pytest_addoption(parser):
    parser.addoption("--crash-runs", type=int, default=15, help="how often to kill the server")
    parser.addoption("--chaos-sessions", type=int, default=12, help="in the fleet's chaos run")
    parser.addoption("--fleet", action="store_true", help="test the APIs on PostgreSQL and S3")


def pytest_configure(config):
    config.pluginmanager.register(Tally(config))
    config.addinivalue_line("markers", "long: CI has no time for it")
    config.addinivalue_line("markers", "embedded(reason): about SQLite or the local disk")
    if config.option.fleet:
        config.pluginmanager.register(OnFleet())


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Tests that mostly wait go first, so that no parallel run ends on them with idle cores."""
    waiting = ("tests/fleet/", "tests/backups/", "tests/backends/", "tests/sandbox/test_unpriv")
    items.sort(key=lambda item: not item.nodeid.startswith(waiting))


def pytest_asyncio_loop_factories():
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture(scope="session", autouse=True)
def resets_are_connection_errors():
    """On uvloop, the SDKs' HTTP library trips over a socket that is reset just as it connects."""
    connect = httpcore2.AnyIOBackend.connect_tcp

    async def connect_or_fail(*arguments, **options):
        try:
            return await connect(*arguments, **options)
        except AttributeError as error:
            if "getpeername" not in str(error):
                raise
            raise httpcore2.ConnectError("The server went away.") from error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(httpcore2.AnyIOBackend, "connect_tcp", connect_or_fail)
        yield


@pytest.fixture(scope="session")
async def shared_model():
    mock = MockModel()
    await mock.start()
    yield mock
    await mock.stop()


@pytest.fixture
def model(shared_model):
    """Fails the test if a real provider would have refused one of its requests."""
    shared_model.rejections.clear()
    unscripted = shared_model.unscripted
    yield shared_model
    shared_model.unscripted = unscripted
    assert shared_model.rejections == []


@pytest.fixture(scope="session")
async def server(tmp_path_factory, shared_model):
    """Shared by tests. Its models are `mock` (Anthropic's dialect) and `mock-chat`."""
    async with serving(
        tmp_path_factory.mktemp("server"), shared_model, HOSTLER_MODEL_RETRIES="2"
    ) as server:
        await server.add_card("mock-chat", shared_model, "openai-compatible")
        yield server


@pytest.fixture
async def own_server(tmp_path, model):
    """Starts a server for this test alone, with the model `mock`."""
    servers = []

    async def start(**options):
        servers.append(server := Server(tmp_path, **options))
        await server.start()
        await server.add_card("mock", model)
        return server

    yield start
    for server in servers:
        await server.stop()


@pytest.fixture(scope="session")
async def client(server):
    async with server.anthropic() as client:
        yield client


@pytest.fixture(scope="session")
async def http(server):
    async with server.http() as http:
        yield http


@pytest.fixture
async def new_chat(client, model):
    """Makes sessions whose stream is already open."""
    chats = []

    async def create(**agent):
        chats.append(chat := await Chat.create(client, model, **agent))
        return await chat.watch()

    yield create
    for chat in chats:
        await chat.close()


@pytest.fixture
def new_model(server, model):
    """Adds a card for a model of its own, with a Profile of how it differs. Returns its id."""

    async def add(provider="anthropic", profile=None, **card):
        model.profiles[model_id := f"m-{secrets.token_hex(6)}"] = profile
        await server.add_card(model_id, model, provider, **card)
        return model_id

    return add


@pytest.fixture
async def chat(new_chat):
    return await new_chat()


@pytest.fixture(scope="session")
def docker():
    with docker_engine() as engine:
        yield engine


@pytest.fixture(scope="session")
def s3():
    with seaweedfs() as service:
        yield service


@pytest.fixture(scope="session")
def postgresql_cluster():
    with postgresql() as url:
        yield url


@pytest.fixture
def postgresql_url(postgresql_cluster):
    """An empty database."""
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(f"{postgresql_cluster}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgresql_cluster}/{name}"
