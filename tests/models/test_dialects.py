"""What holds in every dialect."""

import asyncio

import pytest

from hostler.core.cards import Prices, Sampling
from hostler.core.content import Document, Image, SearchResult, Text
from hostler.core.conversation import Conversation, Thought, ToolDefinition
from hostler.core.specs import ModelChoice
from hostler.core.usage import Usage
from tests.models.talk import DIALECTS, KEY, calls, every_dialect
from tests.support.model import (
    Attempts,
    Call,
    Profile,
    Reply,
    bash,
    calls_in,
    images_in,
    pings,
    results_in,
    system_in,
    thoughts_in,
    tools_in,
    user_texts_in,
)

PNG = Image("image/png", "aW1hZ2U=")
PDF = Document("application/pdf", "cGRmcGRm", title="Report")


@every_dialect
async def test_parallel_calls_make_the_round_trip(start, dialect):
    both = [Call("bash", {"command": "echo ünï 🙂"}), Call("read", {"path": "a"})]
    talk = start(dialect, Reply("Looking.", both), Reply("Done."))
    first = await talk.step(Text("42"))
    last = await talk.step()

    assert (first.stop, first.parts[0]) == ("tool_use", Text("Looking."))
    assert [(c.name, c.input) for c in calls(first)] == [(c.name, c.input) for c in both]
    assert (last.stop, last.parts) == ("end", [Text("Done.")])
    assert calls_in(talk.request) == [(c.id, c.name, c.input) for c in calls(first)]
    assert results_in(talk.request) == ["42", "42"]
    assert system_in(talk.request) == "Be brief."
    assert list(tools_in(talk.request)) == ["bash", "read"]
    assert any(KEY in value for value in talk.script.headers[-1].values())


@every_dialect
async def test_deltas_add_up_to_the_parts_they_name(start, dialect):
    talk = start(dialect, Reply("word " * 12, thinking="hmm " * 12, pace=0.001))
    reply = await talk.ask()
    for index, kind in enumerate(["thinking", "text"]):
        pieces = [text for at, of, text in talk.deltas if (at, of) == (index, kind)]
        assert "".join(pieces) == reply.parts[index].text != ""


@every_dialect
async def test_a_delta_arrives_before_the_end_and_the_call_can_be_cancelled(start, client, dialect):
    talk, heard = (
        start(dialect, Attempts(Reply("Half", cut="pings"), Reply("Whole"))),
        asyncio.Event(),
    )
    task = asyncio.create_task(
        client.complete(talk.endpoint, KEY, talk.choice, talk.conversation, lambda *_: heard.set())
    )
    await heard.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (await talk.ask()).parts == [Text("Whole")]


@every_dialect
async def test_usage_is_split_and_priced(start, dialect):
    answer = Reply("Hi", prompt_tokens=1000, cached_tokens=600, output_tokens=50)
    reply = await start(dialect, answer, prices=Prices(10, 100, cache_read=1)).ask()
    assert reply.usage == Usage(400, 50, 600, cost=0.0096)


@every_dialect
@pytest.mark.parametrize("stop", ["length", "refusal"])
async def test_a_reply_of_only_reasoning_keeps_its_stop_and_usage(start, dialect, stop):
    reply = await start(dialect, Reply(thinking="Let me see", stop=stop)).ask()
    assert (reply.stop, reply.usage.output) == (stop, 20)
    assert [type(part) for part in reply.parts] == [Thought]


async def test_a_reply_that_used_its_whole_limit_was_cut_whatever_the_server_says(start):
    reply = await start("responses", Reply("And so", output_tokens=64), max_tokens=64).ask()
    assert reply.stop == "length"


@every_dialect
async def test_white_space_is_not_a_part(start, dialect):
    reply = await start(dialect, bash("ls", text="\n\n")).ask()
    assert reply.parts == calls(reply)


@every_dialect
@pytest.mark.parametrize("cut", [True, "clean"])
@pytest.mark.parametrize("said", [{"text": "Half a sent"}, {"thinking": "Unsigned"}])
async def test_a_stream_that_just_stops_is_a_failed_attempt(start, dialect, cut, said):
    talk = start(dialect, Attempts(Reply(**said, cut=cut), Reply("Whole")))
    assert (await talk.failure()).transient
    assert (await talk.ask()).parts == [Text("Whole")]


