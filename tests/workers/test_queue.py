"""The work queue, with the test as the worker."""

import asyncio
import contextlib
import random

import anthropic
import pytest
from anthropic.types.beta.environments import BetaHeartbeatPreconditionFailedError

from tests.support.chat import (
    ASK_FIRST,
    IDLE,
    INTERRUPT,
    RUN,
    confirm,
    custom_result,
    custom_tool,
    eventually,
    of_type,
    request,
    types,
)
from tests.support.model import Call, Reply, bash, results_in, system_in, user_texts_in
from tests.support.server import Server
from tests.workers.site import Site, begin, finish, open_calls, result

READ = Call("read", {"file_path": "a"})


async def test_an_items_way_through_the_queue(site):
    work, here = site.work, {"environment_id": site.id}
    assert await work.poll(site.id) is None
    polling = asyncio.create_task(eventually(lambda: work.poll(site.id, block_ms=999)))
    chat = await site.chat()
    item = await polling
    assert (item.id, item.data.id, item.state) == (chat.id, chat.id, "queued")

    stats = await work.stats(site.id)
    assert (stats.depth, stats.pending, bool(stats.oldest_queued_at)) == (0, 1, True)
    assert await work.poll(site.id, reclaim_older_than_ms=600_000) is None
    again = await work.poll(site.id, reclaim_older_than_ms=0, anthropic_worker_id="one")
    assert again.id == item.id and again.secret != item.secret
    assert (await work.stats(site.id)).workers_polling == 1

    assert (await work.ack(item.id, **here)).state == "starting"
    with pytest.raises(anthropic.ConflictError):
        await work.ack(item.id, **here)
    first = await work.heartbeat(item.id, expected_last_heartbeat="NO_HEARTBEAT", **here)
    assert (first.state, first.lease_extended, first.ttl_seconds) == ("active", True, 300)
    with pytest.raises(BetaHeartbeatPreconditionFailedError) as refused:
        await work.heartbeat(item.id, expected_last_heartbeat="NO_HEARTBEAT", **here)
    assert refused.value.details.current_state.last_heartbeat == first.last_heartbeat
    second = await work.heartbeat(
        item.id, expected_last_heartbeat=first.last_heartbeat, desired_ttl_seconds=90, **here
    )
    assert second.ttl_seconds == 90

    await work.update(item.id, metadata={"a": "1", "b": "2"}, **here)
    await work.update(item.id, metadata={"a": None}, **here)
    [listed] = [one async for one in work.list(site.id)]
    assert (listed.metadata, listed.secret) == ({"b": "2"}, None)
    assert listed.latest_heartbeat_at == second.last_heartbeat

    assert (await work.stop(item.id, **here)).state == "stopping"
    assert not (await work.heartbeat(item.id, expected_last_heartbeat="x", **here)).lease_extended
    assert (await work.stop(item.id, force=True, **here)).stopped_at
    assert await work.poll(site.id, reclaim_older_than_ms=0) is None

    await finish(chat, await begin(chat))
    assert ((await site.item(chat)).state, (await work.stats(site.id)).depth) == ("queued", 1)
    await site.client.beta.sessions.archive(chat.id)
    assert await work.poll(site.id) is None
    await site.client.beta.sessions.delete(chat.id)
    assert [one async for one in work.list(site.id)] == []


async def test_each_item_goes_to_one_poller_and_lists_page(site):
    ids = [(await site.chat()).id for _ in range(5)]
    polls = (site.work.poll(site.id, reclaim_older_than_ms=600_000) for _ in range(9))

    assert sorted(item.id for item in await asyncio.gather(*polls) if item) == ids
    assert [item.id async for item in site.work.list(site.id, limit=2)] == ids[::-1]


async def test_a_built_in_call_waits_for_its_approval_and_then_its_result(site):
    chat = await (await site.chat(tools=[ASK_FIRST])).watch()
    script = await begin(chat, bash("echo hi"))
    asked = await chat.until()
    [call] = asked[-1].stop_reason.event_ids
    assert types(asked) == [*RUN, "user.message", *request("agent.tool_use"), *IDLE]
    with pytest.raises(anthropic.BadRequestError, match="must be confirmed"):
        await chat.send(result(call, "early"))
    assert (await chat.turn(confirm(call)))[-1].stop_reason.event_ids == [call]
    with pytest.raises(anthropic.BadRequestError, match=r"user\.tool_result"):
        await chat.send(custom_result(call, "of the wrong type"))
    await chat.send("Also this.")

    assert types(await chat.turn(result(call, "hi")))[:3] == ["user.tool_result", *RUN]
    assert await chat.send(result(call, "again")) == []
    assert results_in(script.requests[-1]) == ["hi"]
    assert "Also this." in str(user_texts_in(script.requests[-1]))
    assert "a machine that the user provides" in system_in(script.requests[0])
    assert not list(site.server.data_dir.glob(f"sandboxes/sessions/{chat.id}"))


