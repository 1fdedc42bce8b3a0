"""Sets of code points, and the bytes that spell one of them in UTF-8 or inside a JSON string."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from enum import IntEnum
from operator import itemgetter
from typing import Final, NamedTuple

from guided.terms.caching import cached_by_size
from guided.terms.groups import Ranges
from guided.terms.program import FAIL, Fragment, Node, Program

CodePoints = tuple[tuple[int, int], ...]
"""`Ranges` that can be hashed."""

ANY: Final[CodePoints] = ((0, 0xD7FF), (0xE000, sys.maxunicode))
"""Every scalar value. Surrogates have no spelling."""

_FIRST, _LAST = itemgetter(0), itemgetter(1)


class Spelling(IntEnum):
    UTF8 = 0
    JSON = 1
    """Every way to write the character inside a JSON string."""


def union(*sets: Iterable[tuple[int, int]]) -> CodePoints:
    """Also puts ranges that overlap, or are out of order, into normal form."""
    merged: list[tuple[int, int]] = []
    end = -2
    for span in sorted([span for ranges in sets for span in ranges]):
        if span[0] > end + 1:
            merged.append(span)
            end = span[1]
        elif span[1] > end:
            end = span[1]
            merged[-1] = (merged[-1][0], end)
    return tuple(merged)


def complement(ranges: Ranges) -> CodePoints:
    gaps = []
    start = 0
    for first, last in ranges:
        if first > start:
            gaps.append((start, first - 1))
        start = last + 1
    if start <= sys.maxunicode:
        gaps.append((start, sys.maxunicode))
    return tuple(gaps)


def intersection(one: Ranges, other: Ranges) -> CodePoints:
    few, many = (one, other) if len(one) < len(other) else (other, one)
    shared: list[tuple[int, int]] = []
    for first, last in few:
        shared += _clip(many, first, last)
    return tuple(shared)


def difference(kept: Ranges, dropped: Ranges) -> CodePoints:
    return intersection(kept, complement(dropped))


def contains(ranges: Ranges, code: int) -> bool:
    at = bisect_right(ranges, code, key=_FIRST)
    return at > 0 and ranges[at - 1][1] >= code


def code_points(characters: Iterable[str]) -> CodePoints:
    return union((code, code) for code in map(ord, characters))


def _clip(ranges: Ranges, first: int, last: int) -> list[tuple[int, int]]:
    inside = list(
        ranges[bisect_left(ranges, first, key=_LAST) : bisect_right(ranges, last, key=_FIRST)]
    )
    if inside:
        if inside[0][0] < first:
            inside[0] = (first, inside[0][1])
        if inside[-1][1] > last:
            inside[-1] = (inside[-1][0], last)
    return inside


class _Place(NamedTuple):
    """One byte of a spelling. It writes the digit that the code's bits from `shift` up make."""

    shift: int
    lowest: int = 0
    """The byte for the digit 0, or for a hexadecimal place, the value of that digit."""
    hexadecimal: bool = False
    before: bytes = b""

    def byte_set(self, digits: int) -> int:
        digits <<= self.lowest
        if not self.hexadecimal:
            return digits
        letters = digits >> 10
        return (digits & 0x3FF) << ord("0") | letters << ord("a") | letters << ord("A")


class _Form(NamedTuple):
    """How the code points from `first` to `last` are written, once `bias` is taken off them."""

    first: int
    last: int
    places: tuple[_Place, ...]
    bias: int = 0


def _hex(*shifts: int) -> tuple[_Place, ...]:
    return tuple(_Place(shift, 0, True) for shift in shifts)


_TAIL = (_Place(12, 0x80), _Place(6, 0x80), _Place(0, 0x80))
_UTF8_FORMS = (
    _Form(0x80, 0x7FF, (_Place(6, 0xC0), *_TAIL[2:])),
    _Form(0x800, 0xFFFF, (_Place(12, 0xE0), *_TAIL[1:])),
    _Form(0x10000, sys.maxunicode, (_Place(18, 0xF0), *_TAIL)),
)
_SURROGATE_PAIR = (
    *(_Place(20, 0xD, True, b"\\u"), _Place(18, 0x8, True), *_hex(14, 10)),
    *(_Place(10, 0xD, True, b"\\u"), _Place(8, 0xC, True), *_hex(4, 0)),
)
_JSON_FORMS = (
    *_UTF8_FORMS,
    _Form(0x80, 0xFFFF, (_Place(12, 0, True, b"\\u"), *_hex(8, 4, 0))),
    _Form(0x10000, sys.maxunicode, _SURROGATE_PAIR, bias=0x10000),
)
_LAST_HEX = _Place(0, 0, True)
_SHORT_ESCAPES = tuple(zip(b'"\\/\b\f\n\r\t', b'"\\/bfnrt', strict=True))
_UNESCAPED = difference(ANY, union([(0, 0x1F)], code_points('"\\')))


