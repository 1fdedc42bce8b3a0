import copy

import numpy as np
import pytest

import guided
from tests.support.walks import toy_vocabulary

TOKENS = ["a", "b", "ab", " ", " a", "c"]
A, B, AB, SPACE, SPACE_A, C, STOP = range(7)


def matcher_for(pattern, **options):
    return guided.compile(guided.Regex(pattern), toy_vocabulary(TOKENS)).matcher(**options)


def test_a_refused_token_changes_nothing():
    matcher = matcher_for("ab+")
    assert not matcher.advance(B) and not matcher.advance(STOP)
    assert matcher.tokens == [] and matcher.allowed_tokens() == [A, AB]


@pytest.mark.parametrize("options", [{}, {"max_tokens": 9}])
def test_stop_rollback_and_fork(options):
    matcher = matcher_for("ab+", **options)
    assert matcher.advance(np.int32(AB)) and matcher.can_stop and not matcher.is_finished
    twins = [matcher.fork(), copy.deepcopy(matcher)]
    assert matcher.advance(STOP) and matcher.is_finished
    assert matcher.allowed_tokens() == [STOP] and not matcher.advance(B)
    matcher.rollback(2)
    assert matcher.allowed_tokens() == [A, AB]
    assert [twin.allowed_tokens() for twin in twins] == [[B, STOP]] * 2
    with pytest.raises(guided.GuidedError, match="has taken 1"):
        twins[0].rollback(2)
    assert twins[0].tokens == [AB]


def test_a_text_token_that_stops_is_never_text():
    matcher = matcher_for("c?ac?", stop_tokens=[C])
    assert matcher.allowed_tokens() == [A] and not matcher.advance(C)
    assert matcher.advance(A) and matcher.allowed_tokens() == [C]
    assert matcher.advance(C) and matcher.is_finished
    with pytest.raises(guided.GuidedError, match="stop_tokens"):
        matcher_for("c", stop_tokens=[C]).allowed_tokens()


def test_an_opening_space_is_the_dummy_one():
    assert matcher_for("a", leading_space=True).allowed_tokens() == [A, SPACE, SPACE_A]
    matcher = matcher_for(" a|b", leading_space=True)
    assert matcher.allowed_tokens() == [B, SPACE]
    assert matcher.advance(SPACE) and matcher.allowed_tokens() == [B, SPACE, SPACE_A]


def test_a_wide_row_is_written_whole_and_alone():
    torch = pytest.importorskip("torch")
    for bitmask in (guided.new_bitmask(3, 100), torch.full((3, 4), -1, dtype=torch.int32)):
        matcher_for("a|c").fill_mask(bitmask, 1)
        assert bitmask.tolist() == [[-1] * 4, [1 << A | 1 << C, 0, 0, 0], [-1] * 4]


def test_fill_masks_serves_any_mix_of_matchers():
    matchers = [matcher_for("a"), matcher_for("b*ab", max_tokens=1), matcher_for("c?")]
    bitmask = guided.new_bitmask(4, 7)
    guided.fill_masks(matchers, bitmask)
    assert bitmask[:, 0].tolist() == [1 << A, 1 << AB, 1 << C | 1 << STOP, -1]


def read_only():
    bitmask = guided.new_bitmask(1, 7)
    bitmask.flags.writeable = False
    return bitmask


