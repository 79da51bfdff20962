"""Random faults, malformed calls, interrupts, model switches and restarts. All sessions live on."""

import asyncio
import random

import pytest

from tests.support.apis import APIS, REFUSED, UNREACHABLE, records, save_agent
from tests.support.chat import TOOLSET, custom_tool
from tests.support.model import Call, Fault, Hangup, Profile, Raw, Reply

MODELS = {
    "claude-x": ("anthropic", {}, ()),
    "claude-y": ("anthropic", {}, ()),
    "plain": ("openai-compatible", {"return_reasoning": False}, ("plain",)),
    "gpt-x": ("openai", {"dialect": "responses"}, ()),
    "gemini-x": ("gemini", {}, ()),
    "bedrock-x": ("bedrock", {}, ()),
    "mistral-x": ("mistral", {}, ("mistral",)),
    "deepseek-x": ("deepseek", {}, ("deepseek",)),
}
ASK_TO_WRITE = [{"name": "write", "permission_policy": {"type": "always_ask"}}]
TOOLS = [TOOLSET | {"configs": ASK_TO_WRITE}, custom_tool("lookup")]
SOON = {"retry-after-ms": "5", "retry-after": "0.005"}


def random_call(chance):
    name, arguments = chance.choice(
        [
            ("bash", {"command": f"seq {chance.randrange(3000)}"}),
            (
                "bash",
                {"command": chance.choice(["true", "sleep 0.1", "exit", "printf '\\0\\377'"])},
            ),
            ("bash", {"command": 7, "timeout_ms": "soon"}),
            ("read", {"file_path": "missing"}),
            ("write", {"file_path": "f", "content": "x"}),
            ("write", '{"file_path": "f", "cont'),
            ("lookup", {"q": "x"}),
            ("lookup", "[1, 2]"),
            ("plan", {"steps": [{"step": "Try"}]}),
            ("terminate", {"status": chance.choice(["success", "failure"]), "summary": " "}),
            ("no.such tool", {}),
        ]
    )
    return Call(name, arguments, chance.choice([None, None, "", "same", "odd id/1"]))


def random_answer(chance):
    if chance.random() < 0.25:
        return chance.choice(
            [
                *(Fault(status, headers=SOON) for status in (400, 401, 429, 500, 529)),
                Fault(400, "prompt is too long: 9000 tokens > 8000 maximum"),
                Fault(400, "Invalid `signature` in `thinking` block"),
                Hangup(),
                Raw(["data: {not json\n\n"]),
                Reply("Half", thinking="Hm", cut=chance.choice([True, "clean"])),
            ]
        )
    return Reply(
        text=chance.choice(["", " \n", "Some words. " * chance.randrange(1, 200)]),
        calls=[random_call(chance) for _ in range(chance.choice([0, 1, 1, 1, 3]))],
        thinking=chance.choice(["", "Hm."]),
        stop=chance.choice([None] * 8 + ["length", "refusal"]),
        pace=chance.choice([0, 0, 0.0002]),
    )


async def meddle(session, chance):
    move = chance.random()
    if move < 0.1:
        await session.interrupt()
    elif move < 0.3:
        await session.switch(chance.choice(list(MODELS)))
    elif not (waiting := await session.waiting_on()):
        await session.say("More. " * chance.choice([1, 1, 1, 500, 8000]))
    elif chance.random() < 0.67:
        await session.decide(chance.choice(waiting), allow=chance.random() < 0.5)
    else:
        await session.give_result(chance.choice(waiting), "x" * chance.choice([1, 50_000]))


async def pester(session, chance):
    for _ in range(40):
        try:
            await meddle(session, chance)
        except REFUSED:
            pass  # an answer that came too late, or of the wrong kind
        except UNREACHABLE:
            await asyncio.sleep(0.3)
        await asyncio.sleep(chance.uniform(0, 0.2))


async def listen(session):
    """The SDK validates each event, and after a restart the stream opens in mid-turn."""
    while True:
        try:
            async with await session.stream() as stream:
                async for _ in stream:
                    pass
        except UNREACHABLE:
            await asyncio.sleep(0.1)


async def kinds_logged(server, sessions):
    return {record["type"] for one in sessions for record in await records(server, one)}


@pytest.mark.parametrize(
    ("api", "seed"),
    [("anthropic", 1), pytest.param("anthropic", 2, marks=pytest.mark.long), ("openai", 3)],
)
async def test_every_session_still_answers(own_server, model, api, seed):
    chance = random.Random(seed)
    server = await own_server(HOSTLER_MODEL_RETRIES="1")
    for name, (provider, fields, rules) in MODELS.items():
        model.profiles[name] = Profile(rules=rules, token_limit=8000)
        window = chance.choice([8000, 100_000])
        await server.add_card(name, model, provider, context_window=window, **fields)
    model.unscripted = lambda _: random_answer(chance)
    oma = {"tools": ["plan", "terminate"], "budget": {"steps": 30}}
    agents = [await save_agent(server, oma, model=name, tools=TOOLS) for name in MODELS]

    async with APIS[api].connect(server) as client:
        sessions = [await APIS[api].create(client, agent) for agent in agents]
        async with asyncio.TaskGroup() as tasks:
            listeners = [tasks.create_task(listen(session)) for session in sessions[:2]]
            pests = [tasks.create_task(pester(s, random.Random(chance.random()))) for s in sessions]
            for _ in range(2):
                await asyncio.sleep(chance.uniform(1, 2))
                await server.crash_and_restart()
            await asyncio.wait(pests)
            # What the moves meet depends on timing, so they go on until the rare ones happened.
            while not {"compacted", "approval"} <= await kinds_logged(server, sessions):
                await asyncio.gather(*(pester(one, chance) for one in sessions))
            for listener in listeners:
                listener.cancel()

        model.unscripted, errors = Reply("Calm."), []
        for session in sessions:
            await session.settled()
            await session.interrupt(model.play(Reply("Still here.")).prompt)
            story = await session.settled()
            assert (story.answers[-1], story.completed) == ("Still here.", True), story.errors
            assert not any("server could not go on" in error for error in story.errors)
            errors += story.errors

    assert "Traceback" not in server.output, server.output
    assert errors
