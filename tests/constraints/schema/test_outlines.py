import itertools
import random

from guided.constraints.schema.outlines import surely_apart
from tests.support.json_oracle import ecma_regex
from tests.support.walks import texts_up_to

PIECES = [
    *"aab^$|.",
    "a?",
    "b*",
    "a{0,1}",
    "(a|b)",
    "(?:b)?",
    "[ab]",
    "[)|]",
    r"\x61",
    r"\$",
    "(?=a)",
]


def test_patterns_that_are_called_apart_share_no_string():
    rng, texts = random.Random(0), texts_up_to(5, "ab$")
    patterns = {
        rng.choice(["^", "^", ""])
        + "".join(rng.choices(PIECES, k=rng.randint(0, 3)))
        + rng.choice(["$", ""])
        for _ in range(600)
    }
    matched = {pattern: set(filter(ecma_regex(pattern).search, texts)) for pattern in patterns}
    apart = [pair for pair in itertools.combinations(sorted(patterns), 2) if surely_apart(*pair)]
    assert len(apart) > 300
    assert [pair for pair in apart if matched[pair[0]] & matched[pair[1]]] == []
