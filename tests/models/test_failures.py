import email.utils
import time
import traceback

import pytest

from hostler.core.content import Text
from hostler.models import exchange
from tests.models.talk import DIALECTS, KEY, chunk, every_dialect
from tests.support.model import Attempts, Fault, Hangup, Profile, Raw, Reply
from tests.support.model_errors import OVERFLOWS

QUOTA = "You exceeded your current quota, please check your plan and billing details."
TOO_LARGE = (
    "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000, "
    "Requested 30601. The input or output tokens must be reduced in order to run successfully."
)
GROQ = "for model `m` in organization `o` service tier `on_demand` on tokens per minute (TPM)"


@pytest.mark.parametrize(
    ("dialect", "fault", "kind"),
    [
        ("anthropic", Fault(400), "rejected"),
        ("anthropic", Fault(401), "authentication"),
        ("anthropic", Fault(404), "not_found"),
        ("anthropic", Fault(529), "overloaded"),
        ("anthropic", Fault(400, "Your credit balance is too low to access the API."), "billing"),
        ("anthropic", Fault(429, "Reduce the length of the messages or wait."), "rate_limited"),
        ("chat", Fault(402), "billing"),
        ("chat", Fault(429, TOO_LARGE), "context_overflow"),
        ("chat", Fault(413, f"Request too large {GROQ}"), "context_overflow"),
        ("chat", Fault(429, f"Request too large {GROQ}"), "context_overflow"),
        ("chat", Fault(429, f"Rate limit reached {GROQ}"), "rate_limited"),
        ("chat", Fault(429, QUOTA), "billing"),
        ("chat", Fault(502, body="<html>Bad gateway</html>"), "server"),
        ("chat", Fault(500, "image input is not supported - hint: provide mmproj"), "bad_image"),
        ("chat", Fault(400, body="[" * 50_000), "rejected"),
        ("gemini", Fault(429, QUOTA), "rate_limited"),
        ("gemini", Fault(400, "API key not valid. Please pass a valid API key."), "authentication"),
        ("bedrock", Fault(429, "Too many tokens, please wait."), "rate_limited"),
    ],
)
async def test_an_error_status_gets_its_kind(start, dialect, fault, kind):
    error = await start(dialect, fault).failure()
    assert error.kind == kind
    assert str(fault.status) in error.message and len(error.message) <= 1000


OTHER_OVERFLOWS = {
    "deepseek": "This model's maximum context length is 8 tokens. However, you requested 9 tokens",
    "openrouter": "This endpoint's maximum context length is 8 tokens.",
    "gemini, count": "Unable to submit request because the input token count is 1251225 but model "
    "only supports up to 1048576.",
    "gemini, bytes": "Request payload size exceeds the limit: 20971520 bytes.",
    "vllm, input": "You passed 9 input tokens. However, the model's context length is only 8",
    "vllm, images": "The prompt (total length 9) is too long to fit into the model",
    "vllm, scheduler": "Input prompt (9 tokens) is too long and exceeds limit of 8",
    "ollama, prompt": "the prompt is longer than the context length currently available",
    "ollama, input": "the input length exceeds the context length",
    "ollama, cut": "no user query found in messages",
    "lmstudio, keep": "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)",
    "lmstudio, loaded": "However, the model is loaded with context length of only 8 tokens",
    "lmstudio, midway": "Reached context length of 4096 tokens with model (arch: qwen3vlmoe)",
    "dashscope": "Range of input length should be [1, 131072]",
}


@pytest.mark.parametrize("wording", OTHER_OVERFLOWS.values(), ids=OTHER_OVERFLOWS)
async def test_the_other_wordings_of_an_overflow_are_recognised(start, wording):
    assert (await start("chat", Fault(400, wording)).failure()).kind == "context_overflow"


@pytest.mark.parametrize("server", OVERFLOWS)
async def test_each_servers_overflow_is_recognised(start, mock, server):
    mock.profiles["*"] = Profile(token_limit=10, server=server)
    error = await start(server if server in DIALECTS else "chat", Reply("OK")).failure()
    assert error.kind == "context_overflow"