@every_dialect
async def test_keep_alives_do_not_count_as_output(start, dialect):
    error = await start(dialect, pings(), idle_timeout=0.1).failure()
    assert error.transient and "idle_timeout" in error.message
    assert asyncio.current_task().cancelling() == 0


async def test_steady_output_outlasts_the_idle_timeout(start):
    reply = await start("chat", Reply("x" * 16 * 110, pace=0.02), idle_timeout=2).ask()
    assert reply.stop == "end"


@pytest.mark.parametrize("dialect", ["anthropic", "responses", "bedrock"])
async def test_signed_thinking_goes_back_to_its_origin_only(start, dialect):
    talk = start(dialect, bash("ls", thinking="Plan", redacted=True))
    await talk.step()
    await talk.step()
    assert [text for text, _ in thoughts_in(talk.request)] == ["Plan", ""]

    talk.switch(dialect, model="claude-other")
    await talk.ask()
    assert thoughts_in(talk.request) == []


@pytest.mark.parametrize("dialect", ["anthropic", "responses", "gemini", "bedrock"])
async def test_a_refused_signature_is_cured_by_forgetting_the_origin(start, mock, dialect):
    talk = start(dialect, bash("ls", thinking="Plan"), Reply("Done."))
    for part in (await talk.step()).parts:
        part.state = part.state and dict.fromkeys(part.state, "forged")
    assert (await talk.failure()).kind == "bad_signature"
    mock.rejections.clear()

    entries = talk.conversation.entries
    entries[1].origin = ""
    talk.conversation = Conversation("", talk.conversation.tools)
    talk.conversation.entries = entries
    assert (await talk.ask()).parts == [Text("Done.")]


async def test_a_session_can_pass_through_every_dialect(start):
    talk = start("chat", bash("ls", thinking="Plan", text="Listing."))
    for dialect in [*DIALECTS, *DIALECTS]:
        talk.switch(dialect)
        await talk.step()
    assert len(results_in(talk.request)) == 9


@every_dialect
async def test_images_and_documents_reach_the_model(start, dialect):
    talk = start(dialect, bash("shot"), Reply("Seen."))
    talk.say(PNG, PDF, Document(text="Plain words"), SearchResult("site", "Title", ["A passage"]))
    await talk.step(Text("Captured"), PNG, PDF)
    await talk.step()

    body = talk.script.bodies[-1].decode()
    assert images_in(talk.request) == 2
    assert "Plain words" in body and "A passage" in body
    assert body.count("was left out" if dialect == "chat" else PDF.data) == 2


@every_dialect
async def test_a_refused_image_is_named_and_a_card_can_leave_images_out(start, mock, dialect):
    mock.profiles["*"] = Profile(refuse_images=True)
    talk = start(dialect, Reply("Fine."))
    talk.say(PNG)
    assert (await talk.failure()).kind == "bad_image"

    talk.switch(dialect, vision=False)
    await talk.ask()
    assert "An image was left out" in user_texts_in(talk.request)[-1]


@every_dialect
async def test_the_model_can_tell_that_a_call_failed(start, dialect):
    talk = start(dialect, bash("false"), Reply("Oh."))
    await talk.step(Text("exit 1"), is_error=True)
    await talk.ask()
    assert b"error" in talk.script.bodies[-1].lower()


@every_dialect
async def test_a_union_at_the_root_of_a_schema_is_flattened(start, dialect):
    options = [{"properties": {name: {"type": "string"}}} for name in "ab"]
    talk = start(dialect, Reply("OK"))
    talk.conversation.tools = [ToolDefinition("either", "One or other.", {"anyOf": options})]
    await talk.ask()
    assert list(tools_in(talk.request)["either"]["properties"]) == ["a", "b"]


@every_dialect
async def test_a_cards_headers_sampling_and_extra_fields_are_sent(start, dialect):
    field = {"gemini": "safetySettings", "bedrock": "performanceConfig"}.get(dialect, "metadata")
    talk = start(
        dialect,
        Reply("OK"),
        headers={"X-Team": "blue", "user-agent": "mine"},
        sampling=Sampling(temperature=0.25),
        max_tokens=777,
        extra_body={field: {"a": "b"}},
    )
    await talk.ask()
    headers, body = talk.script.headers[0], talk.script.bodies[0]
    assert (headers["x-team"], headers.getall("user-agent")) == ("blue", ["mine"])
    assert b'"temperature":0.25' in body and b":777" in body
    assert talk.request[field] == {"a": "b"}


