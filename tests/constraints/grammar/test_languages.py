"""The language of a grammar, against lark's Earley parser and against plain enumeration."""

import random

import lark
import pytest

import guided
from tests.support.walks import accepted_among, random_walk, texts_up_to, toy_vocabulary

TERMINALS = [('"a"', '"a"'), ('"b"', '"b"'), ('"ab"', '"ab"'), ('"c"', '"c"'), ("/[ac]+/", "[ac]+")]
RULES = ["start", "x", "y", "z"]


def random_grammar(rng, repetition=True):
    """The same grammar in both notations. It is often left-recursive, nullable and ambiguous."""

    def item(depth):
        roll = rng.random()
        if roll < 0.15 and depth:
            return tuple(f"({text})" for text in alternatives(depth - 1))
        if roll < 0.6:
            name = rng.choice(RULES)
            return name, name.replace("start", "root")
        in_lark, in_gbnf = rng.choice(TERMINALS)
        return in_lark, f"({in_gbnf})"

    def repeated(depth):
        suffixes = [("?", "?"), ("*", "*"), ("+", "+"), ("~1..2", "{1,2}")]
        suffix = rng.choice(suffixes) if repetition and rng.random() < 0.2 else ("", "")
        return tuple(text + end for text, end in zip(item(depth), suffix, strict=True))

    def joined(separator, pairs):
        return tuple(separator.join(pair[side] for pair in pairs) for side in (0, 1))

    def alternatives(depth):
        sizes = rng.choices([0, 1, 1, 2, 2, 3], k=rng.randint(1, 3))
        return joined(" | ", [joined(" ", [repeated(depth) for _ in range(n)]) for n in sizes])

    bodies = {name: alternatives(1) for name in RULES}
    return (
        "".join(f"{name}: {body[0]}\n" for name, body in bodies.items()),
        "".join(f"{name.replace('start', 'root')} ::= ({b[1]})\n" for name, b in bodies.items()),
    )


def earley(grammar):
    parser = lark.Lark(grammar, lexer="dynamic_complete", ambiguity="forest")

    def parses(text):
        try:
            parser.parse(text)
        except lark.UnexpectedInput:
            return False
        return True

    return parses


@pytest.mark.parametrize("seed", range(4))
def test_random_grammars_agree_with_earley(seed):
    rng = random.Random(seed)
    vocabulary = toy_vocabulary(texts_up_to(2, "abc ")[1:])
    compared = 0
    while compared < 25:
        in_lark, in_gbnf = random_grammar(rng)
        ignoring = rng.random() < 0.3
        in_lark += '%ignore " "\n' * ignoring
        try:
            parses = earley(in_lark)
        except lark.GrammarError:  # it refuses some grammars that have the same branch twice
            continue
        compared += 1
        texts = texts_up_to(3, "abc " if ignoring else "abc")
        valid = set(filter(parses, texts))
        for constraint in [guided.Lark(in_lark)] + [guided.Gbnf(in_gbnf)] * (not ignoring):
            assert accepted_among(constraint, vocabulary, texts) == valid, constraint.text
            if valid:
                guide = guided.compile(constraint, vocabulary)
                for _ in range(2):
                    assert parses(random_walk(guide, rng, steps=4)), constraint.text


def derivable(rules, length):
    """Every text up to a length, as the least solution of the rules. Capitals are rules."""
    texts = {name: set() for name in rules}
    size = -1
    while size != (size := sum(map(len, texts.values()))):
        for name, branches in rules.items():
            for branch in branches:
                found = {""}
                for symbol in branch:
                    endings = texts.get(symbol, {symbol})
                    found = {a + b for a in found for b in endings if len(a + b) <= length}
                texts[name] |= found
    return texts["S"]


@pytest.mark.parametrize("seed", range(3))
def test_tangled_left_recursion_keeps_the_language(seed, byte_vocabulary):
    rng = random.Random(seed)
    texts = texts_up_to(6, "ab")
    for _ in range(100):
        rules = {
            name: [rng.choices("SABCab", k=rng.choice([0, 1, 2, 2, 3, 3])) for _ in range(3)]
            for name in "SABC"
        }
        grammar = "root ::= S\n"
        for name, branches in rules.items():
            written = (" ".join(s if s in rules else f'"{s}"' for s in b) for b in branches)
            grammar += f"{name} ::= ({' | '.join(written)})\n"
        accepted = accepted_among(guided.Gbnf(grammar), byte_vocabulary, texts)
        assert accepted == derivable(rules, 6), grammar


@pytest.mark.parametrize(
    ("grammar", "text"),
    [
        ('start: e\ne: e "+" e | "-" e | e "!" | /[0-9]+/', "-12+3!+" * 2000 + "1"),
        ('start: e\ne: sum | /[0-9]+/\nsum: e "+" e', "12+" * 100 + "1"),
        ('start: e\ne: e e | "(" e ")" |', "(()())" * 100),
        ('start: "(" start ")" | "(" start "]" | "x"', "(" * 3000 + "x" + ")]" * 1500),
        ('start: "a" start "a" | "b" start "b" |', "ab" * 60 + "ba" * 60),
    ],
    ids=["operators", "mutual", "brackets", "late choice", "palindromes"],
)
def test_ambiguity_stays_within_the_limits(grammar, text, byte_vocabulary):
    guide = guided.compile(guided.Lark(grammar), byte_vocabulary)
    assert guide.accepts(text)
    assert not guide.accepts(text[:-1])


def test_a_tangle_of_ambiguity_is_not_exponential():
    grammar = 'start: ("ab"+ | "ab" | ) z*\nx: start /[ac]+/\nz: x* | start |'
    tokens = texts_up_to(2, "abc")[1:]
    matcher = guided.compile(guided.Lark(grammar), toy_vocabulary(tokens)).matcher()
    for text in ["ab", "a", "ca", "ab", "c"] * 8:
        assert tokens.index(text) in matcher.allowed_tokens()
        assert matcher.advance(tokens.index(text))
    assert matcher.can_stop