@pytest.mark.parametrize(
    ("dialect", "event", "kind"),
    [
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}, "overloaded"),
        ("chat", {"error": {"code": 429, "message": "Slow down"}}, "rate_limited"),
        ("chat", {"error": "It broke"}, "server"),
        ("chat", {"object": "error", "message": "Bad", "code": 400}, "rejected"),
        ("chat", 'error: {"message":"exceeds the available context size"}\n\n', "context_overflow"),
        ("chat", chunk("error"), "server"),
        ("chat", 'data: {"choices": [{"delta"\n\n', "server"),
        ("chat", "data: [DONE]\n\n", "connection"),
        ("responses", {"type": "error", "code": "rate_limit_exceeded"}, "rate_limited"),
        (
            "responses",
            {"type": "error", "code": "rate_limit_exceeded", "message": TOO_LARGE},
            "context_overflow",
        ),
        (
            "responses",
            {"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}},
            "context_overflow",
        ),
        ("gemini", {"error": {"code": 503, "message": "Busy"}}, "overloaded"),
        ("gemini", {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "server"),
        ("bedrock", {"throttlingException": {"message": "Wait"}}, "rate_limited"),
        ("bedrock", "this is not an event stream", "server"),
    ],
)
async def test_an_error_inside_a_stream_gets_its_kind(start, dialect, event, kind):
    assert (await start(dialect, Raw([event])).failure()).kind == kind


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"headers": {"retry-after": "18000"}}, 18000),
        ({"headers": {"retry-after": "9", "retry-after-ms": "250"}}, 0.25),
        ({"headers": {"retry-after": email.utils.formatdate(time.time() - 9, usegmt=True)}}, 0),
        ({"headers": {"retry-after": "nan"}}, None),
        ({"headers": {"retry-after": "later: maybe"}}, None),
        ({"body": {"error": {"details": [{"retryDelay": "7s"}]}}}, 7),
    ],
)
async def test_the_wait_that_a_provider_asks_for_is_passed_on(start, fields, seconds):
    assert (await start("chat", Fault(429, **fields)).failure()).retry_after == seconds


async def test_an_error_body_that_never_ends_has_a_deadline(start, monkeypatch):
    monkeypatch.setattr(exchange, "ERROR_BODY_SECONDS", 0.05)
    assert (await start("chat", Fault(429, hang=True)).failure()).kind == "rate_limited"


@every_dialect
async def test_secrets_that_a_provider_echoes_are_removed(start, dialect, caplog):
    echo = f"Bad key {KEY} and team-secret-9. {'.' * 930} {KEY}"
    in_stream = {"modelException" if dialect == "bedrock" else "error": {"message": echo}}
    answers = Attempts(Fault(401, echo), Fault(500, body=echo), Raw([in_stream]))
    talk = start(dialect, answers, headers={"X-Auth": "Token team-secret-9"})
    for _ in answers.answers:
        error = await talk.failure()
        shown = "".join(traceback.format_exception(error)) + caplog.text
        assert "Bad key [redacted]" in error.message and error.__context__ is None
        assert KEY[:8] not in shown and "team-secret" not in shown


async def test_a_key_that_cannot_be_sent_is_not_quoted(start):
    talk = start("chat", Reply("OK"))
    talk.key = "sk-broken\r\nX-Injected: 1"
    error = await talk.failure()
    assert error.kind == "authentication" and "sk-broken" not in error.message


async def test_a_redirect_is_not_followed(start, mock):
    talk = start("chat", Fault(307, headers={"location": f"{mock.url}/chat/completions"}))
    assert "Redirects are not followed" in (await talk.failure()).message
    assert len(talk.script.requests) == 1


async def test_a_web_page_is_taken_for_a_wrong_address(start):
    error = await start("chat", Raw(["<html>Hello</html>"], content_type="text/html")).failure()
    assert not error.transient and "base_url" in error.message


async def test_a_hangup_is_an_error_only_on_a_new_connection(start):
    talk = start("chat", Attempts(Hangup(), Reply("One"), Hangup(), Reply("Two")))
    assert (await talk.failure()).kind == "connection"
    assert (await talk.ask()).parts == [Text("One")]
    assert (await talk.ask()).parts == [Text("Two")]
    assert len(talk.script.requests) == 4


@pytest.mark.parametrize(
    "frames",
    [
        [chunk(content="x" * 2**20)] * 9,
        ["data: " + "x" * 2**20] * 17,
        [chunk(tool_calls=[{"index": n, "id": "a"} for n in range(1100)])],
        ['data: {"choices":[{"delta":{"tool_calls":[{"a":' + "[" * 10**5 + "\n\n"],
        [chunk(tool_calls=[{"function": "not an object"}])],
    ],
    ids=["long", "one endless event", "many parts", "deep", "misshapen"],
)
async def test_a_monstrous_reply_is_refused(start, frames):
    assert (await start("chat", Raw(frames, hang=True)).failure()).kind == "server"


async def test_a_message_that_stops_for_no_reason_is_unfinished(start):
    text = {"type": "content_block_start", "content_block": {"type": "text", "text": "Half a"}}
    talk = start("anthropic", Raw([text, {"type": "message_stop"}]))
    assert (await talk.failure()).kind == "connection"
    talk.switch("anthropic", trust_done=True)
    assert (await talk.ask()).parts == [Text("Half a")]
