"""Each stored format opens whole. A fixture is a dump of a real server's database, never edited."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from hostler.core.records import Record, type_name
from hostler.store.tables import REVISION
from tests.support.chat import Chat, confirm, texts
from tests.support.model import Reply, bash, system_in, user_texts_in
from tests.support.server import MODEL_KEY, Server

FIXTURES = Path(__file__).with_name("fixtures")
SECRET_KEY = "A" * 43 + "="
VIEWER_KEY = "hsk_xH7f-emgtirjuVpD-rzTbUmvdPwJUW6L7fpxsk2an1c"


@pytest.fixture
async def restored(tmp_path):
    server = Server(tmp_path, HOSTLER_SECRET_KEY=SECRET_KEY)
    server.data_dir.mkdir()
    with closing(sqlite3.connect(server.data_dir / "hostler.db")) as database:
        database.executescript(gzip.decompress((FIXTURES / "0001.sql.gz").read_bytes()).decode())
    yield await server.start()
    await server.stop()


def test_the_current_format_has_a_fixture():
    assert (FIXTURES / f"{REVISION}.sql.gz").exists()


async def test_format_0001(restored, model):
    async with restored.anthropic(VIEWER_KEY) as viewer:
        (session,) = (await viewer.beta.sessions.list()).data
        assert (session.title, session.agent.system) == ("Counting", "Be brief.")
        assert [a.version async for a in viewer.beta.agents.versions.list(session.agent.id)] == [
            2,
            1,
        ]
        assert (await viewer.beta.environments.retrieve(session.environment_id)).name == "tests"

    async with restored.anthropic() as client, restored.http() as http:
        chat = Chat(client, model, session)
        history = await chat.history()
        assert (len(history), history[-1].processed_at) == (103, None)
        kinds = {record["type"] for record in (await chat.oma("/events"))["data"]}
        assert len(kinds) == 28
        assert kinds <= set(map(type_name, get_args(Record)))

        assert (await http.get("/v1/oma/model_cards/small/facts")).is_success  # its secrets open
        for card in (await http.get("/v1/oma/model_cards")).json()["data"]:
            moved = {"base_url": model.url, "api_key": MODEL_KEY, "headers": None}
            await http.post(f"/v1/oma/model_cards/{card['id']}", json=moved)
        script = model.play(bash("echo Rules. > AGENTS.md"), Reply("Done."))
        await chat.send(confirm(*history[-2].stop_reason.event_ids), script.prompt)

        assert texts(await chat.settled(), "agent.message")[-1] == "Done."
        assert "Speak plainly." in system_in(script.requests[0])
        told = "".join(user_texts_in(script.requests[0]))
        assert all(said in told for said in ("Count to 500.", "List them again.", "Held."))
