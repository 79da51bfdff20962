"""Seeded random checks of the parsers and the encoders."""

import random
from itertools import pairwise

import pytest

from hostler.core.content import Document, Image, SearchResult, Text
from hostler.core.conversation import Conversation
from hostler.models.dialects.aws import EventStreamParser
from hostler.models.dialects.base import dialect_for
from hostler.models.sse import SseParser
from tests.models.talk import DIALECTS, TOOLS, every_dialect
from tests.support.model import Call, Profile, Reply
from tests.support.model_streams import frame

CONTENT = [
    Text('plain "quoted" \\ \0 \u2028 🙂'),
    Text("a lone \udc80 surrogate"),
    Image("image/png", "aGk="),
    Image("image/tiff", "aGk="),
    Image(url="https://images.test/a.png"),
    Document("application/pdf", "aGk=", title="a/b"),
    Document("text/csv", "aGk="),
    Document(url="https://files.test/a.pdf"),
    Document(text="words", context="about"),
    SearchResult("source", "title", ["passage", " "], citations=True),
    SearchResult("source", "title", []),
]
IDS = [None, "", "0", "functions.bash:0", "x" * 200, "ü ñ", "abcDEF123"]


def in_pieces(parser, data, rng):
    cuts = sorted(rng.sample(range(1, len(data)), rng.randrange(min(len(data) - 1, 30))))
    chunks = [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.finish()


def test_sse_events_do_not_depend_on_line_ends_or_chunks():
    rng = random.Random(1)
    for _ in range(1500):
        end, lines, expected = rng.choice(["\n", "\r\n", "\r"]), [], []
        for _ in range(rng.randint(1, 5)):
            data = rng.choices(["{}", "é🙂", "data: x", "a: b"], k=rng.choice([0, 1, 1, 1, 2]))
            lines += rng.sample([": ping", "event: data", "id: 7", ""], rng.randrange(3))
            lines += [rng.choice(["data: ", "data:"]) + line for line in data] + [""]
            expected += ["\n".join(data).encode()] * bool(data)
        text = rng.choice(["", "\ufeff"]) + end.join(lines) + end + ": end"
        assert in_pieces(SseParser(), text.encode(), rng) == expected, text


def test_aws_events_do_not_depend_on_chunks():
    rng = random.Random(2)
    data = b"".join(frame("bedrock", {"metadata": {"n": n}}) for n in range(5))
    for _ in range(100):
        found = in_pieces(EventStreamParser(), data, rng)
        assert found == [b'{"metadata":{"n": %d}}' % n for n in range(5)]


def random_reply(rng):
    calls = [
        Call(rng.choice(["bash", "read", "made up"]), {"command": "ls"}, rng.choice(IDS))
        for _ in range(rng.choice([0, 1, 1, 3]))
    ]
    text = rng.choice(["Words.", " \n", ""]) if calls else "Words."
    return Reply(text, calls, thinking=rng.choice(["", "Hmm."]), redacted=rng.random() < 0.2)


async def random_step(talk, rng):
    await talk.step(*rng.sample(CONTENT, rng.randint(1, 3)), is_error=rng.random() < 0.3)
    for _ in range(rng.choice([0, 0, 1, 2])):
        talk.say(*rng.sample(CONTENT, rng.randint(1, 3)))


@every_dialect
async def test_each_request_extends_the_last_and_a_restart_writes_the_same(start, dialect):
    rng = random.Random(dialect)
    talk = start(dialect, lambda _: random_reply(rng), prompt_caching=False)
    for _ in range(25):
        await random_step(talk, rng)
    await talk.ask()

    writer, restarted = dialect_for(talk.endpoint), Conversation("Be brief.", TOOLS)
    restarted.entries = talk.conversation.entries
    assert b"".join(writer.body(restarted)) == talk.script.bodies[-1]
    for earlier, later in pairwise(talk.script.bodies):
        kept = earlier.rstrip(b'"]}')
        if dialect == "chat" and not later.startswith(kept):
            # An image has turned the user's last message from a string into a list.
            head, _, text = kept.rpartition(b'"content":')
            kept = head + b'"content":[{"type":"text","text":' + text
        assert later.startswith(kept)


@pytest.mark.parametrize("seed", range(6))
async def test_no_provider_refuses_a_history_whoever_wrote_it(start, mock, seed):
    rng = random.Random(seed)
    cards = [(dialect, {}) for dialect in DIALECTS]
    for name, provider in [("mistral",) * 2, ("deepseek",) * 2, ("gemini", "openai-compatible")]:
        mock.profiles[name] = Profile(rules=(name,))
        cards.append(("chat", {"provider": provider, "model": name}))
    talk = start("chat", lambda _: random_reply(rng))
    talk.conversation.tools = TOOLS if seed else []
    for _ in range(30):
        dialect, fields = rng.choice(cards)
        talk.switch(dialect, vision=rng.random() < 0.8, **fields)
        await random_step(talk, rng)
    assert len(talk.script.requests) == 30
