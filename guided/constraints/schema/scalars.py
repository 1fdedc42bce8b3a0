"""Shapes of numbers and of strings. A shape is a plain conjunction; a schema gives a union."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction
from math import gcd
from typing import Final, NamedTuple, TypeVar

from guided.constraints.schema.documents import Site
from guided.constraints.schema.outlines import surely_apart
from guided.terms.program import MAX_COUNT, Fragment

_INFINITY: Final = Decimal("Infinity")
_EXACT: Final = Context(prec=MAX_PREC)
NO_LOWER: Final = (-_INFINITY, False)
NO_UPPER: Final = (_INFINITY, True)
ONE: Final = Decimal(1)

_Item = TypeVar("_Item")


class MultipleOf(Decimal):
    """A step that knows its keyword, since it may prove too costly only once it is written."""

    __slots__ = ("site",)
    site: Site


class Numbers(NamedTuple):
    lower: tuple[Decimal, bool] = NO_LOWER
    """The bound, and whether it is left out: the greater pair is the tighter one."""
    upper: tuple[Decimal, bool] = NO_UPPER
    """The bound, and whether it is taken in: the lesser pair is the tighter one."""
    steps: tuple[Decimal, ...] = ()
    not_steps: tuple[Decimal, ...] = ()
    bare: bool | None = None
    """Whether the text has neither point nor exponent, which is draft 4's idea of an integer."""
    excluded: frozenset[Decimal] = frozenset()
    among: tuple[Decimal, ...] | None = None
    """The only values allowed. With them, no other field but `bare` is set."""

    def meet(self, other: "Numbers") -> "Numbers | None":
        if {self.bare, other.bare} == {True, False}:
            return None
        bare = other.bare if self.bare is None else self.bare
        if self.among is not None:
            among = other._admitted(self.among)
            return Numbers(bare=bare, among=among) if among else None
        if other.among is not None:
            return other.meet(self)
        lower, upper = max(self.lower, other.lower), min(self.upper, other.upper)
        steps, not_steps = (
            _joined(self.steps, other.steps),
            _joined(self.not_steps, other.not_steps),
        )
        if steps and not_steps:
            periods = {_period(part, steps): part for part in not_steps}
            if 1 in periods:
                return None
            not_steps = tuple(
                part
                for period, part in periods.items()
                if not any(shorter < period and period % shorter == 0 for shorter in periods)
            )
        if lower >= upper:
            return None
        return Numbers(lower, upper, steps, not_steps, bare, self.excluded | other.excluded)

    def covers(self, other: "Numbers") -> bool:
        """True only if this shape surely allows all that the other does."""
        return (
            self.among is None
            and self.lower <= other.lower
            and self.upper >= other.upper
            and self.bare in (None, other.bare)
            and self.excluded <= other.excluded
            and all(any(_divides(part, step) for step in other.steps) for part in self.steps)
            and all(step in other.not_steps for step in self.not_steps)
        )

    def complement(self) -> Iterator["Numbers"]:
        if self.lower != NO_LOWER:
            yield Numbers(upper=self.lower)
        if self.upper != NO_UPPER:
            yield Numbers(lower=self.upper)
        if self.bare is not None:
            yield Numbers(bare=False) if self.bare else BARE_INTEGERS
        yield from (Numbers(not_steps=(step,)) for step in self.steps)
        yield from (Numbers(steps=(step,)) for step in self.not_steps)
        if self.excluded:
            yield Numbers(among=tuple(sorted(self.excluded)))
        if self.among is not None:
            yield Numbers(excluded=frozenset(self.among))

    @property
    def is_list(self) -> bool:
        return self.among is not None and self.bare is None

    def cost(self, other: "Numbers") -> int:
        """Steps that `meet` takes on this shape's account."""
        tests = 1 + len(other.steps) + len(other.not_steps)
        return (
            2
            + len(self.excluded) // 16
            + 4 * tests * len(self.among or self.steps + self.not_steps)
        )

    def _admitted(self, values: tuple[Decimal, ...]) -> tuple[Decimal, ...]:
        if self.among is not None:
            return tuple(filter(set(self.among).__contains__, values))
        return tuple(
            value
            for value in values
            if self.lower <= (value, False) < self.upper
            and value not in self.excluded
            and all(_divides(step, value) for step in self.steps)
            and not any(_divides(step, value) for step in self.not_steps)
        )


