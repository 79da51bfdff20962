"""Typed answers, and the SDK's helpers for results and tools."""

import json
import sys
from datetime import datetime

import openai
import pytest
from openai.lib.beta.agents import AgentTurnResultError, function_tool, pydantic_function_tool
from pydantic import BaseModel, Field

from tests.api.openai.talk import NONE, named
from tests.support.chat import failure, texts
from tests.support.model import Call, Reply, results_in, system_in, user_texts_in
from tests.support.server import KEY, clean_environment
from tests.support.tools import run
from tests.test_docs import example


class Stock(BaseModel):
    item: str
    count: int = Field(ge=0)
    checked: datetime | None = None


GOOD = '{"item": "saddle", "count": 3, "checked": null}'
SADDLES = Stock(item="saddle", count=3)
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def typed(schema):
    return {"format": {"type": "json_schema", "schema": schema}}


@pytest.fixture
def ask(agents, model):
    async def result(*answers, handlers=None, **agent):
        script = model.play(*answers)
        async with await agents.sessions.create(
            agent={"model": "mock"} | agent,
            environment=NONE,
            input=script.prompt,
            stream=True,
            output_type=Stock,
            **({"tool_handlers": handlers} if handlers else {}),
        ) as stream:
            return await stream.get_final_result(), script

    return result


@pytest.mark.parametrize("model_id", ["mock", "mock-chat"])
async def test_typed_tools_lead_to_a_typed_answer(ask, agents, model, model_id):
    class Shelf(BaseModel):
        row: int

    @function_tool(name="count", description="Counts an item.")
    def count(item: str) -> dict[str, int]:
        return {item: 3}

    shelf = pydantic_function_tool(Shelf, name="shelf", handler=lambda asked: f"row {asked.row}")
    calls = [Call("count", {"item": "saddle"}), Call("shelf", {"row": 2})]
    result, script = await ask(
        Reply("Counting.", calls),
        Reply(GOOD),
        model=model_id,
        tools=[count.definition, shelf.definition],
        handlers={count.name: count, shelf.name: shelf},
    )
    assert (result.output_parsed, result.output_text) == (SADDLES, GOOD)
    counted, row = results_in(script.requests[-1])
    assert (json.loads(counted), row) == ({"saddle": 3}, "row 2")
    assert '"minimum":0' in system_in(script.requests[0])

    again = model.play(Reply(GOOD.replace("3", "4"))).prompt
    async with agents.sessions.stream(result.session_id, input=again, output_type=Stock) as stream:
        assert (await stream.get_final_result()).output_parsed.count == 4


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        ("There are three.", "not one JSON value"),
        (GOOD.replace("3", "-1"), "$.count: -1 is less than the minimum"),
        (GOOD.replace("3", "NaN"), "not one JSON value"),
        (GOOD.replace("null", '"today"'), "$.checked"),
        (f"```json\n{GOOD}\n```\nor\n```json\n{GOOD}\n```", "not one JSON value"),
    ],
)
async def test_a_rejected_attempt_is_not_the_answer(ask, agents, wrong, told):
    result, script = await ask(Reply(wrong), Reply(GOOD))
    assert (result.output_parsed, result.output_text) == (SADDLES, GOOD)
    assert told in user_texts_in(script.requests[1])[-1]
    items = await agents.sessions.items.list(result.session_id, order="asc")
    assert [item.phase for item in items.data] == [None, "commentary", "final_answer"]


@pytest.mark.parametrize(
    "answers",
    [
        [Reply(f"Here:\r\n```JSON\r\n{GOOD}\r\n```\r\nEnjoy.")],
        [Reply(GOOD[:14], stop="length"), Reply(GOOD[14:])],
        [Reply(GOOD[:14], stop="length"), Reply(GOOD)],
        [Reply("Over.", [Call("terminate", {"status": "success", "summary": GOOD})])],
    ],
)
async def test_an_answer_that_can_mean_one_thing_is_given_bare(ask, answers):
    result, script = await ask(*answers, _oma={"tools": ["terminate"]})
    assert (result.output_text, len(script.requests)) == (GOOD, len(answers))


async def test_a_model_that_never_complies_fails_its_turn(ask, agents, model):
    with pytest.raises(AgentTurnResultError) as caught:
        await ask(Reply("{}"))
    error = caught.value
    assert (error.reason, error.messages) == ("failed", [])
    assert "3 attempts" in error.turn.error.message and "'item'" in error.turn.error.message

    again = model.play(Reply("No."), Reply("No."), Reply(GOOD)).prompt
    async with agents.sessions.stream(error.session_id, input=again, output_type=Stock) as stream:
        assert (await stream.get_final_result()).output_parsed == SADDLES


async def test_a_catastrophic_pattern_costs_one_attempt(begin):
    schema = {"type": "string", "pattern": "^(a+)+$"}
    talk = await begin(Reply(f'"{"a" * 80}!"'), Reply('"aa"'), text=typed(schema))
    other = await begin(Reply('{"n": 1}'), text=typed(NUMBER))
    assert named(await other.until(), "turn.completed")
    await talk.reaches("idle")
    assert "could not be checked" in user_texts_in(talk.script.requests[1])[-1]
    assert (await talk.turns())[0].status == "completed"


@pytest.mark.parametrize(
    ("schema", "why"),
    [
        ({"$ref": "https://schemas.invalid/a.json"}, "must point into this schema"),
        ({"items": {"$ref": "#/$defs/Gone"}}, "must point into this schema"),
        ({"items": {"$id": "https://schemas.invalid/"}}, "$id is not supported"),
        ({"anyOf": [{"$ref": "#"}]}, "back to itself"),
        ({"properties": {"a": {"type": "text"}}}, "#/properties/a"),
        ({"properties": []}, "properties: Expected `object`"),
        ({"pattern": "("}, "a pattern must be"),
        ({"description": "x" * 200_000}, "at most 128 KB"),
        ({"anyOf": [{}] * 20_000}, "at most 10,000 parts"),
        (json.loads('{"not":' * 70 + "{}" + "}" * 70), "nests over"),
        (None, "has a `schema`"),
    ],
)
async def test_a_bad_schema_is_refused(begin, schema, why):
    with pytest.raises(openai.BadRequestError) as caught:
        await begin(Reply("{}"), text=typed(schema))
    assert caught.value.param == "agent.text.format.schema"
    assert why in caught.value.body["message"]


async def test_one_schema_serves_both_apis(agents, client, new_chat):
    chat = await new_chat(oma={"output_schema": NUMBER})
    _, turn = await chat.play(Reply("One."), Reply('{"n": 1}'))
    assert texts(turn, "agent.message")[-1] == '{"n": 1}'
    assert "output schema" in failure((await chat.play(Reply("One.")))[1])

    saved = await agents.update(chat.session.agent.id, extra_body={"_oma": {"tools": ["plan"]}})
    assert saved.text.format.schema_ == NUMBER
    assert (await agents.update(saved.id, text=None)).text.format.type == "text"
    assert (await client.beta.agents.retrieve(saved.id)).to_dict()["_oma"] == {"tools": ["plan"]}


async def test_the_manuals_program(server, model):
    model.unscripted = Reply('{"city": "Oslo", "population": 700000}')
    program = example("docs/openai-models.md", "python").replace("claude-sonnet-4-5", "mock")
    env = clean_environment(OPENAI_BASE_URL=f"{server.url}/openai/v1", OPENAI_API_KEY=KEY)
    assert await run(sys.executable, "-c", program, env=env) == "Oslo\n"
