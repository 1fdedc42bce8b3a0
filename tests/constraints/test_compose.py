import itertools
import pickle
import random
import re
from pathlib import Path

import numpy as np
import pytest

import guided
from guided import Concat, Either, Exactly, Regex, Repeat, Text, Token
from guided.constraints.free_text import text_through_marker
from tests.support.outputs import takes, takes_prompt, vocabulary_with
from tests.support.programs import Written

TEXTS = ["".join(text) for size in range(6) for text in itertools.product("abé", repeat=size)]


def random_composition(rng, depth):
    """A constraint, and a Python regex for the same texts."""
    word = "".join(rng.choices("abé", k=rng.randint(1, 2)))
    kind = rng.randrange(6 if depth else 3)
    if kind == 0:
        return Exactly(word), word
    if kind == 1:
        return Regex(f"[{word}]?"), f"[{word}]?"
    if kind == 2:
        return Text(until=word), f"(?>.*?{word})"
    if kind == 3:
        part, pattern = random_composition(rng, depth - 1)
        least = rng.randint(0, 2)
        most = rng.choice([None, least, least + 1])
        return Repeat(part, least, most), f"(?:{pattern}){{{least},{'' if most is None else most}}}"
    parts, patterns = zip(*(random_composition(rng, depth - 1) for _ in range(2)), strict=True)
    if kind == 4:
        return Concat(*parts), "".join(patterns)
    return Either(*parts), f"(?:{'|'.join(patterns)})"


@pytest.mark.parametrize("seed", range(60))
def test_compositions_match_as_python_regexes_do(seed, byte_vocabulary):
    constraint, pattern = random_composition(random.Random(seed), 3)
    guide = guided.compile(constraint, byte_vocabulary)
    assert list(filter(guide.accepts, TEXTS)) == list(filter(re.compile(pattern).fullmatch, TEXTS))
    assert guided.Constraint.from_json(constraint.to_json()) == constraint
    assert pickle.loads(pickle.dumps(constraint)) == constraint


def test_text_stops_with_the_first_of_several_ends(byte_vocabulary):
    guide = guided.compile(Text(until=["abé", "ba", "éé"]), byte_vocabulary)
    for text in TEXTS:
        ends = [at for at in range(len(text) + 1) if text[:at].endswith(("abé", "ba", "éé"))]
        assert guide.accepts(text) == (ends[:1] == [len(text)]), text


def test_free_text_is_valid_utf8(byte_vocabulary):
    guide = guided.compile(Text(), byte_vocabulary)
    assert takes(guide, b"") and takes(guide, "\0\n\\😀".encode())
    assert not any(takes(guide, text) for text in (b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xc0\x80"))


def test_masks_of_text_until_a_marker_are_exact_on_real_tokens(tekken):
    matcher = guided.compile(Concat(Text(until="><"), Regex("[a-z]+")), tekken).matcher()
    for token in tekken.encode("so a<b>"):
        assert matcher.advance(token)
    expected = set()
    for token in range(len(tekken)):
        piece = tekken.token_bytes(token)
        if piece and piece.isascii():
            _, marker, rest = (b">" + piece).partition(b"><")
            if not marker or re.fullmatch(b"[a-z]*", rest):
                expected.add(token)
    allowed = {token for token in matcher.allowed_tokens() if tekken.token_bytes(token).isascii()}
    assert allowed == expected


def test_schemas_and_types_are_parts(byte_vocabulary):
    line = Concat({"type": "array", "items": {"enum": [1, 2]}, "uniqueItems": True}, Exactly("\n"))
    guide = guided.compile(Concat(Repeat(line, 1), bool), byte_vocabulary)
    assert guide.accepts("[1, 2]\n[2]\ntrue")
    assert not guide.accepts("[1, 1]\ntrue") and not guide.accepts("true")


def test_control_tokens_are_allowed_only_where_they_are_named():
    vocabulary = vocabulary_with("[A]", "[B]")
    second = Token(vocabulary.control_id("[B]"))
    guide = guided.compile(Concat(Text(until=Token("[A]")), Exactly("[B]"), second), vocabulary)
    first, last = vocabulary.encode_prompt("x[A]"), vocabulary.encode_prompt("[B]")
    assert takes(guide, [*first, *vocabulary.encode("[B]"), *last])
    assert not takes_prompt(guide, "x[A][B][B]")
    assert not takes(guide, vocabulary.encode("x[A][B][B]"))


def test_a_missing_control_token_is_named(byte_vocabulary):
    with pytest.raises(guided.VocabularyError, match="NOPE"):
        guided.compile(Token("[NOPE]"), byte_vocabulary)


def test_empty_compositions(byte_vocabulary):
    assert guided.compile(Concat(), byte_vocabulary).accepts("")
    with pytest.raises(guided.UnsatisfiableError):
        guided.compile(Either(), byte_vocabulary)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Concat("a"), "Exactly"),
        (lambda: Repeat(Text(), 2, 1), "below its min"),
        (lambda: Repeat(Text(), -1), "whole number"),
        (lambda: Repeat(Text(), 0, 1.5), "whole number"),
        (lambda: Exactly(b"a"), "string"),
        (lambda: Exactly("a\ud800"), "offset 1"),
        (lambda: Text(until=""), "empty"),
        (lambda: Text(until=[]), "empty"),
        (lambda: Text(until=Exactly("a")), "string"),
        (lambda: Token(True), "whole number"),
        (lambda: guided.Constraint.from_dict({"kind": "Concat", "parts": 3}), "JSON form"),
    ],
)
def test_bad_arguments_are_explained(make, message):
    with pytest.raises(guided.InvalidConstraintError, match=message):
        make()


