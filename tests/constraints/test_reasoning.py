import itertools
import pickle

import pytest

import guided
from guided import Reasoning, Regex, Token
from guided.constraints.base import Reading
from guided.errors import UsageError
from tests.support.outputs import output_of, takes, takes_prompt, vocabulary_with

MARKERS = ("<think>", "</think>")
both_kinds = pytest.mark.parametrize("names", [(), MARKERS], ids=["text", "control"])


@both_kinds
def test_the_thought_is_free_and_kept_apart_from_the_answer(names):
    vocabulary, constraint = vocabulary_with(*names), Reasoning(list[int])
    guide = guided.compile(constraint, vocabulary)
    tokens = vocabulary.encode_prompt("<think>a < b, é</t</think>[1, 2]")
    assert takes(guide, tokens)
    assert constraint.read(output_of(vocabulary, tokens)) == Reading(
        "[1, 2]", [1, 2], "a < b, é</t"
    )
    for text in ("[1]", "<think>a[1]", "<think></think>x", "<think></think></think>[1]"):
        assert not takes_prompt(guide, text)


def test_a_control_marker_cannot_be_spelled_as_text():
    vocabulary = vocabulary_with(*MARKERS)
    guide = guided.compile(Reasoning(Regex("1"), start=None), vocabulary)
    spelled = vocabulary.encode("</think>")
    assert takes_prompt(guide, "</think</think>1")
    assert not takes(guide, spelled + vocabulary.encode("1"))
    assert not takes(guide, spelled + vocabulary.encode_prompt("</think>1"))


@pytest.mark.parametrize("end", ["aa", "aba", "ab"])
def test_a_marker_that_overlaps_itself_ends_where_the_reader_finds_it(end, byte_vocabulary):
    constraint = Reasoning(Regex("b?"), start=None, end=end)
    guide = guided.compile(constraint, byte_vocabulary)
    for size in range(8):
        for text in map("".join, itertools.product("ab", repeat=size)):
            thought, marker, answer = text.partition(end)
            assert guide.accepts(text) == (marker == end and answer in ("", "b")), text
            if guide.accepts(text):
                assert constraint.read([text]) == Reading(answer, answer, thought)


@both_kinds
@pytest.mark.parametrize("cap", [0, 1, 5])
def test_the_cap_leaves_only_the_end_marker(names, cap):
    vocabulary = vocabulary_with(*names)
    guide = guided.compile(Reasoning(Regex("x{9}"), max_tokens=cap), vocabulary)
    assert takes_prompt(guide, f"<think>{'a' * cap}</think>{'x' * 9}")
    assert takes_prompt(guide, f"<think></think>{'x' * 9}")
    assert not takes_prompt(guide, f"<think>{'a' * (cap + 1)}</think>{'x' * 9}")


def test_markers_by_id_and_a_gap():
    vocabulary = vocabulary_with(*MARKERS)
    end = Token(vocabulary.control_id("</think>"))
    constraint = Reasoning(int, start=Token("<think>"), end=end, gap="\n\n", max_tokens=9)
    tokens = vocabulary.encode_prompt("<think>hm</think>\n\n42")
    assert takes(guided.compile(constraint, vocabulary), tokens)
    assert constraint.read(output_of(vocabulary, tokens)) == Reading("42", 42, "hm")
    assert guided.Constraint.from_json(constraint.to_json()) == constraint
    assert pickle.loads(pickle.dumps(constraint)) == constraint


def test_a_partial_thought_only_grows():
    text, constraint = "<think>a</b</think>[1, 2]", Reasoning(list[int])
    readings = [constraint.read([text[:size]], partial=True) for size in range(len(text) + 1)]
    for before, after in itertools.pairwise(readings):
        assert after.reasoning.startswith(before.reasoning)
    assert readings[12] == Reading("", None, "a</b")
    assert readings[-1].value == constraint.parse(text) == [1, 2]
    with pytest.raises(UsageError, match="partial=True"):
        constraint.parse("<think>a")


def test_a_model_thinks_within_the_cap_and_then_answers(tekken):
    constraint = Reasoning(Regex("[1-5]"), max_tokens=6)
    for seed in range(5):
        result = guided.Model.random(tekken, seed).generate("", constraint, max_tokens=200)
        assert result.value in list("12345")
        assert tekken.decode(result.tokens) == f"<think>{result.reasoning}</think>{result.text}"
        assert len(result.tokens) <= len("<think>") + 6 + 3 + len("</think>") + 1
