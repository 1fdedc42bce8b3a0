"""JSON numbers under bounds and steps.

Bounds are compared as exact decimals. A text with a point or an exponent is read as a float,
though, so such texts are also kept to where that float is finite and still within the bounds.
"""

import decimal
import math
import operator
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from enum import IntEnum
from functools import cache, lru_cache

from guided.constraints.schema.digits import (
    DigitWriter,
    Grid,
    Step,
    exponent,
    magnitudes,
    significant_digits,
)
from guided.errors import UnsupportedError
from guided.limits import Limits
from guided.terms.program import FAIL, Fragment, Program


class NumberKind(IntEnum):
    ANY = 0
    INTEGER = 1
    """By value, as from draft 6 on: `1.0` is one."""
    PLAIN_INTEGER = 2
    """By spelling, as in draft 4: no point and no exponent."""
    CANONICAL_INTEGER = 3
    """One spelling for each value, so not `-0`."""
    NOT_PLAIN_INTEGER = 4


@dataclass(frozen=True, slots=True)
class NumberShape:
    minimum: Decimal | None = None
    exclusive_minimum: bool = False
    maximum: Decimal | None = None
    exclusive_maximum: bool = False
    steps: tuple[Decimal, ...] = ()
    """The value is a multiple of all of these..."""
    not_steps: tuple[Decimal, ...] = ()
    """...and of none of these."""
    excluded: frozenset[Decimal] = frozenset()
    kind: NumberKind = NumberKind.ANY


_Bound = tuple[Decimal, bool]
"""A value, and whether it is itself left out."""

_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_ONE = Decimal(1)
_FLOAT_MAX = Decimal(repr(sys.float_info.max))
_FLOAT_POWER = sys.float_info.max_10_exp
_FLOAT_EXACT = Decimal(2**sys.float_info.mant_dig)
"""Every integer up to here is a float."""
_INT_MAX = Decimal("9" * sys.int_info.default_max_str_digits)
"""`json.loads` refuses longer integers."""
_MIN_POWER = -999
"""Far below the smallest float."""
_SIZE_PER_DIGIT = 80
"""About what one digit of a bound adds to a program."""
_INTEGER_KINDS = (NumberKind.INTEGER, NumberKind.PLAIN_INTEGER, NumberKind.CANONICAL_INTEGER)
_ANY_NUMBER = NumberShape()


def number_fragment(shape: NumberShape, limits: Limits) -> Fragment:
    """The texts of the numbers that fit the shape: a regular fragment, not wrapped in a unit."""
    # Equal decimals are read differently as `10**30` and as `1e30`, so spelling is in the key.
    return _lower(shape, limits, str(shape.minimum), str(shape.maximum))


@lru_cache(maxsize=4096)
def _lower(shape: NumberShape, limits: Limits, *spellings: str) -> Fragment:
    if shape == _ANY_NUMBER:
        return _any_number()
    written = sum(map(len, spellings)) + sum(len(str(value)) + 17 for value in shape.excluded)
    if (written + _FLOAT_POWER * len(shape.not_steps)) * _SIZE_PER_DIGIT > limits.max_size:
        raise limits.exceeded("max_size")
    kind = shape.kind
    step = _common_multiple(shape.steps + (_ONE,) * (kind in _INTEGER_KINDS))
    not_steps = tuple(map(_step, shape.not_steps))
    digits_only = kind in (NumberKind.PLAIN_INTEGER, NumberKind.CANONICAL_INTEGER)

    program = Program()
    if step and any(_divides(other, step) for other in not_steps):
        return program.finish(FAIL)
    positive: list[Fragment] = []
    negative: list[Fragment] = []
    for low, high, grid in _ranges(shape, Grid(step, not_steps, digits_only)):
        tiny = _EXACT.scaleb(_ONE, -grid.step.scale if grid.step else _MIN_POWER)
        if low <= 0 <= high and not not_steps:
            positive.append(_zero(grid.digits_only))
            if kind != NumberKind.CANONICAL_INTEGER:
                negative.append(_zero(grid.digits_only))
        if high >= tiny:
            positive += magnitudes(max(low, tiny), high, grid)
        if low.copy_negate() >= tiny:
            negative += magnitudes(max(high.copy_negate(), tiny), low.copy_negate(), grid)

    minus = program.literal(b"-")
    root = program.choice(*map(program.embed, positive))
    if negative == positive:
        root = program.sequence(program.optional(minus), root)
    elif negative:
        negatives = program.choice(*map(program.embed, negative))
        root = program.choice(root, program.sequence(minus, negatives))
    if kind == NumberKind.NOT_PLAIN_INTEGER:
        plain = program.byte_set(sum(1 << byte for byte in b"-0123456789"))
        root = program.without(root, program.repeat(plain))
    return program.finish(root)


