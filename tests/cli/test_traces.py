"""`hostler sessions trace`, on a session of an API that has no traces of its own."""

import json

from tests.cli.harness import Cli
from tests.history.support import post, say


def operations(otlp):
    spans = otlp["resourceSpans"][0]["scopeSpans"][0]["spans"]
    return [span["name"].split()[0] for span in spans]


async def test_each_turn_that_shows_is_a_line(chat, server, http, tmp_path):
    cli = Cli(tmp_path, HOSTLER_DATA_DIR=str(server.data_dir))
    for command in ("true", None, None):
        await say(chat, command)
    await post(chat, "rewind")

    printed = [*map(json.loads, (await cli("sessions", "trace", chat.id)).out.splitlines())]

    assert [operations(one) for one in printed] == [
        ["invoke_agent", "chat", "execute_tool", "chat"],
        ["invoke_agent", "chat"],
    ]
    path = f"/v1/oma/sessions/{chat.id}/traces"
    first = (await http.get(path, params={"limit": 1})).json()
    second = (await http.get(path, params={"limit": 1, "page": first["next_page"]})).json()
    assert [one["otlp"] for one in first["data"] + second["data"]] == printed
    assert second["next_page"] is None
    assert (await http.get(path, params={"page": "x"})).status_code == 400
    assert (await http.get("/v1/oma/sessions/sesn_none/traces")).status_code == 404
