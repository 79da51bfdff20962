"""Sessions, their events and their threads."""

import asyncio
import base64
from functools import partial

import anthropic
import pytest

from tests.conformance.checks import filters_by_time, hides_archived, holds, ids, pages_through
from tests.support.chat import (
    ASK_FIRST,
    IDLE,
    RUN,
    confirm,
    custom_result,
    custom_tool,
    message,
    of_type,
    request,
    texts,
    types,
)
from tests.support.model import Attempts, Fault, Reply, bash, results_in, system_in, tools_in
from tests.support.scripts import call

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg"
    "=="
)


def overriding(agent, **fields):
    return {"type": "agent_with_overrides", "id": agent.id, **fields}


async def test_a_sessions_life(beta, start, agent, model, witness):
    sessions, script = beta.sessions, model.play(Reply("Hello."))
    older = await start()
    given = {"title": "One", "metadata": {"a": "1"}, "async_tools": {"type": "disabled"}}
    chat = await start(initial_events=[message(script.prompt)], **given)
    assert holds(chat.session, given | {"status": "running"})
    assert texts(await chat.settled(), "agent.message") == ["Hello."]

    await chat.watch()
    tools = {"tools": [custom_tool("lookup")], "mcp_servers": []}
    changes = {"title": "Two", "metadata": {"b": "2"}, "agent": tools}
    assert holds(await sessions.update(chat.id, **changes), changes)
    assert holds((await chat.until("session.updated"))[-1], changes)
    assert holds(await sessions.retrieve(chat.id), changes)
    script, _ = await chat.play(Reply("Again."))
    assert list(tools_in(script.requests[0])) == ["lookup"]
    with witness.refuses("vaults cannot be changed", "*(vault_ids)"):
        await sessions.update(chat.id, vault_ids=[])
    with witness.refuses("async tools", "*AsyncToolsEnabled*"):
        await start(async_tools={"type": "enabled"})

    mine = partial(sessions.list, agent_id=agent.id)
    await pages_through(mine, chat, older)
    assert await ids(mine(order="asc", agent_version=1, statuses=["idle"])) == [older.id, chat.id]
    assert await ids(mine(agent_version=2)) == await ids(mine(statuses=["running"])) == []
    await filters_by_time(mine, chat.session, "gt", "gte", "lt", "lte")
    await hides_archived(mine, await sessions.archive(chat.id))
    await chat.until("session.status_terminated")
    assert (await sessions.delete(older.id)).id == older.id
    await older.until("session.deleted")
    with pytest.raises(anthropic.NotFoundError):
        await sessions.retrieve(older.id)


async def test_overrides_hold_for_one_session(beta, start, agent):
    await beta.agents.update(agent.id, name="renamed")
    fields = {"system": "Be brief.", "model": {"id": "mock", "effort": {"type": "low"}}}
    fields |= {"tools": [custom_tool("lookup")], "mcp_servers": [], "skills": [], "version": 1}
    chat = await start(agent=overriding(agent, **fields))
    script, _ = await chat.play(Reply("Yes."))

    assert holds(chat.session.agent, fields | {"name": "tester"})
    assert "Be brief." in system_in(script.requests[0])
    assert (await beta.agents.retrieve(agent.id)).system is None


async def test_a_turn_is_streamed_and_listed_alike(start, model):
    chat = await (await start()).watch(event_deltas=["agent.message", "agent.thinking"])
    script = model.play(
        Attempts(Fault(529, headers={"retry-after-ms": "1"}), Reply("Hi.", thinking="Hm."))
    )
    system = {"type": "system.message", "content": [{"type": "text", "text": "In French."}]}
    streamed = await chat.turn(message(script.prompt), system)
    turn = [event for event in streamed if not event.type.startswith("event_")]

    assert types(turn) == [
        *(*RUN, "user.message", "system.message", *request(), "session.error"),
        *("session.thread_status_rescheduled", "session.status_rescheduled"),
        *(*RUN, *request("agent.thinking", "agent.message"), *IDLE),
    ]
    assert "".join(e.delta.content.text for e in of_type(streamed, "event_delta")) == "Hi."
    assert "In French." in str(script.requests[-1])
    assert await chat.history() == turn == (await chat.history(order="desc"))[::-1]
    (answer,) = await chat.history(types=["agent.message"])
    listing = partial(chat.events.list, chat.id)
    await pages_through(listing, *turn[:2])
    await filters_by_time(listing, answer, "gt", "gte", "lt", "lte", at=answer.processed_at)


