"""Writes arrays."""

import json
from dataclasses import replace
from decimal import Decimal
from typing import Any, Final

from guided.constraints.schema.containers import (
    ANY_ARRAY,
    ANY_OBJECT,
    Arrays,
    Contains,
    Objects,
    Schema,
    conjoin,
    negate,
)
from guided.constraints.schema.documents import Site
from guided.constraints.schema.forms import Form, constant_items
from guided.constraints.schema.scalars import Numbers
from guided.constraints.schema.write_scalars import (
    number_text,
    write_number,
    write_strings,
    write_words,
)
from guided.constraints.schema.writer import Writer
from guided.terms.program import EMPTY, FAIL, MAX_COUNT, Node

_Counts = tuple[int, ...]
_MAX_COUNTED: Final = 8
"""The states of `_counted_items` double with each constant that it counts."""


def write_array(writer: Writer, shape: Arrays, gap: Node) -> Node:
    if shape.least > shape.most:
        return FAIL
    if shape.refusal:
        writer.context.refuse(*shape.refusal)
    program = writer.program
    close = writer.layout.close_array
    items = None
    if shape.unique and shape.most > 1 and (shape.rest is not False or len(shape.prefix) > 1):
        items = _unique_items(writer, shape)
        if items is None:
            shape = _counting_constants(writer, shape, shape.unique)
    if items is None:
        items = _counted_items(writer, shape) if shape.contains else _plain_items(writer, shape)
    if shape.least or (shape.contains and any(contains.least for contains in shape.contains)):
        return program.sequence(gap, writer.layout.open_array, items, close)
    body = program.choice(close, program.sequence(items, close))
    return program.sequence(gap, writer.layout.open_array, body)


def _plain_items(writer: Writer, shape: Arrays) -> Node:
    """One item or more, as in the two functions below."""
    program = writer.program
    leading = (shape.prefix or (shape.rest,))[: shape.most]
    if not leading:
        return FAIL
    comma = writer.layout.comma
    count = len(leading)
    rest = writer.value(shape.rest) if shape.most > count else FAIL
    most = shape.most - count if shape.most < MAX_COUNT else None
    more = program.repeat(program.sequence(comma, rest), max(shape.least - count, 0), most)
    for position in range(count - 1, 0, -1):
        more = program.sequence(comma, writer.value(leading[position]), more)
        if position >= shape.least:
            more = program.optional(more)
    return program.sequence(writer.value(leading[0]), more)


def _counted_items(writer: Writer, shape: Arrays) -> Node:
    """A small automaton, whose state is the position and a count for each `contains`."""
    program = writer.program
    comma = writer.layout.comma
    # From this position on, one position is like the next.
    last = max(1, len(shape.prefix), shape.least, *(c.start for c in shape.contains))
    last = shape.most if shape.most < MAX_COUNT else last
    rules: dict[tuple[int, _Counts], Node] = {}
    pending = []

    def next_item(position: int, counts: _Counts) -> Node:
        ways = []
        for schema, counted in _steps(writer, shape, position, counts):
            if (item := writer.value(schema)) != FAIL:
                state = (min(position + 1, last), counted)
                if state not in rules:
                    rules[state] = program.rule()
                    pending.append(state)
                ways.append(program.sequence(item, rules[state]))
        return program.choice(*ways)

    items = next_item(0, (0,) * len(shape.contains))
    while pending:
        position, counts = state = pending.pop()
        more = program.sequence(comma, next_item(position, counts))
        enough = all(count >= c.least for count, c in zip(counts, shape.contains, strict=True))
        program.define(
            rules[state], program.optional(more) if enough and position >= shape.least else more
        )
    return items


