import random

import pytest

import guided
from tests.support.walks import texts_up_to, toy_vocabulary


def test_masks_follow_the_prefixes_of_the_strings():
    rng = random.Random(0)
    tokens = texts_up_to(2, "a.é")[1:]
    vocabulary = toy_vocabulary(tokens)
    for _ in range(50):
        strings = rng.choices(texts_up_to(4, "a.é"), k=rng.randint(1, 30))
        matcher = guided.compile(guided.Choice(strings), vocabulary).matcher()
        goal = rng.choice(strings)
        for length in range(len(goal) + 1):
            expected = {
                token
                for token, text in enumerate(tokens)
                if any(string.startswith(goal[:length] + text) for string in strings)
            }
            expected |= {len(tokens)} if goal[:length] in strings else set()
            assert set(matcher.allowed_tokens()) == expected
            assert length == len(goal) or matcher.advance(tokens.index(goal[length]))


def test_ten_thousand_strings(byte_vocabulary):
    guide = guided.compile(guided.Choice(f"item {n * 7}" for n in range(10_000)), byte_vocabulary)
    assert [n for n in range(69_980, 70_010) if guide.accepts(f"item {n}")] == [69_986, 69_993]


def test_json_form():
    choice = guided.Choice(["b", "", "a"])
    assert guided.Constraint.from_json(choice.to_json()).strings == ("b", "", "a")


@pytest.mark.parametrize(
    ("strings", "error", "message"),
    [
        ("yes", guided.InvalidConstraintError, "list of strings"),
        (["a", 1], guided.InvalidConstraintError, "choice 1"),
        (["a", "b\ud800"], guided.InvalidConstraintError, "choice 1"),
        ([], guided.UnsatisfiableError, "at least one"),
        (["a" * 3_000_000], guided.LimitError, "max_size"),
    ],
)
def test_refusals(strings, error, message, byte_vocabulary):
    with pytest.raises(error, match=message):
        guided.compile(guided.Choice(strings), byte_vocabulary)
