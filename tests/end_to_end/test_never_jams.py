"""Random faults, malformed calls, interrupts, model switches and restarts. All sessions live on."""

import asyncio
import random
from collections import Counter

import anthropic
import pytest

from tests.support.chat import (
    INTERRUPT,
    TOOLSET,
    Chat,
    confirm,
    custom_result,
    custom_tool,
    of_type,
    texts,
    types,
)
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


async def meddle(chat, chance):
    move = chance.random()
    if move < 0.1:
        await chat.send(INTERRUPT)
    elif move < 0.3:
        await chat.switch(chance.choice(list(MODELS)))
    elif waiting := (await chat.oma())["waiting_on"]:
        answers = [confirm(id := chance.choice(waiting)), confirm(id, "deny")]
        await chat.send(
            chance.choice([*answers, custom_result(id, "x" * chance.choice([1, 50_000]))])
        )
    else:
        await chat.send("More. " * chance.choice([1, 1, 1, 500, 8000]))


async def pester(chat, chance):
    for _ in range(40):
        try:
            await meddle(chat, chance)
        except anthropic.BadRequestError:
            pass  # an answer that came too late, or of the wrong kind
        except anthropic.APIConnectionError:
            await asyncio.sleep(0.3)
        await asyncio.sleep(chance.uniform(0, 0.2))


@pytest.mark.parametrize("seed", [1, 2])
async def test_every_session_still_answers(own_server, model, seed):
    chance = random.Random(seed)
    server = await own_server(HOSTLER_MODEL_RETRIES="1")
    for name, (provider, fields, rules) in MODELS.items():
        model.profiles[name] = Profile(rules=rules, token_limit=8000)
        window = chance.choice([8000, 100_000])
        await server.add_card(name, model, provider, context_window=window, **fields)
    model.unscripted = lambda _: random_answer(chance)

    async with server.anthropic() as client:
        oma = {"tools": ["plan", "terminate"], "budget": {"steps": 30}}
        chats = [await Chat.create(client, model, oma, model=m, tools=TOOLS) for m in MODELS]
        pestering = asyncio.gather(*(pester(c, random.Random(chance.random())) for c in chats))
        for _ in range(2):
            await asyncio.sleep(chance.uniform(1, 2))
            await server.crash_and_restart()
        await pestering

        model.unscripted, seen = Reply("Calm."), Counter()
        for chat in chats:
            await chat.settled()
            await chat.send(INTERRUPT, model.play(Reply("Still here.")).prompt)
            history = await chat.settled()
            assert texts(history, "agent.message")[-1] == "Still here.", history[-5:]
            assert history[-1].stop_reason.type == "end_turn"
            errors = [event.error.message for event in of_type(history, "session.error")]
            assert not any("server could not go on" in error for error in errors)
            seen.update(types(history))

    assert "Traceback" not in server.output, server.output
    for kind in ("session.error", "agent.thread_context_compacted", "user.tool_confirmation"):
        assert seen[kind] > 0
