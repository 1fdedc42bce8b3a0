"""Sorts free keys by which of the `patternProperties` they match."""

from collections.abc import Callable
from functools import reduce
from itertools import filterfalse
from typing import NamedTuple

from guided.constraints.schema.containers import KeyRule, Schema, conjoin
from guided.constraints.schema.context import Context
from guided.constraints.schema.forms import Form
from guided.constraints.schema.scalars import Pattern


class KeyClass(NamedTuple):
    inside: tuple[Pattern, ...] = ()
    outside: tuple[Pattern, ...] = ()

    def value(self, rules: tuple[KeyRule, ...]) -> Schema:
        value: Schema = True
        for rule in rules:
            matched = [schema for pattern, schema in rule.patterns if pattern in self.inside]
            value = reduce(conjoin, matched or [rule.otherwise], value)
        return value


def key_classes(
    rules: tuple[KeyRule, ...],
    other_rules: tuple[KeyRule, ...],
    form_of: Callable[[Schema], Form],
    context: Context,
) -> list[KeyClass]:
    """Disjoint classes that hold every key to which `rules` can give a value."""
    values: dict[Pattern, Schema] = {}
    for rule in rules:
        for pattern, schema in rule.patterns:
            values[pattern] = conjoin(values.get(pattern, True), schema)
    for rule in other_rules:
        for pattern, _ in rule.patterns:
            values.setdefault(pattern, True)
    one_rule = len(rules) == 1 and not other_rules
    classes: list[tuple[KeyClass, Schema]] = [(KeyClass(), True)]
    for pattern, schema in values.items():
        context.spend(len(classes) * (8 + len(values)))
        split = []
        for (inside, outside), value in classes:
            if any(map(pattern.excludes, inside)):
                split.append((KeyClass(inside, outside), value))
                continue
            narrowed = conjoin(value, schema)
            if inside and one_rule and form_of(narrowed) is form_of(value):
                split.append((KeyClass(inside, outside), value))
                continue
            split.append((KeyClass(inside, (*outside, pattern)), value))
            if not form_of(narrowed).is_nothing:
                overlapping = tuple(filterfalse(pattern.excludes, outside))
                split.append((KeyClass((*inside, pattern), overlapping), narrowed))
        classes = split
    return [key_class for key_class, _ in classes]
