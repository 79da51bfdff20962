"""The checks on a schema never crash, and what they accept can be applied."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from hostler.core import schemas
from hostler.core.errors import Invalid
from hostler.runtime.answers_child import check

WORDS = "type properties items anyOf not $defs $ref required enum pattern additionalProperties a"
LEAVES = st.sampled_from([None, True, False, 1, "a", "object", "array", "#", "#/$defs/a", {}])
VALUES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(WORDS.split()), VALUES, max_size=3), VALUES)
def test_any_json_is_refused_or_usable(schema, value):
    try:
        schemas.check(schema)
    except Invalid:
        return
    schemas.is_strict(schema)
    if outline := schemas.outline(schema):
        assert schemas.outline(outline) == outline
    checked = check(schema, [text := json.dumps(value)])
    assert checked.answer == (None if checked.problems else text)
    assert "could not be applied" not in str(checked.problems)


def test_a_recursive_schema_is_applied_but_has_no_outline():
    tree = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}}
    schemas.check(tree)
    assert schemas.outline(tree) is None
    assert check(tree, ['{"kids": [{"kids": [1]}]}']).problems == [
        "$.kids[0].kids[0]: 1 is not of type 'object'"
    ]