@pytest.mark.parametrize(
    ("dialect", "fields", "effort", "sent"),
    [
        ("anthropic", {}, "max", '"output_config":{"effort":"max"}'),
        ("anthropic", {}, "minimal", '"thinking":{"type":"adaptive"'),
        ("anthropic", {"model": "claude-haiku-4-5-20251001"}, "low", '"budget_tokens":2048'),
        ("anthropic", {"model": "claude-sonnet-4-20250514"}, "high", '"budget_tokens":16000'),
        ("anthropic", {"model": "claude-opus-4-6"}, "xhigh", '{"effort":"high"}'),
        ("bedrock", {}, "low", '"additionalModelRequestFields":{"thinking"'),
        ("responses", {}, "xhigh", '"reasoning":{"effort":"xhigh"'),
        ("chat", {}, "max", '"reasoning_effort":"high"'),
        ("chat", {"provider": "openai"}, "max", '"reasoning_effort":"max"'),
        ("chat", {"provider": "openrouter"}, "low", '"reasoning":{"effort":"low"}'),
        ("chat", {"provider": "deepseek"}, "none", '"thinking":{"type":"disabled"}'),
        ("gemini", {}, "max", '"thinkingLevel":"HIGH"'),
        ("gemini", {"model": "gemini-2.5-pro"}, "none", '"thinkingBudget":128'),
    ],
)
async def test_effort_is_put_in_the_providers_terms(start, dialect, fields, effort, sent):
    talk = start(dialect, Reply("OK"), sampling=Sampling(temperature=1), **fields)
    talk.choice = ModelChoice("card", effort=effort)
    await talk.ask()
    assert sent in talk.script.bodies[0].decode()


async def test_speed_and_region_go_where_they_exist(start):
    talk = start("anthropic", Reply("OK"))
    talk.choice = ModelChoice("card", speed="fast", inference_geo="us")
    await talk.ask()
    assert (talk.request["speed"], talk.request["inference_geo"]) == ("fast", "us")
    assert "fast-mode" in talk.script.headers[0]["anthropic-beta"]
    talk.switch("responses")
    await talk.ask()
    assert talk.request["service_tier"] == "priority"
    talk.switch("chat")
    await talk.ask()
    assert not {"speed", "service_tier", "inference_geo"} & talk.request.keys()


@pytest.mark.parametrize(
    ("dialect", "fields", "marker"),
    [
        ("anthropic", {}, b"cache_control"),
        ("bedrock", {}, b"cachePoint"),
        ("responses", {}, b"prompt_cache_key"),
        ("chat", {"provider": "openrouter", "model": "anthropic/claude-5"}, b"cache_control"),
    ],
)
async def test_caching_is_asked_for_unless_the_card_says_no(start, dialect, fields, marker):
    talk = start(dialect, Reply("OK"), **fields)
    await talk.ask()
    talk.switch(dialect, prompt_caching=False, **fields)
    await talk.ask()
    assert [marker in body for body in talk.script.bodies] == [True, False]


@pytest.mark.parametrize(
    ("dialect", "extra"),
    [
        ("anthropic", {"tool_choice": {"type": "any"}}),
        ("chat", {"tool_choice": "required", "parallel_tool_calls": False}),
        ("responses", {"tool_choice": "required", "parallel_tool_calls": False}),
        ("gemini", {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}),
        ("bedrock", {"toolConfig": {"toolChoice": {"any": {}}}}),
    ],
)
async def test_tool_settings_go_only_with_tools(start, client, dialect, extra):
    talk = start(dialect, Reply("OK"), extra_body=extra)
    await talk.ask()
    assert extra.keys() <= talk.request.keys()
    assert (await client.probe(talk.endpoint, talk.key)).ok


@every_dialect
async def test_usage_that_is_not_reported_is_estimated(start, dialect):
    talk = start(dialect, Reply("word" * 100, prompt_tokens=0, output_tokens=0))
    talk.say(Text("word" * 5000))
    first = (await talk.step()).usage
    assert 5000 < first.prompt < 5400 and first.output == pytest.approx(100, abs=2) and first.cost

    talk.say(Image("image/png", "QUJD" * 50_000))  # not counted by its length
    for _ in range(2):
        assert 1600 < (await talk.step()).usage.prompt - first.prompt < 2000
