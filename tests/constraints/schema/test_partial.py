import json

import pytest

from guided.constraints.schema.partial import parse_partial


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("tr", None),
        ('"ab', "ab"),
        ('"v1.', "v1."),
        ('"a\\ud83d', "a"),
        ('{"a', {}),
        ('{"a": ', {}),
        ('{"a": 1.', {"a": 1}),
        ('{"a": [2.5e-', {"a": [2.5]}),
        ('[{"a": "\\"", "b": [tru', [{"a": '"', "b": []}]),
    ],
)
def test_closes_what_is_open(text, value):
    assert parse_partial(text) == value


def test_no_member_vanishes_as_the_text_grows():
    document = {"a": -1.5e-7, "b": 'x"\\😎', "c": [None, {"d": 10**30}], "e": False}
    text = json.dumps(document)
    sizes = [len(parse_partial(text[:end])) for end in range(1, len(text) + 1)]
    assert sizes == sorted(sizes)
    assert parse_partial(text) == document