def _ranges(shape: NumberShape, grid: Grid) -> Iterator[tuple[Decimal, Decimal, Grid]]:
    """Closed ranges with their ends on the grid, which together hold the shape's values."""
    for lower, upper in _intervals(shape):
        floats = None
        if not grid.digits_only:
            low = max(_as_floats(lower, upward=True), _FLOAT_MAX.copy_negate())
            high = min(_as_floats(upper, upward=False), _FLOAT_MAX)
            if floats := _rounded((low, False), (high, False), grid.step):
                yield *floats, grid
        # Integers are read exactly, so as bare digits they may go where floats cannot.
        if grid.digits_only or max(lower[0].copy_abs(), upper[0].copy_abs()) >= _FLOAT_EXACT:
            step = _common_multiple((_ONE, *shape.steps))
            integers = _rounded(lower, upper, step)
            if integers and not (floats and floats[0] <= integers[0] <= integers[1] <= floats[1]):
                yield *integers, Grid(step, grid.not_steps, digits_only=True)


def _intervals(shape: NumberShape) -> Iterator[tuple[_Bound, _Bound]]:
    """The stretches between the bounds and the excluded values."""
    least, most = shape.minimum, shape.maximum
    lower = _outer_bound(least, shape.exclusive_minimum, most, -1)
    upper = _outer_bound(most, shape.exclusive_maximum, least, 1)
    for value in sorted(shape.excluded):
        if lower[0] <= value <= upper[0]:
            yield lower, (value, True)
            lower = (value, True)
    yield lower, upper


def _outer_bound(
    bound: Decimal | None, exclusive: bool, other: Decimal | None, sign: int
) -> _Bound:
    """A missing bound is the end of the floats, unless the other bound is about there."""
    if bound is None:
        past_floats = other is not None and _EXACT.multiply(other, sign) >= 10**_FLOAT_POWER
        return (_INT_MAX if past_floats else _FLOAT_MAX).copy_sign(sign), False
    return bound, exclusive


def _as_floats(bound: _Bound, *, upward: bool) -> Decimal:
    """The nearest inclusive bound such that all within it still meets this one as a float."""
    value, exclusive = bound
    if not exclusive and value.copy_abs() <= _FLOAT_EXACT:
        return value
    nearest = float(value)
    if math.isinf(nearest):
        return value
    inside = ((operator.le, operator.lt), (operator.ge, operator.gt))[upward][exclusive]
    as_read = int(value) if value.as_tuple().exponent == 0 else nearest
    if inside(nearest, as_read) and not exclusive:
        return value
    while not (inside(nearest, as_read) and inside(Decimal(repr(nearest)), value)):
        nearest = math.nextafter(nearest, math.inf if upward else -math.inf)
    return Decimal(repr(nearest))


def _rounded(lower: _Bound, upper: _Bound, step: Step | None) -> tuple[Decimal, Decimal] | None:
    """The first and last values in the bounds that have no digit finer than the step's."""
    low, high = lower[0], upper[0]
    if step and low <= high:
        unit = _EXACT.scaleb(_ONE, -step.scale)
        low = low.quantize(unit, ROUND_CEILING, _EXACT)
        high = high.quantize(unit, ROUND_FLOOR, _EXACT)
        if lower == (low, True):
            low = _EXACT.add(low, unit)
        if upper == (high, True):
            high = _EXACT.subtract(high, unit)
    return (low, high) if low <= high else None


@lru_cache(maxsize=1024)
def _common_multiple(values: tuple[Decimal, ...]) -> Step | None:
    if not values:
        return None
    steps = [_step(value) for value in values]
    scale = max(step.scale for step in steps)
    multiple = 1
    for modulus, own_scale in steps:
        multiple = math.lcm(multiple, modulus * 10 ** (scale - own_scale))
        step = _step(_EXACT.scaleb(Decimal(multiple), -scale))
    return step


def _divides(divisor: Step, step: Step) -> bool:
    shift = divisor.scale - step.scale
    return shift >= 0 and step.modulus * 10**shift % divisor.modulus == 0


def _step(value: Decimal) -> Step:
    digits = significant_digits(value)
    if len(digits) > _FLOAT_POWER or abs(value.adjusted()) > -_MIN_POWER // 2:
        raise UnsupportedError(f"a multipleOf of {value:.3e} cannot be enforced; use a rounder one")
    return Step(int(digits), len(digits) - 1 - value.adjusted())


@cache
def _zero(digits_only: bool) -> Fragment:
    writer = DigitWriter(digits_only=digits_only)
    return writer.finish(writer.sequence(writer.digit(0, 0), writer.fraction(0)))


@cache
def _any_number() -> Fragment:
    """With no bounds an exponent may follow any digits. The more of them, the smaller it is."""
    writer = DigitWriter()
    spellings = []
    for fewest, most in ((1, 1), (2, 8), (9, 108), (109, _FLOAT_POWER)):
        whole = writer.digit()
        if fewest > 1:
            whole = writer.sequence(writer.digit(1), writer.repeat(whole, fewest - 1, most - 1))
        power = writer.optional(writer.embed(exponent(_MIN_POWER, _FLOAT_POWER - most)))
        spellings.append(writer.sequence(whole, writer.fraction(None), power))
    largest = writer.between("1", significant_digits(_FLOAT_MAX), 1, None)
    spellings.append(writer.sequence(largest, writer.embed(exponent(_FLOAT_POWER, _FLOAT_POWER))))
    sign = writer.optional(writer.literal(b"-"))
    return writer.finish(writer.sequence(sign, writer.choice(*spellings)))
