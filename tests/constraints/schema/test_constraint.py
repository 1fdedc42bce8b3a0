"""`JsonSchema` as a value: its sources, its JSON form, and `parse`."""

import enum
import pickle
from collections import OrderedDict
from dataclasses import dataclass
from decimal import Decimal

import pytest

import guided
from guided import Constraint, JsonSchema


class Kind(enum.StrEnum):
    TEXT = "string"


@dataclass
class Point:
    x: int


def test_later_changes_to_the_dict_do_not_reach_the_constraint(byte_vocabulary):
    schema = {"enum": ["a"]}
    constraint = JsonSchema(schema)
    schema["enum"].append("b")
    constraint.schema["enum"].append("b")
    constraint.to_dict()["schema"]["enum"].append("b")
    assert not guided.compile(constraint, byte_vocabulary).accepts('"b"')


@pytest.mark.parametrize(
    "source",
    [
        '{"type": "string", "maxLength": 2}',
        '\ufeff{"type": "string",\r\n"maxLength": 2}',
        '{"type": "string", "maxLength": 2}'.encode("utf-16"),
        OrderedDict(type=Kind.TEXT, maxLength=Decimal(2)),
    ],
)
def test_every_source_gives_the_same_constraint(source, byte_vocabulary):
    assert JsonSchema(source) == JsonSchema({"type": "string", "maxLength": 2})
    guide = guided.compile(JsonSchema(source), byte_vocabulary)
    assert guide.accepts('"ab"')
    assert not guide.accepts('"abc"')


def test_broken_text_gets_its_line_and_column():
    with pytest.raises(guided.InvalidConstraintError) as caught:
        JsonSchema('{\n  "type": string}')
    assert (caught.value.line, caught.value.column) == (2, 11)


@pytest.mark.parametrize(
    "arguments",
    [
        {"schema": "[]"},
        {"schema": [{}]},
        {"schema": 5},
        {"schema": None},
        {"schema": {}, "whitespace": "none"},
        {"schema": {}, "key_order": "sorted"},
        {"schema": {}, "lenient": "no"},
        {"schema": {}, "documents": ["a"]},
        {"schema": {}, "documents": {"a": 1}},
    ],
)
def test_bad_arguments_are_errors(arguments):
    with pytest.raises(guided.InvalidConstraintError):
        JsonSchema(**arguments)


def test_draft_3_is_refused(byte_vocabulary):
    with pytest.raises(guided.UnsupportedError, match="draft 3"):
        guided.compile({"$schema": "http://json-schema.org/draft-03/schema#"}, byte_vocabulary)


def test_the_json_form_and_pickle_keep_everything(byte_vocabulary):
    constraint = JsonSchema(
        '{"items": {"$ref": "n", "maximum": 1.00000000000000000001e30}}',
        whitespace="compact",
        key_order="any",
        documents={"n": {"type": "integer"}},
        lenient=True,
    )
    for copy in (
        Constraint.from_json(constraint.to_json()),
        pickle.loads(pickle.dumps(constraint)),
    ):
        assert copy == constraint
        assert (copy.key_order, copy.lenient) == ("any", True)
        guide = guided.compile(copy, byte_vocabulary)
        assert guide.accepts(f"[1,{10**30 + 1}]")
        assert not guide.accepts("[1, 2]")


def test_a_value_that_is_not_json_has_no_json_form():
    with pytest.raises(guided.InvalidConstraintError, match="no JSON form"):
        JsonSchema({"default": [object()]}).to_json()


def test_an_output_too_deep_to_parse_is_handed_back():
    text = "[" * 100_000 + "]" * 100_000
    with pytest.raises(guided.RejectedOutputError) as caught:
        JsonSchema(True).parse(text)
    assert caught.value.text == text


def test_parse_gives_the_type_that_was_asked_for():
    assert JsonSchema({}).parse('{"x": 1}') == {"x": 1}
    assert JsonSchema(Point).parse('{"x": 1}') == Point(1)
    assert pickle.loads(pickle.dumps(JsonSchema(Point))).parse('{"x": 1}') == Point(1)
    assert JsonSchema({}).parse('{"x": ["a', partial=True) == {"x": ["a"]}


def test_an_error_that_quotes_a_lone_surrogate_can_be_printed(byte_vocabulary):
    with pytest.raises(guided.InvalidConstraintError) as caught:
        guided.compile({"properties": {"\ud800": {"type": "x"}}}, byte_vocabulary)
    assert b"/properties/\\ud800" in str(caught.value).encode()
