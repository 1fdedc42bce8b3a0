"""Spells a range of positive decimals digit by digit, with and without an exponent.

A range is cut at powers of ten into at most three bands. Most bounds share their bands with
others, so each band is a cached fragment.
"""

from decimal import Decimal
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from guided.errors import UnsupportedError
from guided.terms.program import EMPTY, FAIL, Fragment, Node, Program

_FLOAT_PLACES = 16
"""The places of a mantissa that tell any two floats apart."""
_MAX_MODULUS = 2**31 - 1
_SEARCHED_MODULUS = 50_000
"""The engine may try every remainder to find a dead end, and these fit in one step's work."""
_COUNTED_LENGTHS = 30
"""With a larger modulus each length is an alternative of its own, so only these are written."""


class Step(NamedTuple):
    """`modulus / 10**scale`, where the modulus does not end in zero."""

    modulus: int
    scale: int


class Grid(NamedTuple):
    """Which values of a range are written, and how."""

    step: Step | None
    not_steps: tuple[Step, ...]
    digits_only: bool


class _Band(NamedTuple):
    """`low * 10**e` to `high * 10**e`, for each exponent `e` from `first` to `last`.

    `low` and `high` are significant digits, with a point understood after the first. An empty
    `high` is no bound, and only a band of one exponent has bounds.
    """

    first: int
    last: int
    low: str = "1"
    high: str = ""


_LARGEST_FLOATS = _Band(308, 308, high="17976931348623157")
"""Written with an exponent only. As 309 digits they would weigh on every unbounded number."""


def magnitudes(low: Decimal, high: Decimal, grid: Grid) -> list[Fragment]:
    """The alternatives that spell `0 < low <= high`, both with no digit finer than the step's."""
    first, last = low.adjusted(), high.adjusted()
    least, most = significant_digits(low), significant_digits(high)
    if grid.step and most == "9" * (last + grid.step.scale + 1):
        most = ""
    if first == last:
        return [_spell(_Band(first, last, least, most), grid)]
    bands = []
    if least != "1":
        bands.append(_Band(first, first, low=least))
        first += 1
    if most:
        bands.append(_Band(last, last, high=most))
        last -= 1
    if first <= last:
        bands.append(_Band(first, last))
    return [_spell(band, grid) for band in bands]


def significant_digits(value: Decimal) -> str:
    return f"{value:e}".partition("e")[0].replace(".", "").strip("-0")


@lru_cache(maxsize=4096)
def exponent(first: int, last: int) -> Fragment:
    """`e`, a sign, and an integer from `first` to `last`, which may have leading zeros."""
    writer = DigitWriter(digits_only=True)
    signed = []
    for sign, least, most in (
        (writer.optional(writer.literal(b"+")), max(first, 0), last),
        (writer.literal(b"-"), max(-last, 0), -first),
    ):
        if least <= most:
            signed.append(writer.sequence(sign, writer.zeros(), writer.integers(least, most)))
    marker = writer.byte_set(1 << ord("e") | 1 << ord("E"))
    return writer.finish(writer.sequence(marker, writer.choice(*signed)))


@lru_cache(maxsize=4096)
def _spell(band: _Band, grid: Grid) -> Fragment:
    writer = DigitWriter(digits_only=grid.digits_only)
    spellings = [] if band == _LARGEST_FLOATS else [_without_exponent(writer, band, grid)]
    if not grid.digits_only:
        spellings += (_with_exponent(writer, run, grid) for run in _exponent_runs(band, grid))
    return writer.finish(writer.choice(*spellings))


def _without_exponent(writer: "DigitWriter", band: _Band, grid: Grid) -> Node:
    modulus, scale = grid.step or (1, 0)
    # The digits already end in the step's zeros, so a smaller modulus says the rest.
    modulus *= gcd(modulus, 10) ** max(-scale, 0)
    if modulus <= _SEARCHED_MODULUS:
        digits = writer.only_multiples(_positional(writer, band, grid), modulus, max(scale, 0))
    elif scale > 0:
        raise _too_fine()
    elif grid.digits_only:
        # Told how many digits there are, the engine sees a dead end without a search.
        lengths = []
        for power in range(band.first, min(band.last, band.first + _COUNTED_LENGTHS) + 1):
            digits = _positional(writer, band._replace(first=power, last=power), grid)
            lengths.append(writer.only_multiples(digits, modulus, ~(power + 1)))
        digits = writer.choice(*lengths)
    else:
        whole = writer.embed(_spell(band, Grid(grid.step, (), digits_only=True)))
        digits = writer.sequence(whole, writer.fraction(0))
    for modulus, scale in grid.not_steps:
        if band.last + scale >= 0:  # smaller values lie between zero and the step
            digits = writer.no_multiples(digits, modulus * 10 ** max(-scale, 0), max(scale, 0))
    return digits


