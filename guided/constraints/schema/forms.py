"""The normal form of a schema: for each JSON type, the values of that type which it allows.

Scalars are worked out at once. Arrays and objects stay formulas over plain shapes until they are
lowered, because only then is everything known that can rule a combination out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import chain, filterfalse
from typing import Any, Final, NamedTuple, TypeVar

from guided.constraints.schema.containers import ANY_ARRAY, ANY_OBJECT, Arrays, Objects, Schema
from guided.constraints.schema.context import Context
from guided.constraints.schema.documents import Site
from guided.constraints.schema.scalars import ANY_NUMBER, ANY_STRING, Numbers, Strings

NULL: Final = 1
TRUE: Final = 2
FALSE: Final = 4
WORDS: Final = {NULL: b"null", TRUE: b"true", FALSE: b"false"}

_Scalars = TypeVar("_Scalars", Numbers, Strings)


class Holds(Enum):
    ALL = "all"
    ANY = "any"
    ONE = "one"
    NONE = "none"


class Logic(NamedTuple):
    holds: Holds
    parts: "tuple[Formula, ...]"


Formula = Arrays | Objects | Logic


@dataclass(slots=True, eq=False)
class Form:
    """Never changed once made, so forms are shared and compared by identity."""

    words: int = 0
    numbers: tuple[Numbers, ...] = ()
    strings: tuple[Strings, ...] = ()
    arrays: Formula | None = None
    objects: Formula | None = None
    loose: bool = False
    """Lenience left a keyword out. Taking such a form away would take away valid values."""

    @property
    def has_scalars(self) -> bool:
        return bool(self.words or self.numbers or self.strings)

    @property
    def is_nothing(self) -> bool:
        return not (self.words or self.numbers or self.strings or self.arrays or self.objects)

    def constants(self) -> tuple[Any, ...] | None:
        """Every value, if the form allows just some scalar constants."""
        lists = [shape.among for shape in self.strings] + [shape.among for shape in self.numbers]
        if self.arrays or self.objects or None in lists:
            return None
        words = ((NULL, None), (TRUE, True), (FALSE, False))
        return (
            *(value for word, value in words if self.words & word),
            *chain(*filter(None, lists)),
        )


NOTHING: Final = Form()
EVERYTHING: Final = Form(NULL | TRUE | FALSE, (ANY_NUMBER,), (ANY_STRING,), ANY_ARRAY, ANY_OBJECT)
UNKNOWN: Final = Form(
    NULL | TRUE | FALSE, (ANY_NUMBER,), (ANY_STRING,), ANY_ARRAY, ANY_OBJECT, True
)
"""What an unenforced keyword allows."""


def intersect(first: Form, second: Form, context: Context) -> Form:
    if first is EVERYTHING or first is second:
        return second
    if second is EVERYTHING:
        return first
    return Form(
        first.words & second.words,
        _meet(first.numbers, second.numbers, ANY_NUMBER, context),
        _meet(first.strings, second.strings, ANY_STRING, context),
        _both(first.arrays, second.arrays, context),
        _both(first.objects, second.objects, context),
        first.loose or second.loose,
    )


def unite(forms: Sequence[Form], context: Context) -> Form:
    if len(forms) == 1:
        return forms[0]
    words, loose = 0, False
    numbers: list[Numbers] = []
    strings: list[Strings] = []
    for form in forms:
        words |= form.words
        loose |= form.loose
        numbers += form.numbers
        strings += form.strings
    return Form(
        words,
        _merge(numbers, ANY_NUMBER, context),
        _merge(strings, ANY_STRING, context),
        _either([form.arrays for form in forms if form.arrays]),
        _either([form.objects for form in forms if form.objects]),
        loose,
    )


def subtract(kept: Form, dropped: Form, context: Context) -> Form:
    if dropped.loose:
        return intersect(kept, UNKNOWN, context)
    if kept is dropped:
        return NOTHING
    return Form(
        kept.words & ~dropped.words,
        _minus(kept.numbers, dropped.numbers, ANY_NUMBER, context),
        _minus(kept.strings, dropped.strings, ANY_STRING, context),
        _except(kept.arrays, dropped.arrays, context),
        _except(kept.objects, dropped.objects, context),
        kept.loose,
    )


def exactly_one(forms: Sequence[Form], context: Context) -> Form:
    if len(forms) == 1:
        return forms[0]
    if loose := [form for form in forms if form.loose]:
        # A loose branch rules nothing out, but the others still do.
        exact = [form for form in forms if not form.loose]
        only_loose = subtract(unite(loose, context), unite(exact, context), context)
        return unite((exactly_one(exact, context), only_loose), context)
    scalars = [Form(form.words, form.numbers, form.strings) for form in forms if form.has_scalars]
    one = _one_and_any(scalars, context)[0] if scalars else NOTHING
    return Form(
        one.words,
        one.numbers,
        one.strings,
        _one([form.arrays for form in forms if form.arrays]),
        _one([form.objects for form in forms if form.objects]),
    )


def admits(form: Form, text: str, context: Context) -> bool | None:
    """Whether the string fits; None where that rests on a narrowed format."""
    shapes = _meet((Strings(among=(text,)),), form.strings, ANY_STRING, context)
    return bool(shapes) and (shapes[0].is_list or None)


def constant_items(
    shape: Arrays, site: Site, form_of: Callable[[Schema], Form], context: Context
) -> list[Schema] | None:
    """A schema for each value that an item can have, if those are just some scalar constants."""
    items = [form_of(item) for item in (*shape.prefix, shape.rest)[: shape.most]]
    constants = unite(items, context).constants()
    if constants is None:
        return None
    context.spend(len(constants))
    return [context.documents.derive({"enum": (value,)}, site) for value in constants]


def _one_and_any(forms: Sequence[Form], context: Context) -> tuple[Form, Form]:
    """By halves, so that a thousand `const` branches are not compared in pairs."""
    if len(forms) == 1:
        return forms[0], forms[0]
    one_left, any_left = _one_and_any(forms[: len(forms) // 2], context)
    one_right, any_right = _one_and_any(forms[len(forms) // 2 :], context)
    sides = (subtract(one_left, any_right, context), subtract(one_right, any_left, context))
    return unite(sides, context), unite((any_left, any_right), context)


def _meet(
    first: tuple[_Scalars, ...], second: tuple[_Scalars, ...], every: _Scalars, context: Context
) -> tuple[_Scalars, ...]:
    if not first or not second:
        return ()
    if first[0] is every or first is second:
        return second
    if second[0] is every:
        return first
    shapes = []
    for one in first:
        for other in second:
            context.spend(one.cost(other) + other.cost(one))
            if shape := one.meet(other):
                shapes.append(shape)
    if len(first) > 1 and len(second) > 1:
        shapes = _widest(shapes, context)
    return _merge(shapes, every, context)


def _minus(
    kept: tuple[_Scalars, ...], dropped: tuple[_Scalars, ...], every: _Scalars, context: Context
) -> tuple[_Scalars, ...]:
    for other in dropped:
        if other is every or not kept:
            return ()
        shapes: list[_Scalars] = []
        for shape in kept:
            if _meet((shape,), (other,), every, context):
                shapes += _meet((shape,), tuple(other.complement()), every, context)
            else:
                shapes.append(shape)
        kept = _merge(shapes, every, context)
    return kept


def _merge(shapes: list[_Scalars], every: _Scalars, context: Context) -> tuple[_Scalars, ...]:
    """A union with no shape twice, and one list for all its constants."""
    if len(shapes) < 2:
        return tuple(shapes)
    if every in shapes:
        return (every,)
    context.spend(sum(1 + len(shape.among or ()) // 8 for shape in shapes))
    others: dict[_Scalars, None] = dict.fromkeys(shape for shape in shapes if not shape.is_list)
    among = tuple(dict.fromkeys(chain(*(shape.among or () for shape in shapes if shape.is_list))))
    return ((every._replace(among=among),) if among else ()) + tuple(others)


def _widest(shapes: list[_Scalars], context: Context) -> list[_Scalars]:
    """Less those that another plainly covers, of which a product of unions has many."""
    kept: list[_Scalars] = []
    for shape in shapes:
        context.spend(len(kept) * (2 + shape.cost(shape) // 8))
        if not any(other.covers(shape) for other in kept):
            kept = list(filterfalse(shape.covers, kept))
            kept.append(shape)
    return kept


def _is_any(formula: Formula) -> bool:
    return formula is ANY_OBJECT or formula is ANY_ARRAY


def _both(first: Formula | None, second: Formula | None, context: Context) -> Formula | None:
    if first is None or second is None:
        return None
    if _is_any(first) or first is second:
        return second
    if _is_any(second):
        return first
    parts = {
        id(part): part
        for side in (first, second)
        for part in (side.parts if isinstance(side, Logic) and side.holds is Holds.ALL else (side,))
    }
    context.spend(1 + len(parts) // 8)
    return Logic(Holds.ALL, tuple(parts.values()))


def _either(parts: list[Formula]) -> Formula | None:
    if len(parts) > 1:
        parts = [*filter(_is_any, parts)][:1] or [*{id(part): part for part in parts}.values()]
    return Logic(Holds.ANY, tuple(parts)) if len(parts) > 1 else next(iter(parts), None)


def _one(parts: list[Formula]) -> Formula | None:
    if len(parts) < 2:
        return next(iter(parts), None)
    return None if sum(map(_is_any, parts)) > 1 else Logic(Holds.ONE, tuple(parts))


def _except(kept: Formula | None, dropped: Formula | None, context: Context) -> Formula | None:
    if dropped is None:
        return kept
    if dropped is kept or _is_any(dropped):
        return None
    return _both(kept, Logic(Holds.NONE, (dropped,)), context)
