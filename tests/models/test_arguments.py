import json
import random

import pytest

from hostler.models.arguments import CUT_OFF, Unusable, parse_arguments

SCHEMA = {
    "type": "object",
    "required": ["text"],
    "properties": {
        "text": {"type": "string"},
        "count": {"type": "integer"},
        "flag": {"type": "boolean"},
        "list": {"type": "array", "items": {"type": "number"}},
        "either": {"type": ["string", "integer"]},
        "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    },
}


@pytest.mark.parametrize(
    ("raw", "meant"),
    [
        ("", {}),
        ("null", {}),
        ('"{\\"count\\": 1}"', {"count": 1}),
        ('```json\n{"count": 1}\n```', {"count": 1}),
        ('{"text": "a,}", "list": [1,],}', {"text": "a,}", "list": [1]}),
        ('{"text": "two\nlines"}', {"text": "two\nlines"}),
        ('{"text": "\\ud83d"}', {"text": "?"}),
        ('{"count": "3", "flag": "True"}', {"count": 3, "flag": True}),
        ('{"count": 3.0, "text": 7}', {"count": 3, "text": "7"}),
        ('{"list": "[1, \\"2.5\\"]", "maybe": "4"}', {"list": [1, 2.5], "maybe": 4}),
        ('{"count": null, "maybe": null, "text": null}', {"maybe": None, "text": None}),
    ],
)
def test_what_can_mean_one_thing_is_repaired(raw, meant):
    assert json.dumps(parse_arguments(raw, SCHEMA)) == json.dumps(meant)


@pytest.mark.parametrize(
    "value",
    [{"count": "many"}, {"count": 1.5}, {"flag": 1}, {"either": "5"}, {"list": 1}, {"other": "1"}],
)
def test_what_is_unclear_is_left_for_the_tool_to_refuse(value):
    assert json.dumps(parse_arguments(json.dumps(value), SCHEMA)) == json.dumps(value)


@pytest.mark.parametrize(
    "raw",
    [
        "[1]",
        "ls",
        '{"a":1}{"a":2}',
        '{"a":NaN}',
        "{'a':1}",
        '{"a":' * 99 + "1" + "}" * 99,
        "[" * 10**5,
    ],
    ids=lambda raw: raw[:16],
)
def test_the_rest_is_a_fault(raw):
    with pytest.raises(Unusable, match="did not run"):
        parse_arguments(raw, SCHEMA)


def test_no_prefix_of_an_object_is_ever_completed():
    rng = random.Random(1)
    for _ in range(40):
        text = "".join(rng.choices('a}{",\\\n ]', k=12))
        raw = json.dumps({"text": text, "inner": {"list": [1, {}]}, "count": 12})
        for end in range(1, len(raw)):
            with pytest.raises(Unusable) as caught:
                parse_arguments(raw[:end], SCHEMA)
            assert str(caught.value) == CUT_OFF