def _with_exponent(writer: "DigitWriter", run: _Band, grid: Grid) -> Node:
    def for_mantissa(step: Step) -> Step:
        """The places past a mantissa's last are zeros, which supply twos and fives."""
        scale = min(step.scale + run.first, _FLOAT_PLACES)
        zeros = min(step.scale + run.first - scale, step.modulus.bit_length())
        return Step(step.modulus // gcd(step.modulus, 10**zeros), scale)

    if grid.step:
        step = for_mantissa(grid.step)
        digits = writer.only_multiples(writer.between(run.low, run.high, 1, step.scale + 1), *step)
    else:
        digits = writer.between(run.low, run.high, 1, _FLOAT_PLACES + 1 if grid.not_steps else None)
    for step in map(for_mantissa, grid.not_steps):
        if step.scale >= 0:
            digits = writer.no_multiples(digits, *step)
    return writer.sequence(digits, writer.embed(exponent(run.first, run.last)))


def _positional(writer: "DigitWriter", band: _Band, grid: Grid) -> Node:
    first, last, low, high = band
    places = grid.step.scale if grid.step else None
    spellings = []
    if first < 0:
        below_one = range(first, min(last, -1) + 1)
        # With a step, each leading zero leaves room for one digit fewer.
        for run in [below_one] if places is None else ([power] for power in below_one):
            leading = writer.repeat(writer.digit(0, 0), -1 - run[-1], -1 - run[0])
            width = None if places is None else run[0] + places + 1
            digits = writer.between(low, high, 0, width)
            spellings.append(writer.sequence(writer.literal(b"0."), leading, digits))
        first = 0
    if first == last:
        width = None if places is None else first + places + 1
        spellings.append(writer.between(low, high, first + 1, width))
    elif first < last:
        zeros = max(-(places or 0), 0)
        whole = writer.repeat(writer.digit(), first - zeros, last - zeros)
        rest = writer.rest(0, zeros, None if places is None else places + zeros)
        spellings.append(writer.sequence(writer.digit(1), whole, rest))
    return writer.choice(*spellings)


def _exponent_runs(band: _Band, grid: Grid) -> list[_Band]:
    """Cuts the band's exponents into runs, within each of which the same mantissas are allowed.

    Once an exponent has moved every digit of a mantissa past a step's last place, and has
    supplied all the twos and fives of its modulus, a larger one changes nothing.
    """
    starts = {band.first}
    for modulus, scale in (grid.step, *grid.not_steps) if grid.step else grid.not_steps:
        settled = _FLOAT_PLACES - scale
        while (shared := gcd(modulus, 10)) > 1:
            modulus //= shared
            settled += 1
        starts.update(range(max(-scale, band.first), min(settled, band.last) + 1))
    ordered = sorted(starts)
    ends = [start - 1 for start in ordered[1:]] + [band.last]
    return [_Band(*run, band.low, band.high) for run in zip(ordered, ends, strict=True)]


def _too_fine() -> UnsupportedError:
    return UnsupportedError("this multipleOf has too many significant digits; use a rounder one")


class DigitWriter(Program):
    """Writes runs of digits.

    `whole` digits stand before the point; with none, the point is already written. Past the first
    `width` digits come only zeros.
    """

    __slots__ = ("_digits", "_digits_only", "_fractions", "_point")

    def __init__(self, *, digits_only: bool = False) -> None:
        super().__init__()
        self._digits_only = digits_only
        self._digits: dict[int, Node] = {}
        self._fractions: dict[int | None, Node] = {}
        self._point = self.literal(b".")

    def digit(self, least: int = 0, most: int = 9) -> Node:
        if least > most:
            return FAIL
        members = (2 << most) - (1 << least)
        node = self._digits.get(members)
        if node is None:
            node = self._digits[members] = self.byte_set(members << ord("0"))
        return node

    def zeros(self) -> Node:
        return self.repeat(self.digit(0, 0))

    def only_multiples(self, digits: Node, modulus: int, scale: int) -> Node:
        return digits if modulus == 1 else self.both(digits, self._multiples(modulus, scale))

    def no_multiples(self, digits: Node, modulus: int, scale: int) -> Node:
        return self.without(digits, self._multiples(modulus, scale))

    def _multiples(self, modulus: int, scale: int) -> Node:
        if modulus > _MAX_MODULUS:
            raise _too_fine()
        return self.multiple(modulus, scale)

    def fraction(self, places: int | None) -> Node:
        """Nothing, or a point and digits of which only the first `places` may be other than 0."""
        if self._digits_only:
            return EMPTY
        node = self._fractions.get(places)
        if node is None:
            if places is None:
                digits = self.repeat(self.digit(), 1)
            elif places:
                digits = self.sequence(self.repeat(self.digit(), 1, places), self.zeros())
            else:
                digits = self.repeat(self.digit(0, 0), 1)
            node = self._fractions[places] = self.optional(self.sequence(self._point, digits))
        return node

    def rest(self, written: int, whole: int, width: int | None) -> Node:
        """Any digits that may follow the first `written`."""
        if written > whole:
            if width is None:
                return self.repeat(self.digit())
            return self.sequence(self.repeat(self.digit(), 0, width - written), self.zeros())
        fraction = self.fraction(None if width is None else max(width - whole, 0))
        if written == whole:
            return fraction
        free = (whole if width is None else min(whole, width)) - written
        padding = whole - written - free
        return self.sequence(
            self.repeat(self.digit(), free, free) if free else EMPTY,
            self.repeat(self.digit(0, 0), padding, padding) if padding else EMPTY,
            fraction,
        )

    def between(self, low: str, high: str, whole: int, width: int | None) -> Node:
        """Significant digits from `low` to `high`, as in a band."""
        if width is not None:
            if len(low) > width:
                raised = str(int(low[:width]) + 1)
                if len(raised) > width:
                    return FAIL
                low = raised.rstrip("0")
            high = high[:width].rstrip("0")
        fork = 0
        if high:
            padded = low.ljust(len(high), "0")
            if padded > high:
                return FAIL
            while fork < len(high) and padded[fork] == high[fork]:
                fork += 1

        # From the last digit to the first: the texts that have kept to one bound so far...
        above = self.rest(len(low), whole, width) if len(low) > fork + 1 else FAIL
        for at in range(len(low) - 1, fork, -1):
            digit = int(low[at])
            above = self._place(at, whole, width, False, digit + 1, 9, (digit, above))
        below = self.rest(len(high), whole, len(high)) if high else FAIL
        for at in range(len(high) - 1, fork, -1):
            digit = int(high[at])
            below = self._place(at, whole, width, True, 0, digit - 1, (digit, below))

        # ...the digit at which the bounds part, and the digits that they share.
        node = below
        if not high or fork < len(high):
            least = int(low[fork]) if fork < len(low) else 0
            most = int(high[fork]) if high else 9
            edges = []
            if above != FAIL:
                edges.append((least, above))
                least += 1
            if high:
                edges.append((most, below))
                most -= 1
            node = self._place(fork, whole, width, fork >= len(low), least, most, *edges)
        for at in range(fork - 1, -1, -1):
            node = self._place(at, whole, width, at >= len(low), 1, 0, (int(high[at]), node))
        return node

    def integers(self, least: int, most: int) -> Node:
        """Small integers, with no leading zero."""
        spellings = [] if least else [self.digit(0, 0)]
        for length in range(len(str(least)), len(str(most)) + 1) if most else ():
            low, high = str(max(least, 10 ** (length - 1))), str(min(most, 10**length - 1))
            high = "" if high == "9" * length else high
            spellings.append(self.between(low.rstrip("0"), high, length, length))
        return self.choice(*spellings)

    def _place(
        self,
        at: int,
        whole: int,
        width: int | None,
        may_end: bool,
        least: int,
        most: int,
        *edges: tuple[int, Node],
    ) -> Node:
        """One digit: `least` to `most` free what follows, and each edge keeps to a bound."""
        options = [self.sequence(self.digit(digit, digit), rest) for digit, rest in edges]
        if least <= most:
            options.append(self.sequence(self.digit(least, most), self.rest(at + 1, whole, width)))
        node = self.choice(*options)
        if at == whole > 0:
            node = self.sequence(self._point, node)
        return self.optional(node) if may_end and at >= whole else node