def character(program: Program, ranges: Ranges, spelling: Spelling) -> Node:
    """Any one of the code points."""
    return program.embed(character_fragment(tuple(ranges), spelling)) if ranges else FAIL


@cached_by_size
def character_fragment(ranges: CodePoints, spelling: Spelling) -> Fragment:
    program = Program()
    spellings = []
    if spelling is Spelling.JSON:
        raw = intersection(ranges, _UNESCAPED)
        spellings.append(_ascii_escapes(program, _ascii_bits(ranges)))
    else:
        raw = intersection(ranges, ANY) if ranges and ranges[-1][1] >= 0xD800 else ranges
    if ascii_bytes := _ascii_bits(raw):
        spellings.append(program.byte_set(ascii_bytes))
    if raw and raw[-1][1] > 0x7F:
        # Classes mostly differ in ASCII only, and so share the costly part.
        beyond = tuple(_clip(raw, 0x80, sys.maxunicode))
        spellings.append(program.embed(_non_ascii(beyond, spelling)))
    spelled = program.choice(*spellings)
    is_any = not difference(ANY, ranges)
    return program.finish(program.character(spelled, raw, is_any=is_any) if raw else spelled)


@cached_by_size
def _non_ascii(ranges: CodePoints, spelling: Spelling) -> Fragment:
    program = Program()
    spellings = []
    for first, last, places, bias in _JSON_FORMS if spelling is Spelling.JSON else _UTF8_FORMS:
        if codes := tuple((low - bias, high - bias) for low, high in _clip(ranges, first, last)):
            spellings.append(_spell(program, codes, places, {}))
    return program.finish(program.choice(*spellings))


def _ascii_escapes(program: Program, members: int) -> Node:
    if not members:
        return FAIL
    rows = [
        program.sequence(
            program.literal(b"u00%d" % high), program.byte_set(_LAST_HEX.byte_set(digits))
        )
        for high in range(8)
        if (digits := members >> 16 * high & 0xFFFF)
    ]
    escapes = program.choice(*rows)
    if letters := sum(1 << letter for code, letter in _SHORT_ESCAPES if members >> code & 1):
        escapes = program.choice(program.byte_set(letters), escapes)
    return program.sequence(program.literal(b"\\"), escapes)


def _spell(
    program: Program,
    ranges: CodePoints,
    places: tuple[_Place, ...],
    known: dict[tuple[CodePoints, int], Node],
) -> Node:
    """A trie over the places, in which digits that have the same endings share one branch."""
    key = (ranges, len(places))
    if (node := known.get(key)) is None:
        place, later = places[0], places[1:]
        if later:
            branches = [
                program.sequence(
                    program.byte_set(place.byte_set(digits)), _spell(program, rest, later, known)
                )
                for rest, digits in _digits_by_remainder(ranges, place.shift).items()
            ]
            node = program.choice(*branches)
        else:
            node = program.byte_set(place.byte_set(_ascii_bits(ranges)))
        if place.before:
            node = program.sequence(program.literal(place.before), node)
        known[key] = node
    return node


def _digits_by_remainder(ranges: CodePoints, shift: int) -> dict[CodePoints, int]:
    """For each set of values of the bits below `shift`, the leading digits that it follows."""
    top = (1 << shift) - 1
    whole = 0
    partial: dict[int, list[tuple[int, int]]] = {}
    for first, last in ranges:
        low, high = first >> shift, last >> shift
        partial.setdefault(low, []).append((first & top, last & top if low == high else top))
        if high > low:
            whole |= (1 << high) - (2 << low)
            partial[high] = [(0, last & top)]
    digits: dict[CodePoints, int] = {((0, top),): whole} if whole else {}
    for digit, spans in partial.items():
        remainder = tuple(spans)
        digits[remainder] = digits.get(remainder, 0) | 1 << digit
    return digits


def _ascii_bits(ranges: Ranges) -> int:
    """Bit `c` for each member `c` below 128."""
    members = 0
    for first, last in ranges:
        if first > 0x7F:
            break
        members |= (2 << min(last, 0x7F)) - (1 << first)
    return members