def _steps(
    writer: Writer, shape: Arrays, position: int, counts: _Counts
) -> list[tuple[Schema, _Counts]]:
    if position >= shape.most:
        return []
    steps: list[tuple[Schema, _Counts]] = [(shape.item(position), ())]
    for count, (schema, least, most, start) in zip(counts, shape.contains, strict=True):
        options: list[tuple[Schema, int]] = [(True, count)]
        if position >= start and most < MAX_COUNT:
            options = [(negate(schema), count), (schema if count < most else False, count + 1)]
        elif position >= start and count < least:
            # With no maximum, a fitting item that goes uncounted does no harm.
            options.append((schema, count + 1))
        writer.context.spend(6 * len(steps))
        steps = [
            (narrowed, (*counted, new_count))
            for item, counted in steps
            for condition, new_count in options
            if not writer.form(narrowed := conjoin(item, condition)).is_nothing
        ]
    return steps


def _counting_constants(writer: Writer, shape: Arrays, site: Site) -> Arrays:
    """Says that items are unique as "each constant at most once", where there are few of them."""
    constants = constant_items(shape, site, writer.form, writer.context)
    if constants is None or len(constants) > _MAX_COUNTED:
        writer.context.refuse(
            site,
            "uniqueItems is enforced over strings, integers and enums, and beside prefixItems or "
            f"contains over up to {_MAX_COUNTED} constants; give the items such a type",
        )
        return shape
    once = tuple(Contains(constant, 0, 1) for constant in constants)
    return replace(shape, contains=once + shape.contains, most=min(shape.most, len(once)))


def _unique_items(writer: Writer, shape: Arrays) -> Node | None:
    if shape.prefix or shape.contains:
        return None
    item = _one_spelling(writer, writer.form(shape.rest))
    if item is None or item == FAIL:
        return item
    program, layout = writer.program, writer.layout
    gap = layout.gap
    separator = program.sequence(layout.comma, gap)
    items = program.distinct(separator, free=[(item, EMPTY)], least=shape.least, most=shape.most)
    return program.sequence(gap, items)


def _one_spelling(writer: Writer, form: Form) -> Node | None:
    """The form's values, such that texts that differ other than by escapes are not equal."""
    program = writer.program
    nodes = [write_words(writer, form.words)] if form.words else []
    nodes += [write_strings(writer, form.strings, EMPTY)] if form.strings else []
    for numbers in form.numbers:
        if numbers.bare is False or not (numbers.among or _only_integers(numbers)):
            return None
        nodes.append(write_number(writer, numbers, canonical=True))
    # Equal constants may be written apart, as with keys in another order.
    texts: dict[str, str] = {}
    for container in _containers(writer, form):
        if not container.is_constant:
            return None
        texts.setdefault(_text(writer, container, sort=True), _text(writer, container, sort=False))
    nodes += [program.literal(text.encode("utf-8", "backslashreplace")) for text in texts.values()]
    return program.choice(*nodes)


def _only_integers(numbers: Numbers) -> bool:
    return any(step == step.to_integral_value() for step in numbers.steps)


def _containers(writer: Writer, form: Form) -> list[Any]:
    kinds = ((form.arrays, ANY_ARRAY), (form.objects, ANY_OBJECT))
    return [s for formula, every in kinds if formula for s in writer.solver.shapes(formula, every)]


def _text(writer: Writer, constant: Arrays | Objects, *, sort: bool) -> str:
    def member(schema: Schema) -> str:
        form = writer.form(schema)
        if not (values := form.constants()):
            return _text(writer, _containers(writer, form)[0], sort=sort)
        value = values[0]
        return (
            number_text(value) if type(value) is Decimal else json.dumps(value, ensure_ascii=False)
        )

    writer.context.spend(10 + 5 * constant.size)
    comma, colon = writer.layout.separators
    if isinstance(constant, Arrays):
        return f"[{comma.join(map(member, constant.prefix))}]"
    members = [
        json.dumps(name, ensure_ascii=False) + colon + member(schema)
        for name, schema in constant.properties.items()
    ]
    return f"{{{comma.join(sorted(members) if sort else members)}}}"
