"""Whole masks against Python's `re`."""

import json
import random
import re

import pytest

import guided
from tests.support import random_patterns as patterns
from tests.support.walks import random_walk, texts_up_to, toy_vocabulary


@pytest.fixture(scope="module")
def sentencepiece(mistral_files):
    return guided.Vocabulary.load(mistral_files / "mistral_instruct_tokenizer_240323.model.v3")


@pytest.fixture(params=["tekken", "sentencepiece"])
def real_vocabulary(request):
    return request.getfixturevalue(request.param)


def random_toy_vocabulary(rng):
    """All bytes, and slices of text that start and end anywhere within a character."""
    text = "".join(rng.choices("aabbckK  \n.-1٣éÊя語😀😏", k=400)).encode()
    slices = {text[at : at + rng.randint(2, 7)] for at in rng.sample(range(len(text)), 150)}
    return toy_vocabulary(sorted(slices | {bytes([byte]) for byte in range(256)}))


def check_masks(pattern, vocabulary, rng, steps, sample=None):
    matcher = guided.compile(guided.Regex(pattern.text), vocabulary).matcher()
    written = b""
    for _ in range(steps):
        allowed = set(map(int, matcher.allowed_tokens()))
        onward = sorted(allowed - set(vocabulary.stop_tokens))
        checked = range(len(vocabulary))
        if sample:
            checked = [*rng.sample(checked, sample), *rng.sample(onward, min(len(onward), sample))]
        for token in {*checked, *vocabulary.stop_tokens}:
            data = vocabulary.token_bytes(token)
            if token in vocabulary.stop_tokens:
                expected = patterns.matches(pattern, written)
            else:
                expected = bool(data) and patterns.can_continue(pattern, written + data)
            assert (token in allowed) == expected, (pattern.text, written, data)
        assert allowed
        if not onward:
            return
        token = rng.choice(onward)
        assert matcher.advance(token)
        written += vocabulary.token_bytes(token)


@pytest.mark.parametrize("seed", range(4))
def test_masks_on_toy_vocabularies(seed):
    rng = random.Random(seed)
    vocabulary = random_toy_vocabulary(rng)
    for _ in range(60):
        check_masks(patterns.random_pattern(rng), vocabulary, rng, steps=6)


def test_masks_on_real_vocabularies(real_vocabulary):
    rng = random.Random(0)
    for _ in range(30):
        check_masks(patterns.random_pattern(rng), real_vocabulary, rng, steps=4, sample=600)


@pytest.mark.parametrize("seed", range(4))
def test_masks_with_look_around(seed):
    """A token is allowed if a short text shows that it must be, and else only with a witness."""
    rng = random.Random(seed)
    tokens = texts_up_to(2, patterns.LOOKAROUND_ALPHABET)[1:]
    vocabulary = toy_vocabulary(tokens)
    texts = texts_up_to(5, patterns.LOOKAROUND_ALPHABET)
    for _ in range(100):
        pattern = re.compile(".?".join(patterns.random_lookaround(rng) for _ in range(2)))
        valid = list(filter(pattern.fullmatch, texts))
        try:
            matcher = guided.compile(guided.Regex(pattern), vocabulary).matcher()
        except guided.UnsatisfiableError:
            assert not valid, pattern
            continue
        written = ""
        while len(written) < 4:
            assert matcher.can_stop == bool(pattern.fullmatch(written)), (pattern, written)
            allowed = {int(token) for token in matcher.allowed_tokens() if token < len(tokens)}
            for token, text in enumerate(tokens):
                if token in allowed:
                    fork = matcher.fork()
                    assert fork.advance(token)
                    witness = written + text + "".join(tokens[t] for t in fork.ending())
                    assert pattern.fullmatch(witness), (pattern, witness)
                else:
                    assert not any(v.startswith(written + text) for v in valid), (pattern, written)
            if not allowed:
                assert matcher.can_stop
                break
            token = rng.choice(sorted(allowed))
            matcher.advance(token)
            written += tokens[token]


def test_a_class_of_digits_allows_no_part_of_another_character(tekken):
    assert tekken.token_bytes(130971) == bytes.fromhex("20 e8 ad")
    allowed = guided.compile(guided.Regex("[12345]"), tekken).matcher().allowed_tokens()
    assert sorted(map(tekken.token_bytes, allowed)) == [b"1", b"2", b"3", b"4", b"5"]


@pytest.mark.parametrize("pattern", ["[🦩-🦮]{2}", "𠮷[𪚥-𪚲]", " [\u8b40-\u8b4f]+🫠"])
def test_rare_characters_are_spelled_in_parts(pattern, real_vocabulary):
    guide = guided.compile(guided.Regex(pattern), real_vocabulary)
    first = [real_vocabulary.token_bytes(token) for token in guide.matcher().allowed_tokens()]
    assert pattern[0] == " " or b"\xf0" in first
    rng = random.Random(0)
    texts = {random_walk(guide, rng) for _ in range(40)}
    assert len(texts) > 3
    assert all(re.fullmatch(pattern, text) for text in texts)


def test_real_regexes(test_data, tekken):
    rng = random.Random(0)
    for row in map(json.loads, (test_data / "regexes.jsonl").read_bytes().splitlines()):
        guide = guided.compile(guided.Regex(row["constraint"]), tekken)
        for text in row["accept"] + row["reject"]:
            matcher = guide.matcher()
            accepted = all(map(matcher.advance, tekken.encode(text))) and matcher.can_stop
            assert accepted == (text in row["accept"]), (row["id"], text)
        if rng.random() < 0.25:
            assert re.fullmatch(row["constraint"], random_walk(guide, rng, steps=4)), row["id"]
