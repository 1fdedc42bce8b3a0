"""Writes objects. A key's node starts after its opening quote, so keys differ from the start."""

from itertools import combinations
from typing import NamedTuple

from guided.constraints.schema.containers import CLOSED, Objects
from guided.constraints.schema.forms import admits
from guided.constraints.schema.free_keys import KeyClass, key_classes
from guided.constraints.schema.layout import spelled
from guided.constraints.schema.scalars import ANY_STRING, Strings
from guided.constraints.schema.write_scalars import write_contents
from guided.constraints.schema.writer import Writer
from guided.terms.program import FAIL, MAX_COUNT, Node

_Member = tuple[Node, Node]
"""A key with its closing quote, and the colon with the value."""
_Declared = tuple[Node, Node, bool]
"""A key with its closing quote, its value, and whether it is required."""


class _Unordered(NamedTuple):
    """The keys that come after the ordered ones, in any order."""

    required: list[_Member]
    optional: list[_Member]
    free: list[_Member]
    reserved: Node


def write_object(writer: Writer, shape: Objects) -> Node:
    program, layout = writer.program, writer.layout
    if shape.refusal:
        writer.context.refuse(*shape.refusal)
    colon = program.embed(layout.colon)
    properties, required = shape.properties, shape.required
    declared = () if writer.any_order else shape.declared
    literal, value_of = program.literal, writer.value
    names = None if shape.names is True else writer.form(shape.names)
    is_open = shape.rules is not CLOSED

    ordered: list[_Declared] = []
    rest = _Unordered([], [], [], FAIL)
    reserved = []
    for name in (
        {**dict.fromkeys(declared), **properties} if declared is not properties else properties
    ):
        text = spelled(name)[1:]
        key = literal(text)
        if is_open:
            unescaped = b"\\" not in text
            reserved.append(
                key if unescaped else literal(f'{name}"'.encode(errors="surrogatepass"))
            )
        allowed = names is None or admits(names, name, writer.context)
        value = value_of(properties[name]) if allowed else FAIL
        if value == FAIL:
            if name in required:
                return FAIL
        elif name in declared:
            ordered.append((key, value, name in required))
        else:
            members = rest.required if name in required else rest.optional
            members.append((key, program.sequence(colon, value)))
    if is_open:
        free = _free_members(writer, shape, colon)
        rest = _Unordered(rest.required, rest.optional, free, program.choice(*reserved))

    keys = _keys(writer, shape, ordered, rest, colon)
    body = program.sequence(program.embed(layout.first_key), keys)
    if not (required or shape.least or shape.needs_free_key):
        body = program.choice(program.embed(layout.close_object), body)
    return program.sequence(literal(b"{"), body)


def _keys(
    writer: Writer, shape: Objects, ordered: list[_Declared], rest: _Unordered, colon: Node
) -> Node:
    """One key or more, and the closing brace.

    Each layer is for one count of keys already written. Where no count matters there is only one.
    """
    program = writer.program
    sequence, choice = program.sequence, program.choice
    separator = program.embed(writer.layout.next_key)
    close = program.embed(writer.layout.close_object)
    least, most = shape.least, shape.most
    if not rest.free and most >= len(shape.properties):
        most = MAX_COUNT
    if least <= len(shape.required):
        least = 0
    top = min(most - 1 if most < MAX_COUNT else max(least - 1, 0), len(ordered))
    ends_early = not (rest.required or shape.needs_free_key)

    # The next layer's keys from each position on, last position first.
    later = [FAIL] * (len(ordered) + 1)
    for written in range(top, -1, -1):
        writer.context.spend(len(ordered))
        unordered = FAIL
        if rest.free or rest.required or rest.optional:
            room = most - written if most < MAX_COUNT else None
            members = _unordered(writer, shape, rest, separator, least - written, room)
            unordered = sequence(members, close)
        layer = [unordered]
        if written == top and most == MAX_COUNT:
            later = layer
        chain = FAIL
        may_close = ends_early and written + 1 >= least
        for done, (key, value, is_required) in enumerate(reversed(ordered)):
            if later[done] == FAIL:
                member = sequence(key, colon, value, close) if may_close else FAIL
            elif may_close:
                member = sequence(
                    key, colon, value, choice(close, sequence(separator, later[done]))
                )
            else:
                member = sequence(key, colon, value, separator, later[done])
            if is_required:
                chain, unordered, may_close = member, FAIL, False
            else:
                chain = member if chain == FAIL else choice(member, chain)
            layer.append(chain if unordered == FAIL else choice(chain, unordered))
        later = layer
    return later[-1]


def _unordered(
    writer: Writer, shape: Objects, rest: _Unordered, separator: Node, least: int, most: int | None
) -> Node:
    program = writer.program
    required, optional, free, reserved = rest
    writer.context.spend(len(required) + len(optional) + len(free))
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


def _free_members(writer: Writer, shape: Objects, colon: Node) -> list[_Member]:
    program = writer.program
    classes = [KeyClass()]
    if shape.rules:
        classes = key_classes(shape.rules, (), writer.form, writer.context)
    names = (ANY_STRING,) if shape.names is True else writer.form(shape.names).strings
    members = []
    for key_class in classes if names else ():
        value = writer.value(key_class.value(shape.rules))
        if value != FAIL:
            members.append((_free_key(writer, names, key_class), program.sequence(colon, value)))
    return members


def _free_key(writer: Writer, names: tuple[Strings, ...], key_class: KeyClass) -> Node:
    program = writer.program
    if names[0] is ANY_STRING and not any(key_class):
        return program.embed(writer.layout.free_key)
    in_class = Strings(patterns=key_class.inside, not_patterns=key_class.outside)
    writer.context.spend(sum(20 + name.cost(in_class) for name in names))
    contents = [write_contents(writer, met) for name in names if (met := name.meet(in_class))]
    return program.unit(program.sequence(program.choice(*contents), program.literal(b'"')))