async def test_the_server_runs_web_tools_itself(site):
    chat = await site.chat()
    script = await begin(chat, Reply(calls=[Call("web_fetch", {"url": "no address"})]))
    await finish(chat, script)

    assert len(of_type(await chat.history(), "agent.tool_result")) == 1


async def test_an_ended_lease_settles_what_writes_and_offers_again_what_reads(site):
    chat = await site.chat()
    script = await begin(chat, Reply(calls=[*bash("touch a").calls, READ]))
    _, read = await open_calls(chat)
    late = await site.as_(await site.take())
    stream = await late.beta.sessions.events.stream(chat.id)
    await site.hasten(chat)
    await site.reaches(chat, "queued")

    assert "agent.tool_result" not in [event.type async for event in stream]
    await site.take()
    with pytest.raises(anthropic.PermissionDeniedError):
        await late.beta.sessions.events.send(chat.id, events=[result(read, "stale")])
    with pytest.raises(BetaHeartbeatPreconditionFailedError):
        await late.beta.environments.work.heartbeat(chat.id, environment_id=site.id)
    stopped = await late.beta.environments.work.stop(chat.id, environment_id=site.id, force=True)
    assert stopped.state == "starting"

    await chat.send(result(read, "fresh"))
    unknown, fresh = await finish(chat, script)
    assert "outcome is unknown" in unknown and fresh == "fresh"
    assert of_type(await chat.history(), "agent.tool_result")[0].is_error


async def test_a_call_that_ends_every_worker_is_given_up(site):
    chat = await site.chat()
    script = await begin(chat, Reply(calls=[READ]))
    await open_calls(chat)
    for _ in range(3):
        await site.take()
        await site.work.stop(chat.id, environment_id=site.id, force=True)

    assert "outcome is unknown" in (await finish(chat, script))[0]


@pytest.mark.parametrize("call", [READ, Call("mine", {})], ids=["built-in", "custom"])
async def test_a_call_brings_back_a_worker_that_left_while_the_model_thought(site, call):
    chat = await site.chat(tools=[ASK_FIRST, custom_tool("mine")])
    script = await begin(chat, Reply(calls=[call], gate=(gate := asyncio.Event())))
    await script.arrived()
    await site.work.stop(chat.id, environment_id=site.id, force=True)
    assert await site.work.poll(site.id) is None
    gate.set()
    await open_calls(chat)

    assert (await site.work.poll(site.id)).id == chat.id
    await chat.send(INTERRUPT)
    await chat.still_works()


async def test_whenever_workers_stop_every_call_runs_at_most_once_and_the_turn_ends(site):
    chat, chance, ran = await site.chat(), random.Random(7), []
    steps = [Reply(calls=[*bash(f"echo {n}").calls, *bash(f"echo {n}b").calls]) for n in range(8)]
    script = await begin(chat, *steps)
    await site.take()

    async def is_logged():
        """An accepted result waits in the inbox for a moment."""
        return ran[-1] not in (await chat.oma())["awaits_worker"]

    async def work():
        for call_id in (await chat.oma())["awaits_worker"][:1]:
            assert call_id not in ran
            ran.append(call_id)
            if chance.random() < 0.6:
                await chat.send(result(f"sevt_{call_id}", "ran"))
            else:
                await site.work.stop(chat.id, environment_id=site.id, force=True)
                await site.take()
            await eventually(is_logged)
        return len(script.requests) > len(steps)

    await eventually(work)
    seen = await finish(chat, script)
    assert len(seen) == 16 and {text[:10] for text in seen} == {"ran", "The worker"}


@pytest.mark.long
async def test_the_queue_survives_a_crash_and_a_long_wait_is_reported(
    model, tmp_path, postgresql_url
):
    """On both databases at once, since most of it is waiting."""
    async with asyncio.TaskGroup() as group:
        group.create_task(crash(model, tmp_path / "sqlite"))
        group.create_task(crash(model, tmp_path / "postgres", HOSTLER_DATABASE_URL=postgresql_url))


async def crash(model, folder, **variables):
    folder.mkdir()
    variables |= {"HOSTLER_WORK_LEASE_SECONDS": "1", "HOSTLER_WORKER_WAIT_SECONDS": "0.2"}
    server = await Server(folder, HOSTLER_WARM_SANDBOXES="0", **variables).start()
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(server.stop)
        await server.add_card("mock", model)
        site = await stack.enter_async_context(Site(server, model, folder))
        chat = await site.chat()
        script = await begin(chat, bash("true"))
        [error] = await eventually(lambda: chat.history(types=["session.error"]))
        assert "hostler worker" in error.error.message
        assert error.error.retry_status.type == "retrying"
        waiting = await site.chat()
        await site.take()
        await server.crash_and_restart()

        assert "outcome is unknown" in (await finish(chat, script))[0]
        assert (await site.work.stats(site.id)).depth == 2
        assert (await site.work.poll(site.id)).id == waiting.id
        assert len([item async for item in site.work.list(site.id)]) == 2
    assert "Traceback" not in server.output
