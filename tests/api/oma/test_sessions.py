"""The neutral view of sessions, and its resumable stream."""

import asyncio

import pytest

from tests.support.chat import custom_result, custom_tool, frames
from tests.support.model import Reply, bash
from tests.support.scripts import call


async def take(http, session_id, last, **options):
    seen = []
    path = f"/v1/oma/sessions/{session_id}/events/stream"
    async with asyncio.timeout(60), http.stream("GET", path, **options) as response:
        async for frame in frames(response):
            seen.append(frame)
            if last(frame):
                break
    return seen


def is_idle(frame):
    return frame["event"] == "status" and frame["data"]["standing"]["status"] == "idle"


async def records_of(http, session_id, **params):
    found, page = [], {}
    while True:
        answer = await http.get(f"/v1/oma/sessions/{session_id}/events", params=params | page)
        found += answer.json()["data"]
        if not (cursor := answer.json()["next_page"]):
            return found
        page = {"page": cursor}


async def test_a_stream_resumed_after_every_record_misses_and_repeats_nothing(http, chat, model):
    steps = [bash("echo hi", text="Looking.", pace=0.002)] * 4
    await chat.send(model.play(*steps, Reply("Done.")).prompt)

    seen = []
    while not seen or not is_idle(seen[-1]):
        headers = {"last-event-id": seen[-1]["id"]} if seen else {}
        got = await take(http, chat.id, lambda f: "id" in f, headers=headers, params={"deltas": 1})
        assert all(frame["event"] == "delta" for frame in got[:-1])
        seen.append(got[-1])

    records = await records_of(http, chat.id, limit=4)
    assert [frame["data"] for frame in seen] == records
    assert [int(frame["id"]) for frame in seen] == list(range(1, len(records) + 1))
    assert await records_of(http, chat.id, limit=4, order="desc") == records[::-1]


async def test_a_cursor_that_the_log_never_gave_is_refused(http, chat):
    for cursor in ("7", "junk"):
        path = f"/v1/oma/sessions/{chat.id}/events/stream"
        assert (await http.get(path, headers={"last-event-id": cursor})).status_code == 400


async def test_a_session_with_an_inline_agent(http, model):
    script = model.play(bash("echo hi"), Reply("Done."))
    agent = {"model": {"id": "mock"}, "tools": [{"type": "builtin", "policy": "ask"}]}
    events = [{"type": "user_message", "content": [{"type": "text", "text": script.prompt}]}]
    created = await http.post("/v1/oma/sessions", json={"agent": agent, "events": events})
    session_id = created.json()["id"]

    asked = await take(http, session_id, lambda f: f["data"].get("standing", {}).get("waiting_on"))
    (call_id,) = (await http.get(f"/v1/oma/sessions/{session_id}")).json()["waiting_on"]
    approval = {"type": "approval", "call_id": call_id, "allow": True}
    await http.post(f"/v1/oma/sessions/{session_id}/events", json={"events": [approval]})
    rest = await take(http, session_id, is_idle, params={"after": asked[-1]["id"]})

    assert [frame["event"] for frame in rest] == [
        *("approval", "status", "call_started", "tool_result"),
        *("model_started", "agent_message", "model_ended", "turn_ended", "status"),
    ]
    assert len({frame["data"]["turn"] for frame in asked + rest}) == 1
    assert (await http.get(f"/v1/sessions/{session_id}")).status_code == 404


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"type": "builtin", "permission_policy": {"type": "always_ask"}}]},
        {"tools": [{"type": "builtin", "rules": [{"name": "Bash", "policy": "ask"}]}]},
        {"tools": [{"type": "builtin", "rules": [{"name": "bash", "enable": False}]}]},
        {"system_prompt": "Be careful."},
        {"echo": {"x": 1}},
    ],
)
async def test_a_mistyped_agent_is_refused(http, fields):
    response = await http.post("/v1/oma/sessions", json={"agent": {"model": {"id": "m"}, **fields}})

    assert response.status_code == 400


async def test_a_document_needs_a_source(http, chat):
    events = [{"type": "user_message", "content": [{"type": "document"}]}]
    response = await http.post(f"/v1/oma/sessions/{chat.id}/events", json={"events": events})

    assert "exactly one source" in response.text


async def test_a_full_inbox_still_takes_the_answer_that_frees_it(http, new_chat):
    chat = await new_chat(tools=[custom_tool("lookup")])
    _, asked = await chat.play(call("lookup"), Reply("Done."))
    events = [{"type": "user_message", "content": [{"type": "text", "text": "x"}]}] * 1000
    path = f"/v1/oma/sessions/{chat.id}/events"

    assert (await http.post(path, json={"events": events})).status_code == 200
    assert (await http.post(path, json={"events": events[:1]})).status_code == 429
    turn = await chat.turn(custom_result(*asked[-1].stop_reason.event_ids, "Found."))
    assert turn[-1].stop_reason.type == "end_turn"
