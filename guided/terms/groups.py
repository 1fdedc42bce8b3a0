"""A fixed partition of characters into at most 63 groups, so that a set of groups is one integer.

The index records which groups each token holds, and a character class records which groups it
takes in. Comparing the two settles most tokens without reading their bytes.
"""

import string
import sys
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

Ranges = Sequence[tuple[int, int]]
"""Code points, as sorted, inclusive ranges that neither touch nor overlap."""

_ASCII_GROUPS = (
    "abcdef",
    string.ascii_lowercase[6:],
    "ABCDEF",
    string.ascii_uppercase[6:],
    string.digits,
    *string.punctuation,
    *" \t\n\r\x7f",
    "".join(chr(code) for code in range(32) if chr(code) not in "\t\n\r"),
)
_ASCII_MEMBERS = tuple(sum(1 << ord(member) for member in group) for group in _ASCII_GROUPS)

WORD, SPACE, OTHER, PARTIAL, INVALID = (1 << (len(_ASCII_GROUPS) + i) for i in range(5))
"""Beyond ASCII: `\\w`; white space; the rest; a character cut short; bytes that are not UTF-8."""
NON_ASCII = WORD | SPACE | OTHER | PARTIAL | INVALID
GROUP_COUNT = INVALID.bit_length()
ALL_GROUPS = (1 << GROUP_COUNT) - 1
EVERY_CHARACTER = 1 << GROUP_COUNT
"""No group: among those that a class touches, it marks the class of all characters."""

ASCII_GROUP = tuple(
    next(1 << i for i, members in enumerate(_ASCII_MEMBERS) if members >> code & 1)
    for code in range(128)
)
BACKSLASH = ASCII_GROUP[ord("\\")]


_END_OF_WORDS = 0x40000
"""Past the first four planes lie only tags, selectors and private use."""


@cache
def non_ascii_runs() -> tuple[tuple[int, int, int], ...]:
    """(first, last, group) for each run of characters past ASCII."""
    characters = np.arange(_END_OF_WORDS, dtype=np.uint32).view("U1")
    labels = np.strings.isalnum(characters) + 2 * np.strings.isspace(characters).view(np.int8)
    labels[0xFEFF] = 2  # a space in ECMA-262
    labels[:128] = labels[0xD800:0xE000] = -1
    starts = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    ends = [*starts[1:].tolist(), sys.maxunicode + 1]
    runs = zip(starts.tolist(), ends, labels[starts].tolist(), strict=True)
    return tuple(
        (at, end - 1, (OTHER, WORD, SPACE)[label]) for at, end, label in runs if label >= 0
    )


def classify(ranges: Ranges) -> tuple[int, int]:
    """The groups that lie wholly in the ranges, and the groups that overlap them."""
    ascii_bits = sum((2 << min(last, 127)) - (1 << first) for first, last in ranges if first < 128)
    covered = touched = 0
    for i, members in enumerate(_ASCII_MEMBERS):
        if shared := ascii_bits & members:
            touched |= 1 << i
            covered |= (shared == members) << i
    if ranges and ranges[-1][1] >= 128:
        beyond = tuple((max(first, 128), last) for first, last in ranges if last >= 128)
        missed, met = _classify_non_ascii(beyond)
        covered |= (WORD | SPACE | OTHER) & ~missed | (0 if missed else PARTIAL)
        touched |= met | PARTIAL
    return covered, touched


@lru_cache(maxsize=256)
def _classify_non_ascii(beyond: tuple[tuple[int, int], ...]) -> tuple[int, int]:
    """The groups that have a character outside the ranges, and those that have one inside."""
    if beyond in (((128, sys.maxunicode),), ((128, 0xD7FF), (0xE000, sys.maxunicode))):
        return 0, WORD | SPACE | OTHER
    starts = [first for first, _ in beyond]
    missed = met = 0
    for first, last, group in non_ascii_runs():
        at = bisect_right(starts, last) - 1
        if at >= 0 and beyond[at][1] >= first:
            met |= group
        if at < 0 or beyond[at][0] > first or beyond[at][1] < last:
            missed |= group
    return missed, met
