"""Stop strings and the dummy space, on outputs whose tokens are given."""

import random
import re
from itertools import pairwise

import pytest

import guided
from guided.generation.completion import Completion


def results_of(constraint, pieces, stop):
    """The result after each piece; None is a control token."""
    spellings = list(dict.fromkeys([*filter(None, pieces), *(bytes([b]) for b in range(256))]))
    vocabulary = guided.Vocabulary.from_bytes([None, None, *spellings], [0])
    tokens = [1 if piece is None else 2 + spellings.index(piece) for piece in pieces]
    return results_of_tokens(constraint, vocabulary, [*tokens, 0], stop)


def results_of_tokens(constraint, vocabulary, tokens, stop):
    completion = Completion(
        [],
        guided.compile(constraint, vocabulary),
        max_tokens=1000,
        stop_tokens=vocabulary.stop_tokens,
        stop_strings=[string.encode() for string in stop],
        seed=0,
    )
    results = []
    for token in tokens:
        if not completion.is_finished:
            completion.append(token)
            results.append(completion.result())
    return results


@pytest.mark.parametrize(
    ("pieces", "stop", "texts"),
    [
        ([b"one", b" E", b"N", b"D two"], ["END"], ["one", "one ", "one ", "one "]),
        ([b"one E", b"Nd"], ["END"], ["one ", "one ENd", "one ENd"]),
        ([b"one EN"], ["END"], ["one ", "one EN"]),
        ([b"a;b\nc"], ["\n", ";"], ["a"]),
        ([b"\nmore"], ["\n"], [""]),
        ([b"a\xe3\x80", b"\x82b"], ["。"], ["a", "a"]),
    ],
)
def test_free_text_ends_before_the_stop_string(pieces, stop, texts):
    results = results_of(guided.Text(), pieces, stop)
    assert [result.text for result in results] == texts
    assert results[-1].finish_reason == "stop"


def test_a_stop_string_never_cuts_json_short():
    pieces = [b'{"a', b'":\n', b'"x}', b'y"', b"}"]
    assert results_of({"type": "object"}, pieces, ["\n", "}", "y"])[-1].value == {"a": "x}y"}


def test_a_stop_string_is_passed_over_until_the_output_is_valid_before_it():
    constraint = guided.Concat({"type": "array"}, guided.Text())
    assert results_of(constraint, [b"[1,", b"2] a", b",b"], [","])[-1].text == "[1,2] a"


def test_a_stop_string_after_a_control_token():
    constraint = guided.Concat(guided.Text(until=guided.Token(1)), guided.Text())
    assert results_of(constraint, [b"a.b", None, b"c.d"], ["."])[-1].text == "a.bc"


def test_random_outputs_end_at_the_first_stop_string_that_leaves_them_valid():
    rng = random.Random(0)
    pattern = "[ab]*(ac|c[abc]*b)?"
    for _ in range(150):
        text = "".join(rng.choices("ab", k=4)) + "c" + "".join(rng.choices("abc", k=6)) + "b"
        cuts = [0, *sorted(rng.sample(range(1, len(text)), 4)), len(text)]
        stop = "".join(rng.choices("abc", k=rng.randint(1, 3)))
        pieces = [text[start:end].encode() for start, end in pairwise(cuts)]
        texts = [result.text for result in results_of(guided.Regex(pattern), pieces, [stop])]
        valid = (
            text[:at]
            for at in range(len(text))
            if text.startswith(stop, at) and re.fullmatch(pattern, text[:at])
        )
        assert texts[-1] == next(valid, text)
        assert all(later.startswith(earlier) for earlier, later in pairwise(texts))


@pytest.mark.parametrize(
    ("pattern", "written", "stop", "text"),
    [
        ("[a-z ]+", " hello world", [" "], "hello"),
        (" [a-z]+", "  hello", [], " hello"),
        (" *", "    ", ["x"], "   "),
        ("[a-z]*", " hello", ["l"], "he"),
    ],
)
def test_the_dummy_space_is_no_part_of_the_text(mistral_files, pattern, written, stop, text):
    vocabulary = guided.Vocabulary.load(mistral_files / "tokenizer.model.v1")
    tokens = [*vocabulary.encode(written), *vocabulary.stop_tokens]
    assert results_of_tokens(guided.Regex(pattern), vocabulary, tokens, stop)[-1].text == text


def test_a_token_that_the_constraint_forbids_is_an_error():
    with pytest.raises(guided.GuidedError, match="forbids"):
        results_of(guided.Regex("ab"), [b"a"], [])
