"""Malformed schemas, keywords that cannot be enforced, `lenient`, and hostile sizes."""

import pytest

import guided
from guided import JsonSchema, Limits

REPEATS = r"^(.)\1$"
REMOTE = {"$ref": "https://example.com/elsewhere"}


def under_a_key(schema):
    return {"properties": {"a/b": schema}}


@pytest.mark.parametrize(
    ("schema", "place"),
    [
        ({"type": "text"}, "type"),
        ({"type": [["string"]]}, "type"),
        ({"enum": "a"}, "enum"),
        ({"const": [{"a": {1, 2}}]}, "const"),
        ({"const": float("nan")}, "const"),
        ({"uniqueItems": True, "items": {"const": [float("inf")]}}, "items/const"),
        ({"minimum": "1"}, "minimum"),
        ({"multipleOf": 0}, "multipleOf"),
        ({"maxLength": -1}, "maxLength"),
        ({"minItems": 1.5}, "minItems"),
        ({"minItems": True}, "minItems"),
        ({"pattern": "("}, "pattern"),
        ({"format": 1}, "format"),
        ({"items": 1}, "items"),
        ({"uniqueItems": "yes"}, "uniqueItems"),
        ({"required": True}, "required"),
        ({"required": [1]}, "required"),
        ({"properties": []}, "properties"),
        ({"properties": {"x": "string"}}, "properties/x"),
        ({"patternProperties": {"[": {}}}, "patternProperties/["),
        ({"dependentRequired": {"x": "y"}}, "dependentRequired/x"),
        (
            {
                "anyOf": [{"type": "null", "patternProperties": {"[": {}}}, {}],
                "unevaluatedProperties": False,
            },
            "unevaluatedProperties",
        ),
        ({"anyOf": {}}, "anyOf"),
        ({"allOf": [{}, {"not": None}]}, "allOf/1/not"),
        ({"$ref": 1}, "$ref"),
        ({"$ref": "#/$defs/missing"}, "$ref"),
        ({"$ref": "#missing"}, "$ref"),
        ({"$id": "http://a/", "$ref": "http://["}, "$ref"),
        ({"anyOf": [{"$ref": "#/properties/a~1b"}]}, "anyOf/0/$ref"),
    ],
)
def test_a_malformed_keyword_is_pointed_at(schema, place, byte_vocabulary):
    with pytest.raises(guided.InvalidConstraintError) as caught:
        guided.compile(JsonSchema(under_a_key(schema), lenient=True), byte_vocabulary)
    assert caught.value.pointer == f"/properties/a~1b/{place}"


@pytest.mark.parametrize(
    ("document", "place"),
    [
        ({"items": {"type": 1}}, "/items/type"),
        ({"$schema": 1}, "/$schema"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "/$schema"),
        ({"items": {"$id": "inner", "$schema": 1}}, "/items/$schema"),
        ("{", ""),
        ([], ""),
    ],
)
def test_a_fault_in_a_supplied_document_names_it(document, place, byte_vocabulary):
    with pytest.raises(guided.GuidedError) as caught:
        guided.compile(JsonSchema(REMOTE, documents={REMOTE["$ref"]: document}), byte_vocabulary)
    assert caught.value.pointer == f"https://example.com/elsewhere#{place}"


