"""Answer schemas and tuning: sent where a provider has them, and given up if it refuses."""

import json

import pytest

from hostler.core.conversation import Conversation
from hostler.core.specs import ModelChoice, Tuning
from tests.models.talk import TOOLS
from tests.support.model import Attempts, Fault, Reply
from tests.support.model_rules import answer_schema_in

COUNT = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}
OUTLINE = COUNT | {"properties": {"n": {"type": "integer"}}, "additionalProperties": False}


def typed(talk, schema=COUNT, tools=TOOLS):
    entries, talk.conversation = talk.conversation.entries, Conversation("", tools, schema)
    talk.conversation.entries = entries
    return talk


@pytest.mark.parametrize(
    ("dialect", "card", "with_tools", "without"),
    [
        ("anthropic", {}, OUTLINE, OUTLINE),
        ("anthropic", {"model": "claude-sonnet-4-20250514"}, None, None),
        ("anthropic", {"provider": "anthropic-compatible"}, None, None),
        ("bedrock", {}, OUTLINE, OUTLINE),
        ("responses", {}, COUNT, COUNT),
        ("chat", {"provider": "openai", "dialect": "chat"}, COUNT, COUNT),
        ("chat", {}, None, COUNT),
        ("chat", {"provider": "deepseek"}, None, None),
        ("gemini", {}, COUNT, COUNT),
        ("gemini", {"model": "gemini-2.5-flash"}, None, COUNT),
    ],
)
async def test_who_is_sent_the_schema(start, dialect, card, with_tools, without):
    talk = start(dialect, Reply("{}"), **card)
    for tools in (TOOLS, []):
        await typed(talk, tools=tools).ask()
    assert list(map(answer_schema_in, talk.script.requests)) == [with_tools, without]


async def test_openai_is_strict_only_about_a_strict_schema(start):
    talk = start("responses", Reply("{}"))
    for schema in (COUNT, OUTLINE | {"required": ["n"]}):
        await typed(talk, schema).ask()
    assert [each["text"]["format"]["strict"] for each in talk.script.requests] == [False, True]


async def test_a_refused_schema_is_left_out_and_others_are_not(start):
    talk = start("chat", Attempts(Fault(400, "Invalid schema for response_format"), Reply("{}")))
    for schema in (COUNT, COUNT, OUTLINE):
        await typed(talk, schema, []).ask()
    assert list(map(answer_schema_in, talk.script.requests)) == [COUNT, None, None, OUTLINE]


@pytest.mark.parametrize(
    ("dialect", "sent"),
    [("responses", "fast"), ("gemini", "priority"), ("bedrock", {"type": "priority"})],
)
async def test_a_refused_tier_is_left_out_and_other_refusals_stand(start, dialect, sent):
    talk = start(dialect, Attempts(Fault(400, "No such service tier."), Fault(400, "No tier.")))
    talk.choice = ModelChoice("card", tuning=Tuning(tier="fast"))
    assert (await talk.failure()).kind == "rejected"
    tiers = [each.get("service_tier") or each.get("serviceTier") for each in talk.script.requests]
    assert tiers == [sent, None]


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock"])
async def test_claude_summarises_and_caches_for_an_hour(start, dialect):
    talk = start(dialect, Reply("Hi."))
    talk.choice = ModelChoice("card", tuning=Tuning(summary="auto", cache_ttl="12h"))
    await talk.ask()
    sent = json.dumps(talk.request)
    assert (sent.count('"ttl": "1h"'), sent.count('"display": "summarized"')) == (2, 1)
