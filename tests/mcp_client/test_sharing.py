"""How long connections and lists of tools last, and who shares them."""

import asyncio

import pytest

from tests.mcp_client.support import errors, seen, tool, toolset, use
from tests.support.chat import INTERRUPT, texts
from tests.support.model import Reply, results_in

DONE = Reply("Done.")


@pytest.mark.parametrize("same", [False, True], ids=["another server", "the same"])
async def test_a_child_does_not_disturb_its_parents_call(api, talk, model, fake, new_fake, same):
    own = fake if same else await new_fake()
    server = {"type": "url", "name": "s", "url": own.url}
    helper = await api.beta.agents.create(
        name="helper", model="mock", mcp_servers=[server], tools=[toolset("s")]
    )
    chat = await talk({"s": fake.url}, multiagent={"type": "coordinator", "agents": [helper.id]})
    first = Reply(calls=use("mcp__s__echo", n=1).calls, gate=asyncio.Event())
    child = model.play(first, use("mcp__s__echo", n=2), DONE)
    delegate = use("send_to_agent", agent="helper", message=child.prompt)
    await chat.send(model.play(delegate, use("mcp__s__hang"), DONE).prompt)
    await seen(lambda: "hang" in fake.calls)
    first.gate.set()
    await child.arrived(3)
    await chat.send(INTERRUPT)

    assert not errors(await chat.settled())
    assert results_in(child.requests[-1]) == ['echo {"n": 1}', 'echo {"n": 2}']
    assert (len(fake.sent("initialize")), len(own.sent("initialize"))) == (1, 1)


@pytest.mark.parametrize("end", ["archive", "delete"])
async def test_connections_end_with_their_session(api, talk, fake, end):
    await (chat := await talk({"s": fake.url})).play(DONE)
    await getattr(api.beta.sessions, end)(chat.id)
    await seen(lambda: fake.closed)


async def test_a_long_list_is_read_again_only_when_there_is_a_reason(talk, new_fake):
    fake = await new_fake([tool("grow"), *(tool(f"t{n}") for n in range(200))])
    fake.page = 1000
    chat = await talk({"s": fake.url})
    await chat.play(DONE)
    await chat.play(DONE)
    assert len(fake.sent("tools/list")) == 1

    await chat.play(use("mcp__s__grow"), DONE)
    assert len(fake.sent("tools/list")) == 2
    fake.sessions.clear()
    _, turn = await chat.play(use("mcp__s__grown"), DONE)
    assert texts(turn, "agent.mcp_tool_result") == ["grown {}"]
