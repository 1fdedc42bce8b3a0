"""Writes objects. A key's node starts after its opening quote, so keys differ from the start."""

from collections.abc import Sequence
from itertools import combinations
from typing import Final

from guided.constraints.schema.containers import CLOSED, Objects
from guided.constraints.schema.forms import admits
from guided.constraints.schema.free_keys import KeyClass, key_classes
from guided.constraints.schema.layout import spelled_keys
from guided.constraints.schema.scalars import ANY_STRING, Strings
from guided.constraints.schema.write_scalars import write_contents
from guided.constraints.schema.writer import Writer
from guided.terms.program import FAIL, MAX_COUNT, Node

_Member = tuple[Node, Node]
"""A key with its closing quote, and the colon with the value."""
_Unordered = tuple[list[_Member], list[_Member], list[_Member], Sequence[Node]]
"""The keys that come after the ordered ones: required, optional, free, and the reserved names."""

_BACKSLASH: Final = ord("\\")


def write_object(writer: Writer, shape: Objects, gap: Node) -> Node:
    program, layout = writer.program, writer.layout
    if shape.refusal:
        writer.context.refuse(*shape.refusal)
    properties, required = shape.properties, shape.required
    declared = () if writer.any_order else shape.declared
    if declared and declared is not properties:
        properties = {**dict.fromkeys(declared, True), **properties}
    if shape.names is not True:
        names = writer.form(shape.names)
        barred = [name for name in properties if not admits(names, name, writer.context)]
        properties = {**properties, **dict.fromkeys(barred, False)}

    ordered: list[int] = []
    owed: list[_Member] = []
    optional: list[_Member] = []
    texts = spelled_keys(properties)
    keys = program.literals(texts, len(properties))
    for key, (name, schema) in zip(keys, properties.items(), strict=True):
        value = writer.value(schema)
        if value == FAIL:
            if name in required:
                return FAIL
        elif name in declared:
            ordered += (key, value, name in required)
        else:
            members = owed if name in required else optional
            members.append((key, program.sequence(layout.colon, value)))

    unordered: _Unordered | None = None
    if shape.rules is not CLOSED and (free := _free_members(writer, shape)):
        reserved: Sequence[Node] = keys
        if _BACKSLASH in texts:
            unescaped = (f'{name}"'.encode(errors="surrogatepass") for name in properties)
            reserved = list(map(program.literal, unescaped))
        unordered = (owed, optional, free, reserved)
    elif owed or optional:
        unordered = (owed, optional, [], ())
    body = _keys(writer, shape, ordered, unordered)
    if required or shape.least or shape.needs_free_key:
        return program.sequence(gap, layout.open_object, layout.first_key, body)
    body = program.choice(layout.close_object, program.sequence(layout.first_key, body))
    return program.sequence(gap, layout.open_object, body)


def _keys(writer: Writer, shape: Objects, ordered: list[int], rest: _Unordered | None) -> Node:
    """One key or more, and the closing brace. `ordered` is as `Program.ordered` takes it.

    Each layer is for one count of keys already written. Where no count matters there is only one.
    """
    program, layout = writer.program, writer.layout
    marks = (layout.colon, layout.next_key, layout.close_object)
    least = shape.least if shape.least > len(shape.required) else 0
    most = shape.most
    top = 0
    if least or most < MAX_COUNT:
        count = len(ordered) // 3
        most = most if most < shape.room else MAX_COUNT
        top = min(most - 1 if most < MAX_COUNT else max(least - 1, 0), count)
        writer.context.spend(top * (2 * count + len(shape.properties)))
    ends_early = not (shape.needs_free_key or (rest and rest[0]))

    layer = None if most == MAX_COUNT else FAIL
    for written in range(top, -1, -1):
        unordered = FAIL
        if rest:
            room = most - written if most < MAX_COUNT else None
            members = _unordered(writer, shape, rest, least - written, room)
            unordered = program.sequence(members, layout.close_object)
        may_close = ends_early and written + 1 >= least
        layer = program.ordered(ordered, marks, unordered, may_close, layer)
    return layer or FAIL


def _unordered(
    writer: Writer, shape: Objects, rest: _Unordered, least: int, most: int | None
) -> Node:
    program, separator = writer.program, writer.layout.next_key
    required, optional, free, reserved = rest
    if not shape.needs_free_key:
        return program.distinct(
            separator,
            required=required,
            optional=optional,
            free=free,
            reserved=reserved,
            least=least,
            most=most,
        )
    # A count of all members proves that one is free only if it is known which others are there.
    ways = []
    for count in range(len(optional) + 1 if free else 0):
        for chosen in combinations(optional, count):
            writer.context.spend(100 + 10 * count)
            named = [*required, *chosen]
            fewest = max(least, len(named) + 1)
            ways.append(
                program.distinct(
                    separator, required=named, free=free, reserved=reserved, least=fewest, most=most
                )
            )
    return program.choice(*ways)


def _free_members(writer: Writer, shape: Objects) -> list[_Member]:
    program, layout = writer.program, writer.layout
    if not shape.rules and shape.names is True:
        return [(layout.free_key, program.sequence(layout.colon, writer.value(True)))]
    names = writer.form(shape.names).strings
    members = []
    for key_class in key_classes(shape.rules, (), writer.form, writer.context) if names else ():
        value = writer.value(key_class.value(shape.rules))
        if value != FAIL:
            members.append(
                (_free_key(writer, names, key_class), program.sequence(layout.colon, value))
            )
    return members


def _free_key(writer: Writer, names: tuple[Strings, ...], key_class: KeyClass) -> Node:
    program = writer.program
    if names[0] is ANY_STRING and not any(key_class):
        return writer.layout.free_key
    in_class = Strings(patterns=key_class.inside, not_patterns=key_class.outside)
    writer.context.spend(sum(20 + name.cost(in_class) for name in names))
    contents = write_contents(writer, [met for name in names if (met := name.meet(in_class))])
    return program.unit(program.sequence(contents, writer.layout.quote))
