"""Runs, shared heads, relaxed counts and forgotten names must not change a single bit."""

import random

import pytest

import guided
from tests.support.programs import steppable_tokens
from tests.support.walks import texts_up_to, toy_vocabulary

MAP = {"type": "object", "properties": {"name": {"type": "integer"}, "é": {"const": 1}}}
FEW_KEYS = {"type": "object", "propertyNames": {"pattern": "^[ab]{1,2}$"}}
UNIQUE = {"type": "array", "uniqueItems": True}
CASES = [
    (guided.Regex(r".*@.*"), "héllo@x"),
    (guided.Regex(r"\w+( \w+){0,3}"), "ab 日本 c"),
    (guided.Regex(r"[A-Z][a-z]{2,9}\d?"), "Abcdefgh"),
    (guided.Regex(r"(\S+\s+){0,99}"), "a b\n"),
    (guided.Regex(r"(?:(?!END).)*END"), "so EN"),
    (guided.Regex(r"(?=.*\d)[a-z\d]{3,12}"), "abcdefghi"),
    (guided.Regex(r"[^/]{100,300}/"), "ab"),
    (guided.Concat(guided.Text(until="</think>"), {"type": "integer"}), "a </th"),
    (guided.Lark('start: WORD "in" WORD\nWORD: /[a-z]+/\n%ignore " "'), "win in x"),
    ({"type": "string", "minLength": 2, "maxLength": 14}, '"abc \\u00e9 def gh'),
    ({"type": "string", "maxLength": 500, "pattern": "^[a-z ]*x$"}, '"ab'),
    ({"type": "string", "maxLength": 9, "format": "email"}, '"ab@c'),
    (MAP, '{"name":1,"":2,"a":"","a'),
    (guided.JsonSchema(MAP, key_order="any"), '{"x":1,"name":1,"name'),
    (FEW_KEYS, '{"a":1,"aa":2,"a'),
    ({**UNIQUE, "items": {"type": "string"}}, '["","a","a'),
    ({**UNIQUE, "items": {"type": "integer"}}, "[1,12,1"),
]


@pytest.mark.parametrize(("constraint", "text"), CASES, ids=[text for _, text in CASES])
@pytest.mark.parametrize("file", ["tekken_240911.json", "tokenizer.model.v1"])
def test_masks_equal_stepping_every_token(tekken, mistral_files, file, constraint, text):
    vocabulary = (
        tekken if file.startswith("tekken") else guided.Vocabulary.load(mistral_files / file)
    )
    matcher = guided.compile(constraint, vocabulary).matcher()
    tokens = vocabulary.encode(text)
    checked = {len(tokens), *random.Random(text).sample(range(len(tokens)), 1)}
    for position in range(len(tokens) + 1):
        if position in checked:
            assert matcher.allowed_tokens() == steppable_tokens(matcher)
        assert position == len(tokens) or matcher.advance(tokens[position])


@pytest.mark.parametrize(("constraint", "text"), CASES, ids=[text for _, text in CASES])
def test_masks_under_a_budget_equal_stepping_every_token(mistral_files, constraint, text):
    vocabulary = guided.Vocabulary.load(mistral_files / "tokenizer.model.v1")
    guide, tokens = guided.compile(constraint, vocabulary), vocabulary.encode(text)
    free = guide.matcher()
    assert all(map(free.advance, tokens))
    least = max(len(tokens) + len(free.ending()), guide.min_tokens)
    for budget in (least, least + 1):
        matcher = guide.matcher(max_tokens=budget)
        all(map(matcher.advance, tokens))
        assert matcher.allowed_tokens() == steppable_tokens(matcher)


def test_a_name_is_the_same_in_every_spelling(byte_vocabulary):
    guide = guided.compile({"type": "object"}, byte_vocabulary)
    alike = [
        ["a", "\\u0061"],
        ["/", "\\/", "\\u002F", "\\u002f"],
        ["\\n", "\\u000a"],
        ['\\"', "\\u0022"],
        ["é", "\\u00E9"],
        ["東", "\\u6771"],
        ["🌲", "\\ud83c\\uDF32"],
    ]
    spellings = [(group, key) for group, keys in enumerate(alike) for key in keys]
    for group, key in spellings:
        for other_group, other in spellings:
            assert guide.accepts(f'{{"x{key}":1,"x{other}":2}}') == (group != other_group)


def test_a_declared_key_that_cannot_be_spelled_is_still_reserved():
    ascii_only = guided.Vocabulary.from_bytes([*(bytes([b]) for b in range(128)), None], [128])
    guide = guided.compile(MAP, ascii_only)
    assert not guide.accepts('{"\\u00e9":2}')
    assert guide.accepts('{"\\u00e8":2}')


def test_forgotten_names_on_a_vocabulary_with_gaps():
    words = texts_up_to(5, "abcdefgé")[1:]
    vocabulary = toy_vocabulary([*'{}:,"0', *words])
    guide = guided.compile({"type": "object", "minProperties": 3}, vocabulary)
    matcher = guide.matcher()
    assert all(map(matcher.advance, vocabulary.encode('{"')))
    assert matcher.allowed_tokens() == list(range(6 + len(words)))


def test_a_side_that_takes_any_text_needs_no_search(tekken):
    matcher = guided.compile(guided.Regex("(?!abc).{40,}x.{0,70}"), tekken).matcher()
    allowed = {tekken.token_bytes(token) for token in matcher.allowed_tokens()}
    assert b"ab" in allowed and b"abc" not in allowed
