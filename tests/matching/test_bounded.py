import json
import random
import tracemalloc

import pytest

import guided
from tests.support.programs import steppable_tokens, walk
from tests.support.walks import toy_vocabulary

PERSON = {
    "type": "object",
    "properties": {"description": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["description", "age"],
}


def test_the_least_budget_counts_real_tokens(tekken):
    guide = guided.compile(PERSON, tekken)
    assert guide.min_tokens <= len(tekken.encode('{"description":"","age":0}'))
    with pytest.raises(guided.LimitError, match=f"at least {guide.min_tokens} tokens"):
        guide.matcher(max_tokens=guide.min_tokens - 1)


def test_a_distant_budget_changes_no_mask(tekken):
    guide = guided.compile(PERSON, tekken)
    free, bounded = guide.matcher(), guide.matcher(max_tokens=60)
    for token in tekken.encode('{"description": "tall", "age": 3, "x": []}'):
        assert bounded.allowed_tokens() == free.allowed_tokens()
        assert bounded.advance(token) and free.advance(token)
    assert not bounded.budget_shaped


@pytest.mark.parametrize(
    "schema",
    [
        PERSON,
        {"type": "object", "minProperties": 3},
        {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 3},
        {"type": "string", "minLength": 200},
    ],
)
def test_outputs_end_within_the_budget(tekken, schema):
    guide = guided.compile(schema, tekken)
    for spare in (0, 1, 3, 12):
        matcher = guide.matcher(max_tokens=guide.min_tokens + spare)
        tokens = walk(matcher, random.Random(spare))
        assert len(tokens) <= guide.min_tokens + spare
        assert len(json.loads(tekken.decode(tokens))) >= max(
            schema.get(count, 2) for count in ("minProperties", "minItems", "minLength")
        )
        assert matcher.budget_shaped


def test_advance_agrees_with_a_narrowed_mask(tekken):
    guide = guided.compile(PERSON, tekken)
    start = tekken.encode('{"description":"')
    matcher = guide.matcher(max_tokens=len(start) + 6)
    assert all(map(matcher.advance, start))
    assert steppable_tokens(matcher) == matcher.allowed_tokens()
    assert matcher.budget_shaped
    matcher.rollback(1)
    assert not matcher.budget_shaped


def test_the_way_round_seen_names_counts(byte_vocabulary):
    schema = {"type": "array", "uniqueItems": True, "items": {"type": "string", "pattern": "^a*$"}}
    text = "[" + "".join(f'"{"a" * length}",' for length in range(1, 25)) + '"'
    matcher = guided.compile(schema, byte_vocabulary).matcher(max_tokens=len(text) + 9)
    assert all(map(matcher.advance, text.encode()))
    assert matcher.allowed_tokens() == steppable_tokens(matcher) == [ord('"')]


def test_a_text_token_that_stops_is_no_way_out():
    guide = guided.compile(guided.Regex("ab|cc"), toy_vocabulary(["a", "b", "ab", "c", "cc"]))
    assert guide.matcher(max_tokens=1, stop_tokens=[2]).allowed_tokens() == [4]


def test_each_cap_has_its_own_count(byte_vocabulary):
    thoughts = [
        guided.Reasoning(guided.Exactly(""), start=None, end=">", max_tokens=cap) for cap in (2, 4)
    ]
    matcher = guided.compile(guided.Concat(*thoughts), byte_vocabulary).matcher()
    assert all(map(matcher.advance, b"a>abcd"))
    assert matcher.allowed_tokens() == [ord(">")]


def test_an_ending_repeats_no_forgotten_name(tekken):
    schema = {"type": "object", "properties": {"a": {}}, "minProperties": 4}
    guide = guided.compile(guided.JsonSchema(schema, whitespace="compact", key_order="any"), tekken)
    for seed in range(12):
        matcher, rng = guide.matcher(max_tokens=guide.min_tokens + seed), random.Random(seed)
        while not matcher.can_stop:
            assert guide.accepts(tekken.decode(matcher.tokens + matcher.ending()))
            wandering = rng.choice(matcher.allowed_tokens())
            assert matcher.advance(rng.choice([wandering, matcher.ending()[0]]))


@pytest.mark.parametrize("letter", "ab")
def test_memory_grows_only_with_the_tokens_taken(letter):
    """The ending is all "a"; each "b" needs a new one."""
    vocabulary, length = toy_vocabulary(["a", "b", "c" * 8, "ab"]), 1000
    matcher = guided.compile(guided.Regex(f"[ab]{{{length}}}c{{8}}"), vocabulary).matcher(
        max_tokens=length + 1
    )
    tracemalloc.start()
    try:
        assert all(matcher.advance("ab".index(letter)) for _ in range(length))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 500 * length
    matcher.rollback(2)
    assert matcher.ending() == [0, 0, 2]
