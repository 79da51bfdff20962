"""The scripted provider."""

import pytest

from hostler.core.cards import Endpoint
from hostler.core.content import Text
from hostler.core.conversation import (
    AssistantEntry,
    Call,
    Conversation,
    ModelError,
    Result,
    ResultsEntry,
    UserEntry,
)
from hostler.core.errors import Invalid
from hostler.core.specs import ModelChoice
from hostler.models.client import ModelClient
from hostler.models.providers import check_endpoint

LOOK = {"name": "bash", "input": {"command": "ls"}}
REPLIES = [
    {"text": "Hello there,\nfriend."},
    {"text": "Go on."},
    {"when": "Weather", "calls": [LOOK, LOOK]},
    {"text": "Sunny."},
    {"when": "loop", "calls": [LOOK]},
]


def card(**script):
    return check_endpoint(Endpoint(provider="scripted", model="demo", script=script))


async def ask(conversation, on_delta=lambda *_: None):
    """A new client each time, as after a restart."""
    endpoint, choice = card(replies=REPLIES), ModelChoice("demo")
    return await ModelClient().complete(endpoint, None, choice, conversation, on_delta)


async def talk(*messages):
    conversation, said = Conversation("", []), []
    for message in messages:
        conversation.entries.append(UserEntry([Text(message)]))
        while not isinstance(conversation.entries[-1], AssistantEntry):
            await ask(conversation)  # an attempt that is lost must skip nothing
            reply = await ask(conversation)
            conversation.entries.append(AssistantEntry(reply.parts, reply.origin))
            said += [part.name if isinstance(part, Call) else part.text for part in reply.parts]
            if calls := [part for part in reply.parts if isinstance(part, Call)]:
                assert len({call.id for call in calls}) == len(calls)
                conversation.entries.append(ResultsEntry([Result(c, [Text("")]) for c in calls]))
    return said


async def test_replies_follow_each_other_and_start_again():
    assert await talk("a", "b", "c") == [REPLIES[0]["text"], "Go on.", REPLIES[0]["text"]]


async def test_the_users_text_picks_a_scene():
    said = await talk("the WEATHER?", "thanks", "weather")
    assert said == ["bash", "bash", "Sunny.", REPLIES[0]["text"], "bash", "bash", "Sunny."]


async def test_a_script_that_runs_out_fails_for_good():
    with pytest.raises(ModelError, match="no reply for this point") as caught:
        await talk("loop")
    assert not caught.value.transient


async def test_text_streams_in_words_and_is_free():
    conversation, deltas = Conversation("", []), []
    conversation.entries.append(UserEntry([Text("Hi")]))
    reply = await ask(conversation, lambda _index, _kind, text: deltas.append(text))
    assert (deltas, reply.usage.cost) == (["Hello ", "there,\n", "friend."], 0)


async def test_it_is_probed_and_described_without_a_network():
    endpoint = card(replies=[{"when": "only this", "text": "Yes."}])
    assert (await ModelClient().probe(endpoint, None)).ok
    assert (await ModelClient().describe(endpoint)).context_window > 10**8


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ({"replies": []}, "length >= 1"),
        ({"replies": [{"text": " "}]}, r"needs `text` or `calls`.*replies\[0\]"),
        ({"replies": [{"txet": "a"}]}, "unknown field `txet`"),
        ({"path": "replies.yaml"}, "unknown field `path`"),
    ],
)
def test_a_bad_script_is_refused_when_it_is_saved(script, complaint):
    with pytest.raises(Invalid, match=complaint):
        card(**script)


@pytest.mark.parametrize(("provider", "script"), [("scripted", None), ("anthropic", {})])
def test_a_script_and_its_provider_go_together(provider, script):
    with pytest.raises(Invalid, match="only then"):
        check_endpoint(Endpoint(provider=provider, model="m", script=script))


async def test_a_scripted_card_is_never_the_first_model_listed(server, http):
    fields = {"model_id": "demo", "provider": "scripted", "script": {"replies": REPLIES}}
    created = (await http.post("/v1/oma/model_cards", json=fields)).json()
    listed = (await http.get("/v1/models", params={"limit": 1000})).json()
    await http.delete(f"/v1/oma/model_cards/{created['id']}")
    assert listed["last_id"] == "demo"