async def test_every_kind_of_content_reaches_the_model(beta, start, model, witness):
    picture = await beta.files.upload(file=("a.png", base64.b64decode(PNG), "image/png"))
    notes = await beta.files.upload(file=("a.txt", b"from-a-file", "text/plain"))
    encoded = base64.b64encode(b"from-base64").decode()
    images = [
        {"type": "base64", "media_type": "image/png", "data": PNG},
        {"type": "file", "file_id": picture.id},
        {"type": "url", "url": f"{model.url}/a.png"},
    ]
    documents = [
        {"type": "text", "media_type": "text/plain", "data": "from-text"},
        {"type": "base64", "media_type": "text/plain", "data": encoded},
        {"type": "file", "file_id": notes.id},
        {"type": "url", "url": f"{model.url}/a.pdf"},
    ]
    chat, script = await start(), model.play(Reply("Seen."))
    sent = message(script.prompt)
    sent["content"] += [{"type": "image", "source": source} for source in images]
    labels = {"type": "document", "title": "a-title", "context": "a-context"}
    sent["content"] += [labels | {"source": source} for source in documents]

    assert holds(of_type(await chat.turn(sent), "user.message")[0], sent)
    seen = str(script.requests[0])
    assert (seen.count(PNG), "from-base64" in seen or encoded in seen) == (2, True)
    wanted = ("from-text", "from-a-file", "/a.png", "/a.pdf", "a-title", "a-context")
    assert [word for word in wanted if word not in seen] == []
    with witness.refuses("cannot send a redacted", "*RedactedBlock*"):
        await chat.send({"type": "user.message", "content": [{"type": "redacted"}]})


async def test_answers_reach_the_model(start, agent):
    chat = await start(agent=overriding(agent, tools=[ASK_FIRST, custom_tool("lookup")]))
    lookup = call("lookup", q="x")
    script, turn = await chat.play(
        bash("echo no"), bash("echo yes"), lookup, lookup, Reply("Done.")
    )
    passage = {"type": "search_result", "source": "a-source", "title": "a-title"}
    passage |= {"content": [{"type": "text", "text": "a-passage"}], "citations": {"enabled": True}}
    for answer in (
        lambda call_id: confirm(call_id, "deny", deny_message="Not that."),
        confirm,
        lambda call_id: custom_result(call_id, "It broke.") | {"is_error": True},
        lambda call_id: custom_result(call_id, "") | {"content": [passage]},
    ):
        turn = await chat.turn(sent := answer(*turn[-1].stop_reason.event_ids))
        assert holds(turn[0], sent)

    denied, allowed, broken, _ = results_in(script.requests[-1])
    assert "Not that." in denied and (allowed.strip(), broken) == ("yes", "It broke.")
    assert "a-passage" in str(script.requests[-1])


async def test_a_child_thread(beta, start, agent, model):
    threads, team = beta.sessions.threads, {"type": "coordinator", "agents": [agent.id]}
    lead = await beta.agents.create(name="lead", model="mock", multiagent=team)
    chat, gate = await start(agent=lead.id), asyncio.Event()
    work = model.play(Reply("Found it.", gate=gate))
    script = model.play(call("send_to_agent", agent="tester", message=work.prompt), Reply("Fine."))
    await chat.send(script.prompt)
    await chat.until("session.thread_status_idle")
    await work.arrived()

    primary, child = (await threads.list(chat.id)).data
    assert await ids(threads.list(chat.id, statuses=["running"])) == [child.id]
    await pages_through(partial(threads.list, chat.id), primary, child)
    of_child = {"thread_id": child.id, "session_id": chat.id}
    live = []
    async with await threads.events.stream(**of_child, event_deltas=["agent.message"]) as stream:
        gate.set()
        while "session.thread_status_idle" not in types(live):
            live.append(await anext(stream))
    assert "event_delta" in types(live) and texts(live, "agent.message") == ["Found it."]
    assert texts(await chat.until(), "agent.thread_message_received") == ["Found it."]

    own = (await threads.events.list(**of_child)).data
    assert texts(own, "agent.thread_message_received") == [work.prompt]
    await pages_through(partial(threads.events.list, **of_child), *own[:2])
    assert holds(await threads.retrieve(**of_child), {"status": "idle", "agent": {"id": agent.id}})
    assert (await threads.archive(**of_child)).archived_at
    assert (await chat.until("session.thread_status_terminated"))[-1].session_thread_id == child.id


async def test_an_interrupt_stops_the_thread_that_it_names(beta, start, model):
    chat, script = await start(), model.play(Reply("Never.", gate=asyncio.Event()))
    (primary,) = await ids(beta.sessions.threads.list(chat.id))
    await chat.send(script.prompt)
    await script.arrived()
    turn = await chat.turn(sent := {"type": "user.interrupt", "session_thread_id": primary})

    assert holds(of_type(turn, "user.interrupt"), [sent]) and not texts(turn, "agent.message")


async def test_a_refusal_has_details(start):
    _, turn = await (await start()).play(Reply("No.", stop="refusal"))

    assert turn[-1].stop_reason.type == turn[-1].stop_details.type == "refusal"
