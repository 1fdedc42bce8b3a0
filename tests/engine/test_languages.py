"""Random programs with finite languages, against those languages written out as sets."""

import itertools
import random
from decimal import Decimal

import pytest

import guided
from guided.terms.characters import Spelling, character
from tests.support.programs import Written
from tests.support.walks import texts_up_to, toy_vocabulary

ALPHABET = "abc"


def concatenated(left, right):
    return {x + y for x in left for y in right}


def random_node(program, rng, depth, regular=False):
    """A node and the set of its texts."""
    kinds = ["literal", "class"]
    if depth:
        kinds += 2 * ["sequence", "choice"] + ["repeat", "both", "without", "unit", "rule"]
        kinds += [] if regular else 2 * ["distinct"]
    kind = rng.choice(kinds)
    if kind == "literal":
        text = "".join(rng.choices(ALPHABET, k=rng.randrange(3)))
        return program.literal(text.encode()), {text}
    if kind == "class":
        first, last = sorted(rng.choices(ALPHABET, k=2))
        node = character(program, ((ord(first), ord(last)),), Spelling.UTF8)
        return node, {letter for letter in ALPHABET if first <= letter <= last}
    if kind == "distinct":
        return random_distinct(program, rng)
    regular = regular or kind in ("both", "without", "unit")
    node, texts = random_node(program, rng, depth - 1, regular)
    if kind == "unit":
        return program.unit(node), texts
    if kind == "rule":
        rule = program.rule()
        if regular:
            program.define(rule, node)
            return rule, texts
        # Used before it is defined, so that nothing can be pruned until the program ends.
        head, heads = random_node(program, rng, 1, regular=True)
        used = program.sequence(program.unit(head), rule)
        dead = rng.random() < 0.4
        program.define(rule, program.sequence(program.literal(b"a"), rule) if dead else node)
        other, others = random_node(program, rng, 1, regular=True)
        others |= set() if dead else concatenated(heads, texts)
        return program.choice(used, program.unit(other)), others
    if kind == "repeat":
        least, most = sorted(rng.choices(range(3 if len(texts) < 40 else 2), k=2))
        repeated, power = set(), {""}
        for count in range(most + 1):
            repeated |= power if count >= least else set()
            power = concatenated(power, texts) if count < most else power
        return program.repeat(node, least, most), repeated
    other, others = random_node(program, rng, depth - 1, regular)
    if kind == "sequence" and len(texts) * len(others) < 5000:
        return program.sequence(node, other), concatenated(texts, others)
    if kind == "both":
        return program.both(node, other), texts & others
    if kind == "without":
        return program.without(node, other), texts - others
    return program.choice(node, other), texts | others


def random_distinct(program, rng):
    """Named members start with a; free ones with b, and some of those are prefixes of others."""

    def literal(text):
        return program.literal(text.encode())

    named = [(name, rng.choice(["", "b"])) for name in rng.sample(["aa", "ab", "ac"], 2)]
    required, optional = named[: (cut := rng.randrange(3))], named[cut : rng.randrange(4)]
    names, after = rng.sample(["b", "ba", "bb", "bab"], rng.randrange(4)), rng.choice(["", "c"])
    reserved = rng.sample(["b", "ba"], rng.randrange(2))
    least, most = rng.randrange(1, 4), rng.choice([None, 2, 3])
    name = program.choice(*map(literal, names))
    node = program.distinct(
        literal(","),
        required=[tuple(map(literal, member)) for member in required],
        optional=[tuple(map(literal, member)) for member in optional],
        free=[(rng.choice([name, program.unit(name)]), literal(after))],
        reserved=list(map(literal, reserved)),
        least=least,
        most=most,
    )
    members = [*required, *optional, *((name, after) for name in names if name not in reserved)]
    return node, {
        ",".join(map("".join, chosen))
        for count in range(least, (most or len(members)) + 1)
        for chosen in itertools.permutations(members, count)
        if set(required) <= set(chosen)
    }