@dataclass(frozen=True, slots=True)
class Pattern:
    """A `pattern` or a `format`. The fragments match a string's contents, in any spelling."""

    keyword: str
    text: str
    fragment: Fragment = field(compare=False)
    cover: Fragment | None = field(compare=False)
    """What a negation takes away. Where `fragment` is narrowed this is wider, or unknown."""
    matches: Callable[[str], bool | None] = field(compare=False)
    """None for a text that is in the cover only."""
    site: Site = field(compare=False)

    def excludes(self, other: "Pattern") -> bool:
        """True only if surely no string matches both."""
        return self.keyword == other.keyword == "pattern" and surely_apart(self.text, other.text)


class Strings(NamedTuple):
    least: int = 0
    most: int = MAX_COUNT
    patterns: tuple[Pattern, ...] = ()
    not_patterns: tuple[Pattern, ...] = ()
    excluded: frozenset[str] = frozenset()
    among: tuple[str, ...] | None = None
    """The only values allowed. A format that is unsure of one stays; all else is applied."""

    def meet(self, other: "Strings") -> "Strings | None":
        least, most = max(self.least, other.least), min(self.most, other.most)
        patterns = _joined(self.patterns, other.patterns)
        not_patterns = _joined(self.not_patterns, other.not_patterns)
        if least > most or (not_patterns and not set(patterns).isdisjoint(not_patterns)):
            return None
        if any(one.excludes(another) for one in self.patterns for another in other.patterns):
            return None
        not_patterns = tuple(p for p in not_patterns if not any(map(p.excludes, patterns)))
        excluded = self.excluded | other.excluded
        among = other.among if self.among is None else self.among
        if among is None:
            return Strings(least, most, patterns, not_patterns, excluded)
        if self.among is not None and other.among is not None:
            among = tuple(filter(set(other.among).__contains__, among))
        if least or most < MAX_COUNT or excluded:
            among = tuple(t for t in among if least <= len(t) <= most and t not in excluded)
        undecided: dict[bool, list[Pattern]] = {True: [], False: []}
        for wanted, group in ((True, patterns), (False, not_patterns)):
            for pattern in group:
                verdicts = {text: pattern.matches(text) for text in among}
                among = tuple(text for text in among if verdicts[text] in (wanted, None))
                if None in verdicts.values():
                    undecided[wanted].append(pattern)
        if not among:
            return None
        return Strings(0, MAX_COUNT, (*undecided[True],), (*undecided[False],), among=among)

    def covers(self, other: "Strings") -> bool:
        """True only if this shape surely allows all that the other does."""
        return (
            self.among is None
            and self.least <= other.least
            and self.most >= other.most
            and self.excluded <= other.excluded
            and all(pattern in other.patterns for pattern in self.patterns)
            and all(pattern in other.not_patterns for pattern in self.not_patterns)
        )

    def complement(self) -> Iterator["Strings"]:
        if self.least:
            yield Strings(most=self.least - 1)
        if self.most < MAX_COUNT:
            yield Strings(least=self.most + 1)
        yield from (Strings(not_patterns=(pattern,)) for pattern in self.patterns)
        yield from (Strings(patterns=(pattern,)) for pattern in self.not_patterns)
        if self.excluded:
            yield Strings(among=tuple(sorted(self.excluded)))
        if self.among is not None:
            yield Strings(excluded=frozenset(self.among))

    @property
    def is_list(self) -> bool:
        return self.among is not None and not self.patterns and not self.not_patterns

    def cost(self, other: "Strings") -> int:
        """Steps that `meet` takes on this shape's account."""
        tests = 1 + 16 * (len(other.patterns) + len(other.not_patterns))
        pairs = 1 + len(self.patterns) + len(other.patterns)
        size = len(self.excluded) + tests * len(self.among or ())
        return 2 + size // 8 + (len(self.patterns) + len(self.not_patterns)) * pairs


ANY_NUMBER: Final = Numbers()
INTEGERS: Final = Numbers(steps=(ONE,))
BARE_INTEGERS: Final = Numbers(steps=(ONE,), bare=True)
ANY_STRING: Final = Strings()


def _joined(first: tuple[_Item, ...], second: tuple[_Item, ...]) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys(first + second)) if first and second else first or second


def _divides(step: Decimal, value: Decimal) -> bool:
    return not _EXACT.remainder(value, step)


def _period(part: Decimal, steps: tuple[Decimal, ...]) -> int:
    """Of the common multiples of the steps, every n-th is a multiple of `part`. Returns n."""
    return gcd(*((Fraction(step) / Fraction(part)).denominator for step in steps))