@pytest.mark.parametrize(
    ("schema", "place", "valid", "invalid"),
    [
        ({"uniqueItems": True, "maxItems": 2}, "uniqueItems", "[1.5, {}]", "[1, 2, 3]"),
        ({"pattern": REPEATS, "maxLength": 2}, "pattern", '"aa"', '"aaa"'),
        ({**REMOTE, "type": "null"}, "$ref", "null", "1"),
        ({"not": {"pattern": REPEATS}, "type": "string"}, "not/pattern", '"ab"', "1"),
        ({"not": {"format": "regex"}}, "not/format", '"("', "1"),
        ({"not": {"items": REMOTE}}, "not/items/$ref", "[1]", "[]"),
        ({"not": {"uniqueItems": True}}, "not/uniqueItems", "[1, 1]", "[1]"),
        ({"oneOf": [REMOTE, {"type": "null"}], "maxItems": 0}, "oneOf/0/$ref", "null", "[1]"),
        ({"if": REMOTE, "then": False, "else": {"type": "null"}}, "if/$ref", "null", "1"),
        (
            {"not": {"additionalProperties": {"type": "null"}}},
            "not/additionalProperties",
            '{"a": null, "b": 1}',
            "1",
        ),
        (
            {"patternProperties": {REPEATS: {}}, "additionalProperties": False, "type": "object"},
            f"patternProperties/{REPEATS}",
            '{"aa": 1}',
            "1",
        ),
        ({"multipleOf": 7**20, "minimum": 1}, "multipleOf", str(7**20), "0"),
        ({"allOf": [{"multipleOf": 2}, {"multipleOf": 7**20}]}, "allOf/1/multipleOf", "0", "1"),
        ({"multipleOf": 0.123456789, "not": {"type": "integer"}}, "multipleOf", "0.123456789", "1"),
        (
            {"items": {"type": "integer", "multipleOf": 7**20}, "multipleOf": 1},
            "items/multipleOf",
            "[0]",
            "[0.5]",
        ),
        (
            {"oneOf": [{"pattern": REPEATS}, {"type": "integer"}, {"type": "number"}]},
            "oneOf/0/pattern",
            '"aa"',
            "1",
        ),
    ],
)
def test_what_cannot_be_enforced_is_refused_or_listed(
    schema, place, valid, invalid, byte_vocabulary
):
    pointer = f"/properties/a~1b/{place}"
    with pytest.raises(guided.UnsupportedError) as caught:
        guided.compile(under_a_key(schema), byte_vocabulary)
    assert caught.value.pointer == pointer
    guide = guided.compile(JsonSchema(under_a_key(schema), lenient=True), byte_vocabulary)
    assert guide.unenforced == [pointer]
    assert guide.accepts(f'{{"a/b": {valid}}}')
    assert not guide.accepts(f'{{"a/b": {invalid}}}')


def test_steps_that_are_too_costly_only_together_are_all_listed(byte_vocabulary):
    schema = {"allOf": [{"multipleOf": 40_009}, {"multipleOf": 40_013}, {"multipleOf": 7}]}
    guide = guided.compile(JsonSchema(schema, lenient=True), byte_vocabulary)
    assert guide.unenforced == [f"/allOf/{place}/multipleOf" for place in range(3)]


@pytest.mark.parametrize("order", [1, -1])
def test_one_dict_under_two_base_uris_is_refused(order, byte_vocabulary):
    shared = {"$ref": "#/$defs/n"}
    inner = {"$id": "inner", "$defs": {"n": False}, "items": shared}
    schema = {"$defs": {"n": True}, "prefixItems": [shared, inner][::order]}
    with pytest.raises(guided.UnsupportedError, match="two base URIs"):
        guided.compile(schema, byte_vocabulary)


@pytest.mark.parametrize(("keyword", "reference"), [("$id", "n"), ("$anchor", "#n")])
def test_a_name_of_two_different_schemas_is_refused(keyword, reference, byte_vocabulary):
    definitions = {key: {keyword: "n", "const": key} for key in "ab"}
    with pytest.raises(guided.UnsupportedError, match="different schemas") as caught:
        guided.compile({"$defs": definitions, "$ref": reference}, byte_vocabulary)
    assert caught.value.pointer == "/$ref"


def nested(depth, wrap, innermost=True):
    for _ in range(depth):
        innermost = wrap(innermost)
    return innermost


def chained(length, wrap):
    links = {f"d{i}": wrap({"$ref": f"#/$defs/d{i + 1}"}) for i in range(length)}
    return {"$defs": {**links, f"d{length}": {"type": "null"}}, "$ref": "#/$defs/d0"}


def either(keyword, first, second):
    return {"anyOf": [{keyword: first}, {keyword: second}]}