def test_deep_and_doubling_compositions_meet_a_limit(byte_vocabulary):
    deep = doubled = Exactly("a")
    for _ in range(20_000):
        deep = Concat(deep)
    for _ in range(45):
        doubled = Concat(Repeat(doubled), Either(doubled))
    with pytest.raises(guided.LimitError, match="max_depth"):
        guided.compile(deep, byte_vocabulary)
    with pytest.raises(guided.LimitError, match="max_depth"):
        deep.to_json()
    with pytest.raises(guided.LimitError, match="max_size"):
        guided.compile(doubled, byte_vocabulary)


def test_parts_share_one_limit_on_work(byte_vocabulary):
    parts = [guided.Regex(f"[a-z]{count}" * 50) for count in range(10)]
    limits = guided.Limits(max_compile_work=4 * parts[0].lower(guided.Limits()).work)
    assert guided.compile(guided.Either(*parts[:2]), byte_vocabulary, limits=limits).accepts(
        "a1" * 50
    )
    with pytest.raises(guided.LimitError, match="max_compile_work"):
        guided.compile(guided.Either(*parts), byte_vocabulary, limits=limits)


def test_counts_may_be_numpy_integers():
    assert guided.Token(np.int64(3)) == guided.Token(3)
    assert guided.Repeat(guided.Token(3), np.int32(1), np.int64(2)).to_dict()["max"] == 2


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [(re.compile("a"), "Regex"), (["a", "b"], "Choice"), (Path("a.json"), "read_bytes")],
)
def test_what_is_no_constraint_gets_advice(byte_vocabulary, mistake, advice):
    with pytest.raises(guided.InvalidConstraintError, match=advice):
        guided.compile(mistake, byte_vocabulary)


@pytest.mark.parametrize("text", ["{", b"\xff\xfe\xfd", {}, "[" + "9" * 5000 + "]"], ids=range(4))
def test_a_form_that_cannot_be_read_is_an_invalid_constraint(text):
    with pytest.raises(guided.InvalidConstraintError, match="JSON"):
        guided.Constraint.from_json(text)


def test_a_marker_cannot_complete_an_excluded_text(byte_vocabulary):
    guide = guided.compile(
        Written(lambda p: text_through_marker(p, p.literal(b"<t>"), "<t>", ["x<t>"])),
        byte_vocabulary,
    )
    assert guide.accepts("xy<t>") and not guide.accepts("yx<t>")
