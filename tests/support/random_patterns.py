"""Seeded random regexes, and a mask oracle that rests on Python's `re` alone."""

import codecs
import re
import sys
from bisect import bisect_left
from functools import cache
from typing import NamedTuple

ATOMS = [
    *("a", "b", "k", " ", "é", "語", "😀", r"\n", r"\.", "1", "."),
    *("[a-c]", "[^a]", r"[^\n b]", "[а-я]", "[é-語]", "[😀-😏]", r"[\w.-]", "[0-9]"),
    *(r"\w", r"\W", r"\s", r"\S", r"\D", r"(?u:\d)", r"(?a:\w)", "(?s:.)", "(?i:k)", "(?i:[é-ë])"),
]
COUNTS = [(0, None), (1, None), (0, 1), (2, 2), (1, 3), (0, 5), (2, None)]


class Pattern(NamedTuple):
    text: str
    prefixes: str
    """Matches every beginning of a text that `text` matches."""


def random_pattern(rng, depth=3, in_loop=False):
    """Has no look-around. No loop is inside another, which would make `re` take ages."""
    kind = rng.choice(["series", "series", "either", "loop", "loop", "atom"]) if depth else "atom"
    if kind == "loop" and not in_loop:
        item = random_pattern(rng, rng.randrange(depth), in_loop=True)
        least, most = rng.choice(COUNTS)
        lazy = rng.choice(["", "", "?"])
        return Pattern(
            f"(?:{item.text}){{{least},{most or ''}}}{lazy}",
            f"(?:{item.text}){{0,{'' if most is None else most - 1}}}(?:{item.prefixes})",
        )
    if kind in ("series", "either"):
        one, other = (random_pattern(rng, depth - 1, in_loop) for _ in range(2))
        if kind == "either":
            return Pattern(f"({one.text}|{other.text})", f"{one.prefixes}|{other.prefixes}")
        return Pattern(one.text + other.text, f"{one.prefixes}|{one.text}(?:{other.prefixes})")
    atom = rng.choice(ATOMS)
    return Pattern(atom, f"(?:{atom})?")


def can_continue(pattern, data):
    """Whether the bytes begin a text that the pattern matches."""
    try:
        text, used = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return False
    endings = _completions(data[used:]) if data[used:] else [""]
    return any(re.fullmatch(pattern.prefixes, text + ending) for ending in endings)


def matches(pattern, data):
    try:
        return re.fullmatch(pattern.text, data.decode()) is not None
    except UnicodeDecodeError:
        return False


@cache
def every_character():
    return "".join(map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)]))


@cache
def _completions(start):
    """For each atom, one character of it whose UTF-8 begins with these bytes."""
    characters = every_character()
    low = bisect_left(characters, start, key=str.encode)
    high = bisect_left(characters, start + b"\xff", key=str.encode)
    found = (re.compile(atom).search(characters, low, high) for atom in ATOMS)
    return {match[0] for match in found if match}


def random_lookaround(rng, depth=3, *, ecma=False, fixed_width=False):
    """Any nesting of loops, anchors and look-around, over the characters of LOOKAROUND_ALPHABET."""

    def inner(fixed_width=fixed_width):
        return random_lookaround(rng, depth - 1, ecma=ecma, fixed_width=fixed_width)

    kind = rng.randrange(10) if depth else rng.choice([0, 0, 1])
    if kind == 0:
        return rng.choice(["a", "b", "ab", "-", r"\n", ".", r"\w", r"\W", "[^a]", r"[a\n-]"])
    if kind == 1:
        anchors = ["^", "$", r"\b", r"\B"]
        return rng.choice(anchors if ecma else [*anchors, r"\A", r"\Z", "(?m:^)", "(?m:$)"])
    if kind == 2:
        return f"(?{rng.choice('=!')}{inner(False)})"
    if kind == 3:
        return f"(?<{rng.choice('=!')}{inner(not ecma)})"
    if kind == 4 and not fixed_width:
        return f"(?:{inner()}|{inner()})"
    if kind in (5, 6) and not fixed_width:
        return f"(?:{inner()}){rng.choice(['*', '*', '+', '?', '*?', '{2}', '{0,4}', '{3,}'])}"
    return inner() + inner()


LOOKAROUND_ALPHABET = "ab-\n"