HOSTILE = {
    "deep dicts": (lambda: nested(100_000, lambda s: {"items": s}), "max_depth"),
    "deep text": (lambda: '{"not":' * 100_000 + "true" + "}" * 100_000, "max_depth"),
    "deep items": (lambda: nested(150, lambda s: {"items": s}), "max_depth"),
    "deep allOf": (lambda: nested(150, lambda s: {"allOf": [s]}), "max_depth"),
    "aliases": (lambda: chained(5000, lambda ref: ref), "max_depth"),
    "shared constant": (lambda: {"const": nested(60, lambda v: [v, v])}, "max_compile_work"),
    "unions of keys": (
        lambda: {"allOf": [either("required", [f"a{i}"], [f"b{i}"]) for i in range(40)]},
        "max_compile_work",
    ),
    "unions of patterns": (
        lambda: {"allOf": [either("pattern", f"a{i}", f"b{i}") for i in range(40)]},
        "max_compile_work",
    ),
    "overlapping key patterns": (
        lambda: {"patternProperties": {f"x{i}y": {"minLength": i} for i in range(40)}},
        "max_compile_work",
    ),
    "unevaluated": (
        lambda: {
            "anyOf": [{"properties": {f"k{i}": {}}} for i in range(40)],
            "unevaluatedProperties": False,
        },
        "max_compile_work",
    ),
    "counted contains": (
        lambda: {"contains": {"const": 1}, "minContains": 10**6},
        "max_compile_work",
    ),
    "long enum": (lambda: {"enum": [f"{i:030}" for i in range(100_000)]}, "max_size"),
    "vast number": (lambda: '{"minimum": 1e999999999}', "max_size"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_schema_meets_a_named_limit(name, byte_vocabulary):
    make, limit = HOSTILE[name]
    with pytest.raises(guided.LimitError, match=limit):
        guided.compile(JsonSchema(make()), byte_vocabulary, limits=Limits(max_compile_work=10**6))


def tagged(tag):
    return {"type": "object", "properties": {"tag": {"const": tag}}, "required": ["tag"]}


LARGE = {
    "references nest deeper than the stack": (
        lambda: chained(3000, lambda ref: {"type": "array", "items": ref}),
        "[" * 3000 + "null" + "]" * 3000,
        "[" * 2999 + "null" + "]" * 2999,
    ),
    "references double": (lambda: chained(40, lambda ref: {"allOf": [ref, {**ref}]}), "null", "1"),
    "dicts double": (
        lambda: nested(45, lambda s: {"properties": {"a": s, "b": s}}, False),
        '{"a": 1}',
        "x",
    ),
    "oneOf constants": (
        lambda: {"oneOf": [{"const": f"v{i % 1999}"} for i in range(2000)]},
        '"v1"',
        '"v0"',
    ),
    "oneOf tags": (
        lambda: {"oneOf": [tagged(i) for i in range(1000)]},
        '{"tag": 999}',
        '{"tag": 1000}',
    ),
    "oneOf keys": (
        lambda: {
            "oneOf": [
                {"required": [f"k{i}"], "properties": {f"k{i}": {"type": "null"}}}
                for i in range(30)
            ]
        },
        '{"k1": null, "k2": 1}',
        '{"k1": null, "k2": null}',
    ),
    "a chain of ifs": (
        lambda: {"allOf": [{"if": tagged(i), "then": {"required": [f"k{i}"]}} for i in range(40)]},
        '{"tag": 7, "k7": 1}',
        '{"tag": 7, "k8": 1}',
    ),
    "unions of patterns under common bounds": (
        lambda: {
            "minLength": 10,
            "maxLength": 20,
            "pattern": "a[12].*z",
            "allOf": [either("pattern", f"{c}{c}1", f"{c}23") for c in "bcd"],
        },
        '"a1bb1cc1d23z"',
        '"a1bb1cc1d22z"',
    ),
    "key patterns that differ at an end": (
        lambda: {"patternProperties": {f"^x:[0-9]+:k{i}$": {"const": i} for i in range(30)}},
        '{"x:1:k3": 3}',
        '{"x:1:k3": 4}',
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_but_honest_schema_compiles(name, byte_vocabulary):
    make, valid, invalid = LARGE[name]
    guide = guided.compile(make(), byte_vocabulary)
    assert guide.accepts(valid)
    assert not guide.accepts(invalid)


def test_the_depth_limit_can_be_moved(byte_vocabulary):
    schema = nested(300, lambda s: {"items": s}, False)
    assert guided.compile(schema, byte_vocabulary, limits=Limits(max_depth=300)).accepts("[[]]")
    with pytest.raises(guided.LimitError, match="max_depth"):
        guided.compile(
            nested(6, lambda s: {"items": s}), byte_vocabulary, limits=Limits(max_depth=5)
        )
