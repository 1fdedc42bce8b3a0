"""Expands a formula over arrays or objects into a union of plain shapes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations
from typing import Any, Final, NamedTuple

from guided.constraints.schema.comparison import Comparison
from guided.constraints.schema.containers import ANY_ARRAY, ANY_OBJECT, Arrays, Objects, Schema
from guided.constraints.schema.context import Context
from guided.constraints.schema.forms import Form, Formula, Holds, Logic

_MAX_PROOF_DEPTH: Final = 12
"""Emptiness is only proved to keep unions small, so the search for a proof may give up."""

_Path = tuple[int, ...] | None
"""A part's place in the schema's text. None under a negation, where no key is declared."""


class _Case(NamedTuple):
    shape: Any
    """`Arrays` or `Objects`: one formula is over one of the two."""
    declarations: tuple[tuple[tuple[int, ...], Collection[str]], ...] = ()
    held: tuple[Any, ...] = ()
    """Shapes to take away. Each would split the case, so they wait until all else is known."""


class Solver:
    def __init__(self, form: Callable[[Schema], Form], context: Context) -> None:
        self.form = form
        self.context = context
        self._comparison = Comparison(self, context)
        self._shapes: dict[int, list[Any]] = {}
        self._empty: dict[Form, bool] = {}
        self._depth = 0

    def shapes(self, formula: Formula, every: Arrays | Objects) -> Sequence[Any]:
        """Shapes of the same class as `every`, which is that class's widest."""
        if not isinstance(formula, Logic):
            return (formula,)
        shapes = self._shapes.get(id(formula))
        if shapes is None:
            cases = self._apply([_Case(every)], formula, True, ())
            shapes = self._shapes[id(formula)] = [*chain(*map(self._finish, cases))]
        return shapes

    def is_empty(self, schema: Schema) -> bool:
        """True only if surely nothing fits."""
        form = self.form(schema)
        if form.words or form.numbers or form.strings or self._depth >= _MAX_PROOF_DEPTH:
            return False
        if form not in self._empty:
            self._empty[form] = False
            self._depth += 1
            self._empty[form] = all(
                self._comparison.impossible(shape)
                for formula, every in ((form.arrays, ANY_ARRAY), (form.objects, ANY_OBJECT))
                if formula
                for shape in self.shapes(formula, every)
            )
            self._depth -= 1
        return self._empty[form]

    def _apply(self, cases: list[_Case], formula: Formula, holds: bool, path: _Path) -> list[_Case]:
        """Narrow the cases to where the formula holds, or to where it does not."""
        if not cases:
            return cases
        self.context.spend(2 * len(cases))
        if not isinstance(formula, Logic):
            if holds:
                return [met for case in cases if (met := self._meet(case, formula, path))]
            return [left for case in cases if (left := self._exclude(case, formula))]
        how, parts = formula
        if how is Holds.NONE:
            return self._apply(cases, parts[0], not holds, None)
        if how is Holds.ONE:
            if holds:
                return [*chain(*(self._exactly_one(case, parts, path) for case in cases))]
            return self._not_exactly_one(cases, parts)
        if (how is Holds.ALL) != holds:
            return [*chain(*(self._any(case, parts, holds, path) for case in cases))]
        # Plain parts split nothing, and what they tell prunes the others.
        for place, part in sorted(enumerate(parts), key=lambda pair: isinstance(pair[1], Logic)):
            cases = self._apply(cases, part, holds, _inside(path, place))
        return cases

    def _any(self, case: _Case, parts: Sequence[Formula], holds: bool, path: _Path) -> list[_Case]:
        cases = [
            narrowed
            for place, part in enumerate(parts)
            for narrowed in self._apply([case], part, holds, _inside(path, place))
        ]
        if any(narrowed is case for narrowed in cases):
            return [case, *(c for c in cases if c.declarations != case.declarations)]
        return cases

    def _exactly_one(self, case: _Case, parts: Sequence[Formula], path: _Path) -> Iterator[_Case]:
        branches = {
            place: cases
            for place, part in enumerate(parts)
            if (cases := self._apply([case], part, True, _inside(path, place)))
        }
        rivals = self._rivals(branches)
        for place, cases in branches.items():
            for rival in rivals[place]:
                if rival != place:
                    cases = self._apply(cases, parts[rival], False, None)
            yield from cases

    def _rivals(self, branches: dict[int, list[_Case]]) -> dict[int, Collection[int]]:
        """The branches that each may overlap. A discriminating key spares comparing all pairs."""
        tags: dict[str, dict[int, tuple[Any, ...]]] = defaultdict(dict)
        for place, (case, *others) in branches.items():
            if isinstance(case.shape, Objects) and not others:
                for name in case.shape.required:
                    if constants := self.form(case.shape.properties[name]).constants():
                        tags[name][place] = constants
        best = max(tags.values(), key=lambda tagged: len(set(tagged.values())), default={})
        untagged = [place for place in branches if place not in best]
        sharing = defaultdict(list)
        for place, constants in best.items():
            for constant in constants:
                sharing[constant].append(place)
        rivals: dict[int, Collection[int]] = dict.fromkeys(untagged, branches)
        for place, constants in best.items():
            rivals[place] = dict.fromkeys(
                chain(untagged, *(sharing[constant] for constant in constants))
            )
            self.context.spend(
                1 + sum(len(sharing[constant]) for constant in constants) // 8 + len(untagged)
            )
        return rivals

    def _not_exactly_one(self, cases: list[_Case], parts: Sequence[Formula]) -> list[_Case]:
        found = self._apply(cases, Logic(Holds.ANY, tuple(parts)), False, None)
        met = [(part, fits) for part in parts if (fits := self._apply(cases, part, True, None))]
        for (_, first), (second, _) in combinations(met, 2):
            found = found + self._apply(first, second, True, None)
        return found

    def _meet(self, case: _Case, shape: Arrays | Objects, path: _Path) -> _Case | None:
        declarations = case.declarations
        if isinstance(shape, Objects) and shape.declared and path is not None:
            earlier = {*chain(*(names for place, names in declarations if place < path))}
            if not earlier.issuperset(shape.declared):
                declarations += ((path, shape.declared),)
        if case.shape is ANY_OBJECT or case.shape is ANY_ARRAY:
            return _Case(shape, declarations, case.held)
        if self._comparison.disjoint(case.shape, shape):
            return None
        if declarations is case.declarations and self._comparison.keeps_named_keys(
            case.shape, shape
        ):
            return case
        self.context.spend(4 + (case.shape.size + shape.size) // 2)
        return _Case(case.shape.meet(shape), declarations, case.held)

    def _exclude(self, case: _Case, shape: Arrays | Objects) -> _Case | None:
        if self._comparison.disjoint(case.shape, shape):
            return case
        # What a free key can do depends on which keys stay free, and later parts may name more.
        if not (isinstance(shape, Objects) and shape.limits_free_keys and case.shape.is_open):
            ways = self._comparison.violations(case.shape, shape)
            if len(ways) < 2:
                return case._replace(shape=ways[0]) if ways else None
        return case._replace(held=(*case.held, shape))

    def _finish(self, case: _Case) -> list[Any]:
        shape = case.shape
        held = [other for other in case.held if not self._comparison.disjoint(shape, other)]
        if isinstance(shape, Objects):
            shape = _ordered(shape, case)
            if any(other.limits_free_keys for other in held):
                shape = shape.naming(chain(*(other.properties for other in held)))
        shapes = [shape]
        for other in held:
            shapes = [*chain(*(self._difference(shape, other) for shape in shapes))]
        return shapes

    def _difference(self, shape: Any, other: Any) -> list[Any]:
        if self._comparison.disjoint(shape, other):
            return [shape]
        ways = self._comparison.violations(shape, other)
        return [shape] if any(way is shape for way in ways) else ways


def _inside(path: _Path, place: int) -> _Path:
    return None if path is None else (*path, place)


def _ordered(shape: Objects, case: _Case) -> Objects:
    declarations = [names for _, names in sorted(case.declarations, key=lambda pair: pair[0])]
    if len(declarations) == 1 and declarations[0] is shape.declared:
        return shape
    return replace(shape, declared=dict.fromkeys(chain(*declarations)))