@pytest.mark.parametrize("options", [{}, {"max_tokens": 9}])
@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        *[
            (lambda m, t=token: m.advance(t), "token id")
            for token in (-1, 7, 2**70, 1.0, "a", None)
        ],
        *[
            (lambda m, r=row: m.fill_mask(guided.new_bitmask(1, 7), r), "row")
            for row in (-1, 1, 0.0)
        ],
        (lambda m: m.fill_mask(np.zeros((1, 1), np.int64)), "int32"),
        (lambda m: m.fill_mask(np.zeros((1, 1), ">i4")), "int32"),
        (lambda m: m.fill_mask(np.zeros(1, np.int32)), "rows, words"),
        (lambda m: m.fill_mask(np.zeros((1, 0), np.int32)), "wide"),
        (lambda m: m.fill_mask(np.zeros((2, 4), np.int32)[:, ::2]), "strided"),
        (lambda m: m.fill_mask(read_only()), "read-only"),
        (lambda m: m.fill_mask([[0]]), "not list"),
        (lambda m: m.rollback(-1), "number of tokens"),
        (lambda m: guided.fill_masks([m, m], guided.new_bitmask(1, 7)), "2 matchers"),
        (lambda m: guided.fill_masks([m], np.zeros((1, 0), np.int32)), "wide"),
        (lambda m: guided.fill_masks([None], guided.new_bitmask(1, 7)), "list of matchers"),
        (lambda m: m.guide.matcher(stop_tokens=[7]), "0 to 6"),
        (lambda m: m.guide.matcher(max_tokens=1.5), "integer"),
        (lambda m: m.guide.accepts(1), "str or bytes"),
    ],
)
def test_misuse_gets_a_clear_error(misuse, message, options):
    matcher = matcher_for("a", **options)
    with pytest.raises(guided.GuidedError, match=message):
        misuse(matcher)
    assert matcher.allowed_tokens() == [A]


def test_mismatch_says_where_and_what():
    guide = matcher_for("ab?c?").guide
    assert guide.mismatch("abc") is None
    mismatch = guide.mismatch("aa")
    assert (mismatch.offset, mismatch.expected, mismatch.can_stop) == (1, b"bc", True)


def test_unspellable_bytes_are_named_or_pruned():
    vocabulary = guided.Vocabulary.load("google/flan-t5-small")
    with pytest.raises(guided.UnsatisfiableError, match=r"'\{' \(bytes 7b\)") as caught:
        guided.compile({"type": "object"}, vocabulary)
    assert isinstance(caught.value, guided.VocabularyError)
    with pytest.raises(guided.VocabularyError, match="龍"):
        guided.compile(guided.Regex("a龍"), vocabulary)
    matcher = guided.compile(guided.Regex(r"x\{|y龍|é"), vocabulary).matcher()
    assert [vocabulary.decode([token]) for token in matcher.allowed_tokens()] == ["é"]


def forced_text(constraint, vocabulary, start=""):
    matcher = guided.compile(constraint, vocabulary).matcher()
    assert all(map(matcher.advance, vocabulary.encode(start)))
    return [vocabulary.token_bytes(token) for token in matcher.forced_tokens()]


def test_forced_tokens_are_the_tokenizers_own(tekken):
    text = "The quick brown fox, unhurriedly."
    expected = [tekken.token_bytes(token) for token in tekken.encode(text)]
    assert forced_text(guided.Exactly(text), tekken) == expected
    assert forced_text(guided.Exactly(text), tekken, "The quick") == expected[2:]
    assert forced_text(guided.Regex("a|b"), tekken) == []


def test_forced_tokens_leave_out_what_a_longer_token_could_cross(tekken):
    assert forced_text(guided.Regex("Hello wor[a-z]+"), tekken) == [b"Hello"]
    schema = {"properties": {"name": {}}, "required": ["name"], "type": "object"}
    assert forced_text(guided.JsonSchema(schema, whitespace="compact"), tekken) == [b'{"', b"name"]


def test_a_shared_unit_is_checked_for_gaps_in_each_guide():
    vocabulary, pattern = toy_vocabulary(["a", "ab", "bc", "x", "ac"]), guided.Regex("abc")
    for constraint, expected in (
        (guided.Either(pattern, guided.Regex("x+")), [0, 3]),
        (pattern, [0]),
    ):
        assert guided.compile(constraint, vocabulary).matcher().allowed_tokens() == expected


def test_a_dummy_space_that_cannot_be_written_is_an_error():
    guide = guided.compile(guided.Regex(" a"), toy_vocabulary([" a", "b"]))
    with pytest.raises(guided.VocabularyError, match="leading_space"):
        guide.matcher(leading_space=True)
