"""What the random schemas and the official suite do not reach: drafts, spellings and key order."""

import json

import pytest

import guided
from guided import JsonSchema
from tests.support.random_schemas import DRAFTS

DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
NUMBER = {"type": "number"}
ABC = {"properties": {"a": {}, "b": {}, "c": {}}}


def case(name, schema, accept, reject, **options):
    return pytest.param(JsonSchema(schema, **options), accept, reject, id=name)


def objects(*orders):
    """`"ba"` stands for `{"b": 0, "a": 0}`."""
    return [json.dumps(dict.fromkeys(order, 0)) for order in orders]


def in_draft(version, **keywords):
    return {"$schema": DRAFTS[version], **keywords}


def beside_ref(version):
    return in_draft(version, definitions={"n": NUMBER}, minimum=5) | {"$ref": "#/definitions/n"}


CASES = [
    case("1.0 is an integer", {"type": "integer"}, ["1", "1.0"], ["1.5"]),
    case("but not in draft 4", in_draft(4, type="integer"), ["1"], ["1.0", "1e2"]),
    case("so it is a non-integer", in_draft(4) | {"not": {"type": "integer"}}, ["1.0"], ["1"]),
    case("digits only", {"enum": [1, "a"], "x-digits-only": True}, ["1", '"a"'], ["1.0"]),
    case("draft 7 hides what is beside $ref", beside_ref(7), ["1"], ['"a"']),
    case("2020-12 applies it", beside_ref(2020), ["5"], ["1"]),
    case("draft 4 has no const", in_draft(4, const=1), ["1", "2"], ["x"]),
    case("exclusive flags", in_draft(4, minimum=1, exclusiveMinimum=True), ["2"], ["1"]),
    case(
        "old tuples", {"items": [NUMBER], "additionalItems": False}, ["[1]"], ["[1, 1]", "[null]"]
    ),
    case("old dependencies", {"dependencies": {"a": ["b"]}}, objects("ab", "b"), objects("a")),
    case("nullable", {"type": "string", "nullable": True}, ["null", '""'], ["1"]),
    case(
        "nullable widens no enum",
        {"type": "string", "enum": ["a"], "nullable": True},
        ['"a"'],
        ["null"],
    ),
    case("unknown format", {"type": "string", "format": "colour"}, ['"x"'], ["1"]),
    case("negated format", {"not": {"format": "date"}}, ['"x"'], ['"2020-01-01"', "1"]),
    case(
        "enum and format",
        {"enum": ["2020-01-01", "2020-02-30"], "format": "date"},
        ['"2020-01-01"'],
        ['"2020-02-30"'],
    ),
    case(
        "a key that plainly lacks a narrowed format",
        {**ABC, "propertyNames": {"not": {"format": "email"}}},
        objects("a", "x"),
        ['{"a@b": 0}'],
    ),
    case(
        "a constant on which validators differ has neither verdict",
        {
            "enum": ["a", "a@b", "é@b"],
            "anyOf": [{"format": "email"}, {"not": {"format": "email"}}],
        },
        ['"a"', '"a@b"'],
        ['"é@b"'],
    ),
    case(
        "constants have one spelling",
        {"const": "é/\n"},
        ['"é/\\n"'],
        ['"\\u00e9/\\n"', '"é\\/\\n"'],
    ),
    case("negated ones have all", {"not": {"const": "é"}}, ['"\\u00e8"'], ['"é"', '"\\u00E9"']),
    case("a lone surrogate", {"const": "\ud800"}, ['"\\ud800"'], ['""']),
    case(
        "a surrogate pair is one character",
        {"properties": {"\ud83d\ude00": {"not": {"const": "\ud83d\ude00"}}}},
        ['{"😀": 1}'],
        ['{"😀": "😀"}', '{"\\ud83d\\ude00": 1, "😀": 1}'],
    ),
    case("true is not 1", {"enum": [1, [0]]}, ["1.0", "[0.0]"], ["true", "[false]"]),
    case("many numbers", {"enum": list(range(0, 30_000, 3))}, ["0", "29997"], ["1", "30000"]),
    case(
        "exact decimals",
        '{"maximum": 1.00000000000000000001e30}',
        [str(10**30 + 1)],
        [str(10**30 + 10**11)],
    ),
    case("infinite bounds", {"type": "number", "maximum": float("inf")}, ["1e300"], ["Infinity"]),
    case(
        "escaped key",
        {"properties": {'"\n': NUMBER}},
        ['{"\\"\\n": 1}'],
        ['{"\\"\\n": ""}', '{"\\u0022\\n": ""}'],
    ),
    case("free key twice", {"type": "object"}, ['{"a": 1, "b": 1}'], ['{"a": 1, "\\u0061": 1}']),
    case("declared order", ABC, objects("abc", "ac", "cxy", "yx"), objects("ba", "xa")),
    case("any order", ABC, objects("cba", "xayb"), ['{"a": 0, "b": 0, "a": 0}'], key_order="any"),
    case(
        "order through allOf",
        {"allOf": [{"properties": {"c": {}}}], **ABC},
        objects("cab"),
        objects("abc"),
    ),
    case(
        "own keys first",
        {**ABC, "allOf": [{"properties": {"z": {}, "a": {}}}]},
        objects("abz"),
        objects("za"),
    ),
    case(
        "required is undeclared",
        {**ABC, "required": ["x", "y"]},
        objects("axy", "yzx"),
        objects("xya", "x"),
    ),
    case(
        "keys of if",
        {"if": {"properties": {"k": {"const": 1}}}, "else": ABC},
        objects("ka"),
        objects("ak"),
    ),
    case(
        "counts in order",
        {**ABC, "minProperties": 2, "maxProperties": 3},
        objects("ab", "cx", "bxy"),
        objects("a", "abcx"),
    ),
    case(
        "oneOf needs a key that the other branch lacks",
        {"oneOf": [{**ABC, "additionalProperties": False}, {"type": "object"}]},
        objects("x", "ax", "xa"),
        objects("", "a", "ab"),
    ),
    case(
        "unique strings",
        {"items": {"type": "string"}, "uniqueItems": True},
        ['["a", "b"]'],
        ['["a", "\\u0061"]'],
    ),
    case(
        "unique integers",
        {"items": {"type": "integer"}, "uniqueItems": True},
        ["[1, 12, -1]"],
        ["[1, 1]", "[1, 1.0]", "[0, -0]"],
    ),
    case(
        "unique constants",
        {"items": {"enum": [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}, [1], 1.5]}, "uniqueItems": True},
        ['[{"a": 1, "b": 2}, [1], 1.5]'],
        ['[{"a": 1, "b": 2}, {"b": 2, "a": 1}]', "[1.5, 1.50]"],
    ),
    case(
        "unique beside prefixItems and contains",
        {
            "prefixItems": [{"const": 1}],
            "items": {"enum": [1, True, "a"]},
            "contains": {"const": "a"},
            "uniqueItems": True,
        },
        ['[1, "a"]', '[1.0, true, "a"]'],
        ["[1, true]", '[1, "a", 1.0]', '[1, "a", "a"]'],
    ),
    case(
        "steps that make others redundant",
        {
            "allOf": [{"multipleOf": step} for step in (33, 13, 1.1)],
            "not": {"anyOf": [{"multipleOf": step} for step in (12, 77, 6, 7, 44, 8)]},
        },
        ["429", "1287"],
        ["858", "3003", "33"],
    ),
    case("one item is unique", {"uniqueItems": True, "maxItems": 1}, ["[{}]"], ["[1, 2]"]),
    case(
        "flexible",
        {"items": ABC},
        ['[ {"a" :\n\t1 } ,2]', f"[\n{' ' * 64}]", "{ }"],
        [" []", "[] ", "[  ]", "[\t]", "[\n\n]", "[ \n1]", f"[\n{' ' * 65}]", '{"a":  1}'],
    ),
    case("compact", True, ['{"a":[1,2]}'], ['{"a": 1}', "[1, 2]", "[ ]"], whitespace="compact"),
    case(
        "spaced",
        True,
        ['{"a": [1, 2], "b": {}}'],
        ['{"a":1}', "[1,2]", "[ 1]"],
        whitespace="spaced",
    ),
    case(
        "escapes in pointers",
        {"$defs": {"a/b~%": [NUMBER]}, "$ref": "#/$defs/a~1b~0%25/0"},
        ["1"],
        ["null"],
    ),
    case(
        "$id moves the base",
        {
            "$defs": {"n": NUMBER},
            "items": {
                "$id": "inner",
                "$defs": {"n": {"type": "null"}},
                "items": {"$ref": "#/$defs/n"},
            },
        },
        ["[[null]]"],
        ["[[1]]"],
    ),
    case(
        "also when a pointer passes it",
        {
            "$defs": {
                "n": NUMBER,
                "o": {"$id": "o", "$defs": {"n": False, "r": {"items": {"$ref": "#/$defs/n"}}}},
            },
            "$ref": "#/$defs/o/$defs/r",
        },
        ["[]"],
        ["[1]"],
    ),
    case(
        "anchors",
        in_draft(4, definitions={"n": {"id": "#n", **NUMBER}}, items={"$ref": "#n"}),
        ["[1]"],
        ["[[]]"],
    ),
    case(
        "a supplied document keeps its draft",
        {"$id": "https://example.com/a/root", "$ref": "../old#/definitions/n"},
        ["1"],
        ["1.0"],
        documents={"https://example.com/old": in_draft(4, definitions={"n": {"type": "integer"}})},
    ),
    case(
        "so does a subschema with an $id",
        {
            "$schema": DRAFT_2019,
            "items": [
                in_draft(2020, prefixItems=[NUMBER]) | {"$id": "new"},
                beside_ref(7) | {"$id": "old"},
                in_draft(2020, prefixItems=[NUMBER]),
            ],
        },
        ["[[1], 1, [null]]"],
        ["[[null]]", "[[], null]"],
    ),
    case(
        "and a pointer into that subschema",
        {
            "$defs": {"old": in_draft(4, items={"type": "integer"}) | {"$id": "old"}},
            "$ref": "#/$defs/old/items",
        },
        ["1"],
        ["1.0"],
    ),
    case(
        "a base URI of any scheme",
        {"prefixItems": [{"$ref": "app://a/list"}, {"$ref": "app://b/list"}]},
        ['["a", "b"]'],
        ['["a", "a"]', '["b", "b"]'],
        documents={
            f"app://{host}/list": {"$defs": {"i": {"$id": "item", "const": host}}, "$ref": "item"}
            for host in "ab"
        },
    ),
    case(
        "equal copies may share an $id",
        {"$defs": {key: {"$id": "n", **NUMBER} for key in "ab"}, "$ref": "n"},
        ["1"],
        ["null"],
    ),
    case(
        "$dynamicRef knows no $recursiveAnchor",
        {"$recursiveAnchor": True, "$ref": "list", "maxItems": 1},
        ["[[1, 2]]"],
        ["[1, 2]"],
        documents={"list": {"$recursiveAnchor": True, "items": {"$dynamicRef": "#"}}},
    ),
    case(
        "$recursiveRef",
        {"$schema": DRAFT_2019, "$recursiveAnchor": True, "$ref": "list", "maxItems": 1},
        ["[[]]"],
        ["[[1, 2]]"],
        documents={"list": {"$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}},
    ),
    case(
        "unused definitions are not read", {"$defs": {"bad": {"type": 5}}, **NUMBER}, ["1"], ["[]"]
    ),
    case("impossible optional key", {"properties": {"a": False}}, objects("b"), objects("a")),
]


@pytest.mark.parametrize(("constraint", "accept", "reject"), CASES)
def test_verdicts(constraint, accept, reject, byte_vocabulary):
    guide = guided.compile(constraint, byte_vocabulary)
    assert [text for text in accept if not guide.accepts(text)] == []
    assert [text for text in reject if guide.accepts(text)] == []
    assert guide.unenforced == []


@pytest.mark.parametrize(
    "schema",
    [
        False,
        {"enum": []},
        {"type": "string", "minLength": 3, "maxLength": 2},
        {"type": "string", "pattern": "^a$", "minLength": 2},
        {"type": "integer", "minimum": 1.2, "maximum": 1.8},
        {"type": "array", "items": {"enum": [1, 2]}, "uniqueItems": True, "minItems": 3},
        {"type": "object", "required": ["a"], "additionalProperties": False},
        {"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}},
        {"oneOf": [NUMBER, NUMBER]},
    ],
)
def test_a_schema_that_nothing_fits_is_an_error(schema, byte_vocabulary):
    with pytest.raises(guided.UnsatisfiableError):
        guided.compile(JsonSchema(schema), byte_vocabulary)


def test_an_impossible_key_is_never_offered(byte_vocabulary):
    endless = {"type": "array", "minItems": 1, "items": {"$ref": "#/properties/a"}}
    schema = {"properties": {"a": endless, "b": {}}, "additionalProperties": False}
    assert guided.compile(schema, byte_vocabulary).mismatch('{"a').expected == b"b"
