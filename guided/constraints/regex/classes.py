"""The classes that a pattern can name: shorthands, Unicode properties and case variants."""

import re
import string
import sys
from bisect import bisect_left, bisect_right
from functools import cache, lru_cache
from typing import Final

import numpy as np

from guided.terms.characters import CodePoints, code_points, difference, union
from guided.terms.groups import SPACE, WORD, non_ascii_runs

ASCII_SHORTHANDS: Final = {
    "d": code_points(string.digits),
    "s": code_points(string.whitespace),
    "w": code_points(string.ascii_letters + string.digits + "_"),
}
ECMA_LINE_ENDS: Final = code_points("\n\r\u2028\u2029")
ECMA_SHORTHANDS: Final = {
    **ASCII_SHORTHANDS,
    "s": union(
        code_points("\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff"), [(0x2000, 0x200A)], ECMA_LINE_ENDS
    ),
}

_END_OF_SCRIPTS = 0x20000
"""Past the first two planes lie only ideographs, tags and private use: no case and no digits."""
_CASE_BLOCK = 128


@cache
def _characters_below(end: int) -> str:
    """Code points in order: what a regex is run over to list a class."""
    return np.arange(end, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@cache
def unicode_shorthand(letter: str) -> CodePoints:
    """`\\d`, `\\s` or `\\w`, as the running Python reads it."""
    if letter == "d":
        runs = re.compile(r"\d+").finditer(_characters_below(_END_OF_SCRIPTS))
        return tuple((run.start(), run.end() - 1) for run in runs)
    # The engine's groups have listed these already, which saves a pass over all of Unicode.
    wanted = WORD if letter == "w" else SPACE
    beyond = [(first, last) for first, last, group in non_ascii_runs() if group == wanted]
    within = code_points(re.findall("\\" + letter, _characters_below(128)))
    return difference(union(within, beyond), code_points("\ufeff"))


@lru_cache(maxsize=256)
def unicode_property(name: str) -> CodePoints | None:
    """`\\p{name}`, or None if there is no such property."""
    import regex

    if not re.fullmatch(r"\^?[\w =:&.-]{1,80}", name):
        return None
    try:
        runs = regex.compile(rf"\p{{{name}}}+", cache_pattern=False)
    except (regex.error, OverflowError):
        return None
    # A malformed name is read as literal text, which this leaves without a match.
    found = runs.finditer(_characters_below(sys.maxunicode + 1))
    return tuple((run.start(), run.end() - 1) for run in found) or None


def with_case_variants(ranges: CodePoints, *, ascii_only: bool, ecma: bool) -> CodePoints:
    cased, variants = _case_table(ascii_only, ecma)
    found = {
        variant
        for first, last in ranges
        for code in cased[bisect_left(cased, first) : bisect_right(cased, last)]
        for variant in variants[code]
    }
    return union(ranges, [(code, code) for code in found])


@cache
def _case_table(ascii_only: bool, ecma: bool) -> tuple[list[int], dict[int, list[int]]]:
    """The characters that have case, in order, and for each one, all that count as the same."""
    alike: dict[str, list[int]] = {}
    characters = _characters_below(128 if ascii_only else _END_OF_SCRIPTS)
    for start in range(0, len(characters), _CASE_BLOCK):
        block = characters[start : start + _CASE_BLOCK]
        if block.lower() != block.upper():
            for member in block:
                # Python counts the Turkish dotted and dotless i as an i, and ECMA-262 does not.
                if not (ecma and member in "İı"):
                    alike.setdefault(member.lower()[0].upper(), []).append(ord(member))
    variants = {code: codes for codes in alike.values() if len(codes) > 1 for code in codes}
    return sorted(variants), variants
