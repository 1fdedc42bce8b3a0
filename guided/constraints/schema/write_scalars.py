"""Writes strings, numbers, booleans and null."""

from collections.abc import Sequence
from decimal import Decimal
from functools import reduce
from typing import Final

from guided.constraints.schema.forms import WORDS
from guided.constraints.schema.layout import spelled
from guided.constraints.schema.numbers import NumberKind, NumberShape, number_fragment
from guided.constraints.schema.scalars import (
    ANY_STRING,
    NO_LOWER,
    NO_UPPER,
    ONE,
    MultipleOf,
    Numbers,
    Strings,
)
from guided.constraints.schema.writer import Writer
from guided.errors import UnsupportedError
from guided.terms.characters import Spelling, character
from guided.terms.program import FAIL, MAX_COUNT, Node

_MAX_RESPELLED: Final = 500
"""A longer list of numbers gets one spelling for each, which the engine holds as one tree."""
_CONSTANT_KINDS: Final = {
    None: NumberKind.ANY,
    True: NumberKind.PLAIN_INTEGER,
    False: NumberKind.NOT_PLAIN_INTEGER,
}


def write_words(writer: Writer, words: int) -> Node:
    program = writer.program
    return program.choice(*[program.literal(WORDS[word]) for word in WORDS if words & word])


def write_strings(writer: Writer, shapes: Sequence[Strings], gap: Node) -> Node:
    program, quote = writer.program, writer.layout.quote
    listed = FAIL
    if shapes[0].among and shapes[0].is_list:  # a union's one list comes first
        literals = map(program.literal, map(spelled, shapes[0].among))
        listed, shapes = program.sequence(gap, program.choice(*literals)), shapes[1:]
    if not shapes:
        return listed
    others = program.unit(program.sequence(gap, quote, write_contents(writer, shapes), quote))
    return others if listed == FAIL else program.choice(listed, others)


def write_contents(writer: Writer, shapes: Sequence[Strings]) -> Node:
    """What stands between the quotes.

    The engine searches each intersection for a way to its end, so what the shapes have in common
    is intersected once.
    """
    if len(shapes) < 2:
        return _contents(writer, shapes[0]) if shapes else FAIL
    least, most = min(shape.least for shape in shapes), max(shape.most for shape in shapes)
    patterns = tuple(p for p in shapes[0].patterns if all(p in s.patterns for s in shapes))
    rests = [
        shape._replace(
            least=0 if shape.least == least else shape.least,
            most=MAX_COUNT if shape.most == most else shape.most,
            patterns=tuple(pattern for pattern in shape.patterns if pattern not in patterns),
        )
        for shape in shapes
    ]
    union = writer.program.choice(*(_contents(writer, rest) for rest in rests))
    common = Strings(least, most, patterns)
    return union if common == ANY_STRING else writer.program.both(_contents(writer, common), union)


def _contents(writer: Writer, shape: Strings) -> Node:
    program = writer.program
    parts = [program.embed(pattern.fragment) for pattern in shape.patterns]
    if shape.among is not None:
        parts.append(program.choice(*(program.literal(spelled(t)[1:-1]) for t in shape.among)))
    elif shape.least or shape.most < MAX_COUNT or not parts:
        parts.append(program.repeat(writer.layout.character, shape.least, shape.most))
    contents = reduce(program.both, parts)
    if not (shape.excluded or shape.not_patterns):
        return contents
    dropped = [_every_spelling(writer, text) for text in sorted(shape.excluded)]
    for pattern in shape.not_patterns:
        if pattern.cover:
            dropped.append(program.embed(pattern.cover))
        else:
            reason = f"the format {pattern.text} cannot stand under not, if or oneOf; use a pattern"
            writer.context.refuse(pattern.site, reason)
    return program.without(contents, program.choice(*dropped))


def _every_spelling(writer: Writer, text: str) -> Node:
    writer.context.spend(1 + 2 * len(text))
    program = writer.program
    return program.sequence(
        *(character(program, ((point, point),), Spelling.JSON) for point in map(ord, text))
    )


def write_number(writer: Writer, shape: Numbers, *, canonical: bool = False) -> Node:
    """With `canonical`, the shape holds only integers or constants, and each gets one spelling."""
    if shape.among is not None:
        program = writer.program
        if shape.bare is not False and (canonical or len(shape.among) > _MAX_RESPELLED):
            writer.context.spend(3 * len(shape.among))
            return program.choice(*(program.literal(number_text(v).encode()) for v in shape.among))
        kind = _CONSTANT_KINDS[shape.bare]
        return program.choice(
            *(_embed(writer, NumberShape(v, False, v, kind=kind)) for v in shape.among)
        )
    try:
        return _embed(writer, _spelling(shape, canonical))
    except UnsupportedError as error:
        if not (costly := _costly_steps(writer, shape, canonical)):
            raise
        for step in costly:
            writer.context.refuse(step.site, error.message)
    return write_number(writer, _without(shape, costly), canonical=canonical)


def _costly_steps(writer: Writer, shape: Numbers, canonical: bool) -> list[MultipleOf]:
    """One step that cannot be enforced, or all of them if that is so only together."""
    steps = [s for s in shape.steps + shape.not_steps if isinstance(s, MultipleOf) and s != ONE]
    for step in steps:
        alone = _without(shape, [other for other in steps if other is not step])
        try:
            _embed(writer, _spelling(alone, canonical))
        except UnsupportedError:
            return [step]
    return steps


def _without(shape: Numbers, steps: list[MultipleOf]) -> Numbers:
    return shape._replace(
        steps=tuple(step for step in shape.steps if step not in steps),
        not_steps=tuple(step for step in shape.not_steps if step not in steps),
    )


def _spelling(shape: Numbers, canonical: bool) -> NumberShape:
    kind = NumberKind.ANY
    if shape.bare is False:
        kind = NumberKind.NOT_PLAIN_INTEGER
    elif canonical:
        kind = NumberKind.CANONICAL_INTEGER
    elif shape.bare:
        kind = NumberKind.PLAIN_INTEGER
    elif ONE in shape.steps:
        kind = NumberKind.INTEGER
    # Plain steps, or the cache of spellings would keep their schemas alive.
    return NumberShape(
        None if shape.lower == NO_LOWER else shape.lower[0],
        shape.lower[1],
        None if shape.upper == NO_UPPER else shape.upper[0],
        not shape.upper[1],
        tuple(map(Decimal, shape.steps)),
        tuple(map(Decimal, shape.not_steps)),
        shape.excluded,
        kind,
    )


def number_text(value: Decimal) -> str:
    """The one spelling of a value, where it may have only one."""
    if value == value.to_integral_value():
        return str(int(value))
    shortest = repr(float(value))
    return shortest if Decimal(shortest) == value else format(value, "f").rstrip("0")


def _embed(writer: Writer, shape: NumberShape) -> Node:
    writer.context.spend(8 * (len(str(shape.minimum)) + len(str(shape.maximum))))
    writer.context.spend(100 * len(shape.excluded) + 100 * len(shape.not_steps))
    return writer.program.embed(number_fragment(shape, writer.context.limits))
