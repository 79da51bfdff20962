"""Traces, through the official SDK."""

import asyncio
import json
import re

import openai
import pytest

from hostler.core import records as r
from hostler.core.content import Text
from hostler.core.specs import AgentSpec, ModelChoice, Session, SessionAgent
from hostler.core.traces import Trace
from hostler.core.usage import Usage
from tests.api.openai.talk import CANCEL, message, result
from tests.openai_teams.support import DONE, TEAM, WAIT, every, set_outcome, spawn
from tests.support.grading import Graded, verdict
from tests.support.model import Fault, Reply
from tests.support.scripts import call

TYPES = {"stringValue": str, "intValue": str, "doubleValue": float, "boolValue": bool}


def value_of(wrapped):
    ((kind, value),) = wrapped.items()
    if kind == "arrayValue":
        return [*map(value_of, value["values"])]
    assert type(value) is TYPES[kind]
    return int(value) if kind == "intValue" else value


def spans_of(otlp):
    """Checked against OTLP's rules for JSON. Each gains its `path` and plain `values`."""
    (resource,) = otlp["resourceSpans"]
    spans = resource["scopeSpans"][0]["spans"]
    known, (trace_id,) = {}, {span["traceId"] for span in spans}
    assert re.fullmatch("[0-9a-f]{32}", trace_id)
    for span in spans:
        assert re.fullmatch("[0-9a-f]{16}", span["spanId"])
        assert span["spanId"] not in known
        start, end = span["startTimeUnixNano"], span["endTimeUnixNano"]
        assert re.fullmatch(r"\d{19} \d{19}", start + " " + end)
        assert start <= end <= spans[0]["endTimeUnixNano"]
        assert span["kind"] in (1, 3)
        above = known[span["parentSpanId"]]["path"] + " > " if known else ""
        values = {one["key"]: value_of(one["value"]) for one in span["attributes"]}
        known[span["spanId"]] = span | {"path": above + span["name"], "values": values}
    return list(known.values())


async def test_a_trace_has_the_model_calls_tools_and_subagents_of_its_turn(new_talk, model):
    talk = await new_talk(multi_agent=TEAM)
    child = model.play(call("list_agents"), Reply("Found it."))
    script = await talk.begin(spawn(child), WAIT, call("lookup", q="x"), DONE)
    (action,) = (await talk.until("requires_action"))[-1].session.required_actions
    assert len(await every(talk.sessions.traces.list(talk.id))) == 1
    await talk.send(result(action))
    await talk.until()

    traces, turns = await every(talk.sessions.traces.list(talk.id, limit=1)), await talk.turns()
    assert [(one.id, one.created_at) for one in traces[::-1]] == [
        (one.id, one.created_at) for one in turns
    ]
    assert await every(talk.sessions.traces.list(talk.id, order="asc")) == traces[::-1]
    root, *spans = spans_of(traces[0].otlp)
    below = "execute_tool send_to_agent > invoke_agent"
    assert sorted(one["path"].removeprefix("invoke_agent > ") for one in spans) == [
        *["chat mock"] * 4,
        *("execute_tool lookup", "execute_tool send_to_agent", below),
        *[f"{below} > chat mock"] * 2,
        *(f"{below} > execute_tool list_agents", "execute_tool wait_for_agents"),
    ]
    chats = [one["values"] for one in spans if one["name"] == "chat mock"]
    tokens = "gen_ai.usage.input_tokens"
    assert sum(one[tokens] for one in chats) == root["values"][tokens]
    assert root["values"][tokens] == turns[1].usage.input_tokens
    assert {one["gen_ai.provider.name"] for one in chats} == {"anthropic"}
    assert script.prompt in root["values"]["gen_ai.input.messages"]
    (said,) = json.loads(root["values"]["gen_ai.output.messages"])
    assert said["parts"] == [{"type": "text", "content": "Done."}]
    lookup = next(one["values"] for one in spans if one["name"] == "execute_tool lookup")
    assert [lookup[f"gen_ai.tool.call.{key}"] for key in ("id", "arguments", "result")] == [
        *(action.call_id, '{"q":"x"}', "found")
    ]


async def test_failures_cancels_and_evaluations_are_traced(talk, model):
    await talk.begin(Fault(401))
    await talk.until()
    await (await talk.begin(Reply("Never.", gate=asyncio.Event()))).arrived()
    await talk.send(CANCEL)
    await talk.until()
    await talk.send(set_outcome(), message(Graded(model, [DONE], verdict("satisfied")).prompt))
    await talk.until()

    traces = await every(talk.sessions.traces.list(talk.id))
    graded, cancelled, failed, _ = (spans_of(trace.otlp) for trace in traces)
    assert [one["status"].get("code") for one in failed + cancelled] == [2, 2, None, 2]
    assert failed[0]["values"]["error.type"] == "authentication"
    assert graded[-1]["path"] == "invoke_agent > evaluate outcome > invoke_agent grader > chat mock"
    assert graded[2]["values"]["gen_ai.evaluation.score.label"] == "satisfied"


async def test_a_trace_that_fits_no_page_is_refused_and_can_be_skipped(talk):
    await talk.begin(call("lookup"), DONE)
    await talk.until("requires_action")
    for _ in range(2):  # a control character takes seven bytes in a span
        await talk.send(*[message("\x01" * 4000 + ".")] * 320)
    await talk.send(CANCEL)
    await talk.until()
    first, large = await talk.turns()
    page = await talk.sessions.traces.list(talk.id, order="asc")
    assert ([one.id for one in page.data], page.has_more) == ([first.id], True)
    with pytest.raises(openai.BadRequestError, match=large.id) as caught:
        await page.get_next_page()
    assert caught.value.code == "trace_too_large"
    assert (await talk.sessions.traces.list(talk.id, after=large.id)).data == page.data


def test_a_trace_can_leave_out_all_content():
    session = Session(id="s", agent=SessionAgent("a", None, AgentSpec(model=ModelChoice("m"))))
    records = [
        r.TurnStarted(),
        r.UserMessage(content=[Text("private")]),
        r.ModelStarted(id="m", model="m"),
        r.AgentMessage(text="private"),
        r.ToolCall("f", {"q": "private"}, "server", "allow", "allow", id="c"),
        r.ModelEnded(start_id="m", usage=Usage(), stop="tool_use"),
        r.ToolResult(call_id="c", content=[Text("private")], is_error=True),
        r.TurnEnded(reason="completed", usage=Usage()),
    ]
    for content in (True, False):
        trace = Trace(session, content=content)
        for record in records:
            record.turn = "t"
            trace.add(record)
        assert ("private" in json.dumps(spans_of(trace.otlp()))) == content