def fewest_tokens(text, tokens):
    best = [0] + [None] * len(text)
    for end in range(1, len(text) + 1):
        counts = [best[end - len(token)] for token in tokens if text[:end].endswith(token)]
        best[end] = min((count + 1 for count in counts if count is not None), default=None)
    return best[-1]


def random_case(seed, singles):
    rng = random.Random(seed)
    longer = [text for text in texts_up_to(4, ALPHABET + ",") if len(text) > 1]
    tokens = singles + rng.sample(longer[:80], 25) + rng.sample(longer, 25)
    language = set()

    def write(program):
        node, texts = random_node(program, rng, 3)
        language.update(texts)
        return node

    try:
        guide = guided.compile(Written(write), toy_vocabulary(tokens))
    except guided.UnsatisfiableError:
        guide = None
    return rng, tokens, language, guide


@pytest.mark.parametrize("singles", ["abc,", "ab", "c,"], ids=["complete", "gaps", "more gaps"])
def test_masks_allow_exactly_what_the_vocabulary_can_complete(singles):
    checked = 0
    for seed in range(150):
        rng, tokens, language, guide = random_case(seed, list(singles))

        def can_finish(start, tokens=tokens, language=language):
            rests = (text[len(start) :] for text in language if text.startswith(start))
            return any(fewest_tokens(rest, tokens) is not None for rest in rests)

        assert (guide is not None) == can_finish(""), seed
        for _ in range(2 if guide else 0):
            matcher, text = guide.matcher(), ""
            while not matcher.is_finished:
                expected = [at for at, token in enumerate(tokens) if can_finish(text + token)]
                expected += [len(tokens)] * (text in language)
                assert matcher.allowed_tokens() == expected, (seed, text)
                taken = [at for at in range(len(tokens) + 1) if matcher.fork().advance(at)]
                assert taken == expected, (seed, text)
                token = rng.choice(expected)
                assert matcher.advance(token)
                text += [*tokens, ""][token]
                checked += 1
    assert checked > 400


@pytest.mark.parametrize("singles", ["abc,", "ab"], ids=["complete", "gaps"])
def test_every_budget_from_the_least_ends_in_a_valid_text(singles):
    for seed in range(200):
        rng, tokens, language, guide = random_case(seed, list(singles))
        for budget in range(guide.min_tokens, guide.min_tokens + 4) if guide else ():
            matcher = guide.matcher(max_tokens=budget)
            while not matcher.is_finished:
                allowed = matcher.allowed_tokens()
                taken = [at for at in range(len(tokens) + 1) if matcher.fork().advance(at)]
                assert taken == allowed, (seed, budget, matcher.tokens)
                assert matcher.advance(rng.choice(allowed))
            assert len(matcher.tokens) <= budget + 1, seed
            assert "".join(tokens[token] for token in matcher.tokens[:-1]) in language, seed


@pytest.mark.parametrize(("modulus", "scale"), [(3, 0), (25, 2), (7, 1), (40, 1), (15, 3)])
def test_multiples(byte_vocabulary, modulus, scale):
    guide = guided.compile(
        Written(lambda program: program.multiple(modulus, scale)), byte_vocabulary
    )
    for text in texts_up_to(4, "0125.7"):
        is_number = text.count(".") < 2
        expected = is_number and Decimal(f"0{text}0" if "." in text else f"0{text}").scaleb(scale)
        assert guide.accepts(text) == (is_number and expected % modulus == 0), text


def test_a_rule_that_never_ends_is_pruned(byte_vocabulary):
    def write(program):
        endless = program.rule()
        program.define(endless, program.sequence(program.literal(b"("), endless))
        return program.choice(endless, program.literal(b"x"))

    assert guided.compile(Written(write), byte_vocabulary).matcher().allowed_tokens() == [ord("x")]


def test_deep_nesting_needs_no_deep_recursion(byte_vocabulary):
    guide = guided.compile(guided.JsonSchema({}), byte_vocabulary)
    assert guide.accepts('[{"a":' * 20_000 + "1" + "}]" * 20_000)
    assert not guide.accepts('[{"a":' * 20_000 + "1" + "}]" * 19_999 + "]]")
