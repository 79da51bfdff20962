"""The habits of the many servers that speak OpenAI's chat dialect."""

import json

import pytest

from hostler.core.content import Image, Text
from hostler.core.conversation import Thought
from hostler.core.usage import Usage
from tests.models.talk import calls, chunk
from tests.support.model import Call, Profile, Raw, Reply, bash, calls_in, images_in, user_texts_in

DONE = "data: [DONE]\n\n"
COUNT = {"usage": {"prompt_tokens": 9, "completion_tokens": 3}}
LS, PWD = '{"command":"ls"}', '{"command":"pwd"}'
MARKUP = (
    "I should look.\n<tool_call>\n<function=read>\n<parameter=path>\na.txt\n</parameter>\n"
    "<parameter=limit>\n5\n</parameter>\n</function>\n</tool_call>\n"
)


def piece(arguments=None, name=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


ODD_STREAMS = {
    "no ids": [piece(LS, "bash", index=0), piece(PWD, "bash", index=1)],
    "one id": [piece(LS, "bash", index=0, id="a"), piece(PWD, "bash", index=1, id="a")],
    "one index": [piece(LS, "bash", index=0, id="a"), piece(PWD, "bash", index=0, id="b")],
    "neither": [piece(LS, "bash"), piece("", "bash"), piece(PWD)],
    "objects": [piece(json.loads(LS), "bash", id=1), piece(json.loads(PWD), "bash", id=2)],
    "interleaved": [
        piece(LS[:5], "bash", index=0, id="a"),
        piece(PWD[:5], "bash", index=1, id="b"),
        piece(LS[5:], index=0),
        piece(PWD[5:], index=1),
    ],
    "everything repeated": [
        piece(LS[:5], "bash", index=0, id="a"),
        piece(LS[5:], "bash", index=0, id="a"),
        piece(LS, "bash", index=0, id="a"),
        piece(PWD, "bash", index=1, id="b"),
    ],
    "name in pieces": [
        piece(None, "ba", index=0, id="a"),
        piece(LS, "sh", index=0),
        piece(PWD, index=1, id="b"),
        piece(None, "functions.Bash", index=1),
    ],
    "rising index": [
        piece(LS[:5], "bash", index=0, id="a"),
        piece(LS[5:], index=1),
        piece(PWD, "bash", index=2, id="b"),
        piece("", "", index=3),
    ],
    "fresh id on each piece": [
        piece("{}", "bash", index=0, id="a"),
        piece(LS, index=0, id="x"),
        piece(PWD, "bash", index=1, id="b"),
    ],
}


@pytest.mark.parametrize("pieces", ODD_STREAMS.values(), ids=ODD_STREAMS)
async def test_oddly_streamed_calls_are_put_together(start, pieces):
    talk = start("chat", Raw([*(chunk(tool_calls=[each]) for each in pieces), chunk("stop")]))
    reply = await talk.step()
    await talk.step()  # the same ids again
    await talk.ask()
    assert reply.stop == "tool_use"
    assert [(c.name, c.input["command"]) for c in calls(reply)] == [("bash", "ls"), ("bash", "pwd")]
    assert len({id for id, _, _ in calls_in(talk.request)}) == 4


@pytest.mark.parametrize("dialect", ["anthropic", "chat", "responses", "bedrock"])
@pytest.mark.parametrize("stop", ["length", "tool_use"])
async def test_cut_off_arguments_are_a_fault_and_history_stays_valid(start, dialect, stop):
    talk = start(dialect, Reply(calls=[Call("bash", '{"command":"rm -r /tmp/a')], stop=stop))
    [call] = calls(await talk.step(is_error=True))
    await talk.ask()
    assert call.input == {} and "cut off" in call.fault
    assert calls_in(talk.request) == [(call.id, "bash", {})]


@pytest.mark.parametrize(("stop", "faulty"), [("length", True), ("tool_use", False)])
async def test_no_arguments_are_fine_unless_the_output_ran_out(start, stop, faulty):
    [call] = calls(await start("chat", Reply(calls=[Call("read", "")], stop=stop)).ask())
    assert bool(call.fault) is faulty


@pytest.mark.parametrize("name", ["", "no such.tool!"])
async def test_a_made_up_name_does_not_spoil_the_history(start, name):
    talk = start("chat", Reply(calls=[Call(name, {})]), Reply("Sorry."))
    await talk.step(is_error=True)
    assert (await talk.ask()).parts == [Text("Sorry.")]


@pytest.mark.parametrize("card", [{"provider": "mistral"}, {"model": "Devstral-Small"}])
async def test_mistral_gets_short_ids_and_no_user_message_after_a_tool(start, mock, card):
    talk = start("anthropic", Reply(calls=[Call("bash", {}, "toolu_01-x")]), bash("ls"))
    await talk.step(Image("image/png", "aGk="))
    mock.profiles["*"] = Profile(rules=("mistral",))
    talk.switch("chat", **card)
    await talk.step()
    talk.say(Text("And hurry."))
    await talk.ask()
    before, after = (calls_in(request)[0][0] for request in talk.script.requests[1:])
    assert before == after != "toolu_01-x"


async def test_adjacent_user_entries_share_one_message_that_only_grows(start):
    talk = start("chat", Reply("OK"))
    await talk.ask()
    talk.say(Text('Say "two"'))
    await talk.ask()
    first, second = talk.script.bodies
    assert second.startswith(first.removesuffix(b'"}]}'))
    assert isinstance(talk.request["messages"][-1]["content"], str)

    talk.say(Image("image/png", "aGk="))
    talk.say(Text("Three"))
    await talk.step()
    await talk.ask()
    assert [m["role"] for m in talk.request["messages"]] == ["system", "user", "assistant", "user"]
    assert user_texts_in(talk.request) == [talk.script.prompt, 'Say "two"', "Three", "Go on."]
    assert images_in(talk.request) == 1


@pytest.mark.parametrize("card", [{"model": "google/Gemma-3-27b"}, {"strict_roles": True}])
@pytest.mark.parametrize("output", [Text("ran"), Image("image/png", "aGk=")])
async def test_roles_alternate_after_results_for_a_strict_template(start, mock, card, output):
    mock.profiles["*"] = Profile(rules=("gemma",))
    talk = start("chat", bash("ls"), **card)
    await talk.step(output)
    talk.say(Text("And hurry."))
    talk.say(Text("Please."))
    await talk.ask()
    assert [m["role"] for m in talk.request["messages"][3:]] == ["tool", "assistant", "user"]


@pytest.mark.parametrize(
    "frames",
    [
        [chunk(content="Half a")],
        [COUNT, chunk(content="Half a")],
        [chunk(content="Half") | COUNT, chunk(content=" a") | COUNT],
        [chunk(content="Half a"), {"usage": {"completion_tokens": 0}}],
    ],
    ids=["no count", "early count", "running count", "empty count"],
)
async def test_done_alone_ends_a_reply_only_if_the_card_says_so(start, frames):
    talk = start("chat", Raw([*frames, DONE]))
    error = await talk.failure()
    assert error.transient and "trust_done" in error.message
    talk.switch("chat", trust_done=True)
    assert (await talk.ask()).parts == [Text("Half a")]


async def test_a_final_count_stands_in_for_a_finish_reason(start):
    assert (await start("chat", Raw([chunk(content="Hi"), COUNT, DONE])).ask()).stop == "end"


async def test_trusting_done_does_not_excuse_a_stream_without_it(start):
    assert (await start("chat", Reply("Half a", cut="clean"), trust_done=True).failure()).transient


async def test_a_card_can_ask_for_short_ids(start):
    talk = start("chat", bash("ls"), short_call_ids=True)
    await talk.step()
    await talk.ask()
    assert len(calls_in(talk.request)[0][0]) == 9


@pytest.mark.parametrize("provider", ["deepseek", "openai-compatible"])
async def test_reasoning_goes_back_to_deepseek_and_to_no_other(start, mock, provider):
    mock.profiles = {"deep": Profile(rules=("deepseek",)), "plain": Profile(rules=("plain",))}
    talk = start("chat", bash("ls", thinking="Plan"), bash("ls"), provider=provider, model="deep")
    for _ in range(3):
        await talk.step()
    sent = [m["reasoning_content"] for m in talk.request["messages"] if m["role"] == "assistant"]
    assert sent == ["Plan", ""]

    talk.switch("chat")
    await talk.ask()
    assert b"Plan" not in talk.script.bodies[-1]


@pytest.mark.parametrize(
    ("card", "returned"),
    [
        ({}, False),
        ({"return_reasoning": True}, True),
        ({"provider": "vllm"}, True),
        ({"provider": "vllm", "return_reasoning": False}, False),
    ],
)
async def test_the_other_reasoning_field_goes_back_only_where_wanted(start, card, returned):
    talk = start("chat", Raw([chunk(reasoning="Plan"), chunk("stop", content="Hi")]), **card)
    await talk.step()
    await talk.ask()
    assert (talk.request["messages"][2].get("reasoning") == "Plan") is returned


@pytest.mark.parametrize("vendor", ["google", "vertex"])
async def test_extra_fields_on_a_call_come_back_in_place(start, vendor):
    extra = {"extra_content": {vendor: {"thought_signature": "c2ln"}}}
    talk = start("chat", Reply(calls=[Call("bash", {}, extra=extra)]), Reply("Done."))
    await talk.step()
    await talk.ask()
    assert talk.request["messages"][2]["tool_calls"][0].items() >= extra.items()


async def test_gemini_behind_chat_accepts_another_models_calls(start, mock):
    mock.profiles["gemini-3"] = Profile(rules=("gemini",))
    talk = start("anthropic", bash("ls"), bash("pwd"), Reply("Done."))
    await talk.step()
    talk.switch("chat", model="gemini-3")
    await talk.step()
    assert (await talk.ask()).parts == [Text("Done.")]


async def test_openrouters_reasoning_details_go_back_whole(start):
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    secret = {"type": "reasoning.encrypted", "index": 1, "data": "xyz"}
    frames = [
        ": OPENROUTER PROCESSING\n\n",
        chunk(reasoning="Pl", reasoning_details=[{**text, "text": "Pl"}]),
        chunk(reasoning="an", reasoning_details=[{**text, "text": "an"}]),
        chunk(reasoning_details=[{**text, "signature": "sig"}]),
        chunk("stop", content="Hi", reasoning_details=[secret]),
    ]
    talk = start("chat", Raw(frames), provider="openrouter")
    await talk.step()
    await talk.ask()
    whole = {**text, "text": "Plan", "signature": "sig"}
    assert talk.request["messages"][2]["reasoning_details"] == [whole, secret]


async def test_a_call_printed_in_reasoning_is_not_a_finished_turn(start):
    error = await start("chat", Reply(thinking=MARKUP)).failure()
    assert error.transient and "parse_call_markup" in error.message
    assert error.usage.output == 20 and error.usage.cost


@pytest.mark.parametrize(
    "markup",
    [MARKUP, '<tool_call>{"name":"read","arguments":{"path":"a.txt","limit":5}}</tool_call>'],
)
async def test_a_card_can_opt_in_to_printed_calls(start, markup):
    reply = await start("chat", Reply(thinking=markup), parse_call_markup=True).ask()
    assert reply.stop == "tool_use"
    assert [(c.name, c.input) for c in calls(reply)] == [("read", {"path": "a.txt", "limit": 5})]


@pytest.mark.parametrize("thinking", [MARKUP + "No, better not.", MARKUP.replace("read", "other")])
async def test_unclear_markup_is_asked_for_again(start, thinking):
    assert (
        await start("chat", Reply(thinking=thinking), parse_call_markup=True).failure()
    ).transient


async def test_markup_in_an_answer_is_never_run(start):
    reply = await start("chat", Reply(MARKUP, thinking=MARKUP), parse_call_markup=True).ask()
    assert (reply.stop, calls(reply)) == ("end", [])


@pytest.mark.parametrize("provider", ["ollama", "openai-compatible"])
async def test_a_prompt_that_the_server_cut_draws_a_warning(start, provider):
    talk = start("chat", Reply("Hi"), Reply("Hi", prompt_tokens=4096), provider=provider)
    talk.say(Text("word " * 9600), Image("image/png", "QUJD" * 50_000))
    assert (await talk.step()).warning is None
    assert "OLLAMA_CONTEXT_LENGTH" in (await talk.step()).warning


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        ({"prompt_cache_hit_tokens": 60}, Usage(40, 10, 60)),
        ({"total_tokens": 150}, Usage(100, 50, reasoning=40)),
        ({"prompt_tokens_details": {"cache_write_tokens": 70}}, Usage(30, 10, 0, 70)),
        ({"completion_tokens": -5, "prompt_tokens": "7"}, Usage(7)),
        ({"cost": 0.5}, Usage(100, 10, cost=0.5)),
    ],
)
async def test_each_servers_usage_is_read(start, reported, usage):
    last = {"usage": {"prompt_tokens": 100, "completion_tokens": 10, **reported}}
    talk = start("chat", Raw([chunk("stop", content="Hi"), last]), provider="vllm", prices=None)
    assert (await talk.ask()).usage == usage


async def test_typed_blocks_split_characters_and_stray_data_are_read(start):
    frames = [
        chunk(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]),
        "data: keep-alive\n\n",
        chunk("stop", content="a\ud83d \\ud83d 🙂"),
        "data:[DONE]",
    ]
    reply = await start("chat", Raw(frames)).ask()
    assert reply.parts == [Thought("Hm"), Text("a\ufffd \\ud83d 🙂")]


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("chat", {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}),
        ("anthropic", {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}),
        (
            "responses",
            {"status": "completed", "output": [{"type": "message", "content": [{"text": "Hi"}]}]},
        ),
    ],
)
async def test_a_gateway_that_does_not_stream_still_works(start, dialect, body):
    talk = start(dialect, Raw([json.dumps(body, indent=1)], content_type="application/json"))
    assert (await talk.ask()).parts == [Text("Hi")]
    assert talk.deltas == [(0, "text", "Hi")]


async def test_the_end_of_the_reply_does_not_wait_for_the_connection(start):
    talk = start("chat", Raw([chunk("stop", content="Hi"), DONE], hang=True))
    assert (await talk.ask()).parts == [Text("Hi")]
