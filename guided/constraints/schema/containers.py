"""Shapes of arrays and of objects. Their members are schemas, read only when they are needed."""

from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Final, NamedTuple

from guided.constraints.schema.documents import Keywords, Site
from guided.constraints.schema.scalars import Pattern
from guided.terms.program import MAX_COUNT


class Conjunction:
    """The values that fit all of some schemas, and none of some others.

    The parts are schemas as written, or conjunctions of such, so a recursive schema gives rise
    to finitely many keys.
    """

    __slots__ = ("key", "met", "unmet")

    def __init__(self, met: dict[Any, "Schema"], unmet: dict[Any, "Schema"]) -> None:
        self.met = met
        self.unmet = unmet
        self.key = (*met, frozenset(unmet))


Schema = Keywords | bool | Conjunction


def conjoin(first: Schema, second: Schema) -> Schema:
    if first is True or second is False or first is second:
        return second
    if second is True or first is False:
        return first
    met: dict[Any, Schema] = {}
    unmet: dict[Any, Schema] = {}
    for schema in (first, second):
        if isinstance(schema, Conjunction):
            met |= schema.met
            unmet |= schema.unmet
        else:
            met[id(schema)] = schema
    return Conjunction(met, unmet) if met.keys().isdisjoint(unmet) else False


def negate(schema: Schema) -> Schema:
    if isinstance(schema, bool):
        return not schema
    return Conjunction({}, {schema.key if isinstance(schema, Conjunction) else id(schema): schema})


class Refusal(NamedTuple):
    """Why a shape allows too much. It is reported only if the shape is lowered."""

    site: Site
    reason: str


class Contains(NamedTuple):
    """How many items fit the schema, counting from the position `start`."""

    schema: Schema
    least: int = 1
    most: int = MAX_COUNT
    start: int = 0


@dataclass(slots=True, eq=False)
class Arrays:
    prefix: tuple[Schema, ...] = ()
    rest: Schema = True
    least: int = 0
    most: int = MAX_COUNT
    contains: tuple[Contains, ...] = ()
    unique: Site | None = None
    is_constant: bool = False
    """Whether `const` or `enum` alone made this shape."""
    refusal: Refusal | None = None

    def item(self, position: int) -> Schema:
        return self.prefix[position] if position < len(self.prefix) else self.rest

    def meet(self, other: "Arrays") -> "Arrays":
        positions = range(max(len(self.prefix), len(other.prefix)))
        return Arrays(
            tuple(conjoin(self.item(position), other.item(position)) for position in positions),
            conjoin(self.rest, other.rest),
            max(self.least, other.least),
            min(self.most, other.most),
            self.contains + other.contains,
            self.unique or other.unique,
            refusal=self.refusal or other.refusal,
        )

    def with_item(self, position: int, schema: Schema) -> "Arrays":
        """This shape, where that item is there and fits that schema too."""
        return self.meet(Arrays((*[True] * position, schema), least=position + 1))

    @property
    def size(self) -> int:
        return len(self.prefix) + len(self.contains)


class KeyRule(NamedTuple):
    """`patternProperties` and `additionalProperties` of one schema."""

    patterns: tuple[tuple[Pattern, Schema], ...]
    otherwise: Schema

    def matched(self, name: str) -> Iterator[Schema]:
        return (schema for pattern, schema in self.patterns if pattern.matches(name))


CLOSED: Final = (KeyRule((), False),)


@dataclass(slots=True, eq=False)
class Objects:
    properties: Mapping[str, Schema]
    """The named keys, each with all that its value must fit. Any other key is free."""
    declared: Collection[str] = ()
    """The named keys that have a place in the schema's order."""
    required: Collection[str] = ()
    """Some of the named keys."""
    rules: tuple[KeyRule, ...] = ()
    """For the values of free keys."""
    source: Keywords | None = None
    names: Schema = True
    least: int = 0
    most: int = MAX_COUNT
    needs_free_key: bool = False
    is_constant: bool = False
    refusal: Refusal | None = None

    def value(self, name: str) -> Schema:
        schema = self.properties.get(name)
        if schema is None:
            schema = True
            for rule in self.rules:
                matched = list(rule.matched(name)) if rule.patterns else None
                for part in matched or (rule.otherwise,):
                    schema = conjoin(schema, part)
        return schema

    def meet(self, other: "Objects") -> "Objects":
        properties = {**self.properties, **other.properties}
        # A name that one side lacks keeps its schema, unless that side has rules for free keys.
        touched = self.properties.keys() & other.properties.keys()
        for name in properties if self.rules or other.rules else touched:
            properties[name] = conjoin(self.value(name), other.value(name))
        closed = self.rules is CLOSED or other.rules is CLOSED
        return Objects(
            properties,
            required=dict.fromkeys(chain(self.required, other.required)),
            rules=CLOSED if closed else self.rules + other.rules,
            names=conjoin(self.names, other.names),
            least=max(self.least, other.least),
            most=min(self.most, other.most),
            refusal=self.refusal or other.refusal,
        )

    def with_key(self, name: str, schema: Schema, *, required: bool) -> "Objects":
        shape = copy(self)
        shape.properties = {**self.properties, name: schema}
        shape.is_constant = False
        if required:
            shape.required = dict.fromkeys((*self.required, name))
        return shape

    def naming(self, names: Iterator[str]) -> "Objects":
        """The same values, with none of these keys left free."""
        if self.is_constant:
            return self
        return replace(self, properties={**self.properties, **{n: self.value(n) for n in names}})

    @property
    def is_open(self) -> bool:
        return self.rules is not CLOSED

    @property
    def limits_free_keys(self) -> bool:
        return bool(self.rules) or self.names is not True

    @property
    def room(self) -> int:
        """No fewer than the most keys that can be there."""
        return MAX_COUNT if self.is_open else len(self.properties)

    @property
    def rule_size(self) -> int:
        return sum(1 + len(rule.patterns) for rule in self.rules) if self.rules else 0

    @property
    def size(self) -> int:
        return len(self.properties) * (1 + self.rule_size)


ANY_ARRAY: Final = Arrays()
ANY_OBJECT: Final = Objects({})
