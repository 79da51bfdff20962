"""Our requests and the mock's streams, held against the providers' own SDKs."""

import json
import random

import pytest
from pydantic import TypeAdapter

from hostler.core.specs import ModelChoice, Tuning
from tests.models.talk import BASH
from tests.models.test_properties import random_reply, random_step
from tests.support.model import Call, Profile, Reply
from tests.support.model_rules import answer_schema_in
from tests.support.model_streams import CLOSING, STREAMS, Answering, frames

WHOLE = Reply("Words.", [Call("bash", {"command": "ls"})], thinking="Hmm.", redacted=True)


async def busy_request(start, dialect, **fields):
    rng = random.Random(dialect)
    talk = start(dialect, lambda _: random_reply(rng), max_tokens=4096, **fields)
    talk.choice = ModelChoice("card", "high", "fast", "us", Tuning("low", "concise", "flex", "12h"))
    talk.conversation.schema = BASH
    for _ in range(25):
        await random_step(talk, rng)
    assert answer_schema_in(talk.request)
    return talk.request


def events(dialect):
    replies = (WHOLE, Reply("Cut", stop="length"), Reply(stop="refusal"))
    streams = (STREAMS[dialect](Answering(reply, "m", 9, Profile())) for reply in replies)
    return [event for stream in streams for event in stream if event is not CLOSING]


def plain(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return value if isinstance(value, str | int | float | None) else [plain(v) for v in value]


@pytest.mark.parametrize(
    ("dialect", "fields", "module", "name"),
    [
        ("anthropic", {}, "anthropic.types.message", "Message"),
        ("chat", {"provider": "openai"}, "openai.types.chat.completion", "Completion"),
        ("responses", {}, "openai.types.responses.response", "Response"),
    ],
)
async def test_requests_hold_only_what_the_sdk_declares(start, dialect, fields, module, name):
    params = pytest.importorskip(f"{module}_create_params")
    request = await busy_request(start, dialect, return_reasoning=False, **fields)
    adapter = TypeAdapter(getattr(params, f"{name}CreateParamsStreaming"))
    assert plain(adapter.validate_python(request)) == request  # unknown fields would be dropped


@pytest.mark.parametrize(
    ("dialect", "module", "name"),
    [
        ("anthropic", "anthropic.types", "RawMessageStreamEvent"),
        ("chat", "openai.types.chat", "ChatCompletionChunk"),
        ("responses", "openai.types.responses", "ResponseStreamEvent"),
        ("gemini", "google.genai.types", "GenerateContentResponse"),
    ],
)
def test_the_mocks_events_are_the_sdks(dialect, module, name):
    adapter = TypeAdapter(getattr(pytest.importorskip(module), name))
    assert all(adapter.validate_json(json.dumps(event)) for event in events(dialect))


async def test_gemini_requests_are_the_sdks(start):
    types = pytest.importorskip("google.genai.types")
    request = await busy_request(start, "gemini")
    config = request.pop("generationConfig") | request
    checks = [(types.Content, content) for content in config.pop("contents")]
    for model, value in [*checks, (types.GenerateContentConfig, config)]:
        assert model.model_validate_json(json.dumps(value))  # these forbid unknown fields


async def test_bedrock_requests_and_events_are_the_sdks(start):
    session = pytest.importorskip("botocore.session").get_session()
    from botocore.eventstream import EventStreamBuffer
    from botocore.validate import ParamValidator

    service = session.get_service_model("bedrock-runtime")
    request = await busy_request(start, "bedrock") | {"modelId": "m"}
    checks = [("ConverseStreamRequest", request)]
    buffer = EventStreamBuffer()
    buffer.add_data(b"".join(frames("bedrock", Answering(WHOLE, "m", 9, Profile()))))
    for message in buffer:
        event = {message.headers[":event-type"]: json.loads(message.payload)}
        checks.append(("ConverseStreamOutput", event))
    for shape, value in checks:
        assert ParamValidator().validate(value, service.shape_for(shape)).generate_report() == ""
