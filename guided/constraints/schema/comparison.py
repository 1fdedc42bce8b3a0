"""Compares two arrays' or two objects' shapes: can both fit, and how can just the first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Protocol

from guided.constraints.schema.containers import (
    ANY_ARRAY,
    ANY_OBJECT,
    Arrays,
    Contains,
    Objects,
    Refusal,
    Schema,
    conjoin,
    negate,
)
from guided.constraints.schema.context import Context
from guided.constraints.schema.documents import Site
from guided.constraints.schema.forms import Form, admits, constant_items
from guided.constraints.schema.free_keys import key_classes
from guided.terms.program import MAX_COUNT


class Members(Protocol):
    """Answers questions about the schemas of keys and items."""

    form: Callable[[Schema], Form]

    def is_empty(self, schema: Schema, /) -> bool: ...


class Comparison:
    def __init__(self, members: Members, context: Context) -> None:
        self._members = members
        self._context = context

    def impossible(self, shape: Arrays | Objects) -> bool:
        """True only if surely nothing fits."""
        if isinstance(shape, Objects):
            if self.disjoint(shape, ANY_OBJECT):
                return True
            return any(self._members.is_empty(shape.properties[name]) for name in shape.required)
        positions = range(min(shape.least, len(shape.prefix) + 1))
        return self.disjoint(shape, ANY_ARRAY) or any(
            self._members.is_empty(shape.item(position)) for position in positions
        )

    def disjoint(self, first: Any, second: Any) -> bool:
        """True only if surely nothing fits both."""
        least, most = max(first.least, second.least), min(first.most, second.most)
        if least > most:
            return True
        if isinstance(first, Arrays):
            positions = range(min(least, max(len(first.prefix), len(second.prefix)) + 1))
            pairs = [(first.item(position), second.item(position)) for position in positions]
            if self._lacks_items(first, second) or self._lacks_items(second, first):
                return True
        else:
            required = {**dict.fromkeys(second.required), **dict.fromkeys(first.required)}
            if len(required) > most or least > min(first.room, second.room):
                return True
            self._context.spend(len(required) * (first.rule_size + second.rule_size))
            pairs = [(first.value(name), second.value(name)) for name in required]
        self._context.spend(3 + len(pairs))
        shared = []
        for one, other in pairs:
            if one is False or other is False:
                return True
            if one is not True and other is not True:
                shared.append(conjoin(one, other))
        # Most pairs differ in a constant or a type, which shows without looking deeper.
        if any(self._members.form(schema).is_nothing for schema in shared):
            return True
        return any(map(self._members.is_empty, shared))

    def _lacks_items(self, wanting: Arrays, offering: Arrays) -> bool:
        items = (*offering.prefix, offering.rest)
        self._context.spend(len(items) * len(wanting.contains))
        return any(
            contains.least > min(contains.most, offering.most)
            or all(self._members.is_empty(conjoin(item, contains.schema)) for item in items)
            for contains in wanting.contains
            if contains.least
        )

    def keeps_named_keys(self, shape: Any, other: Any) -> bool:
        """Whether `other` speaks of named keys only, and `shape` surely meets all it says."""
        return (
            isinstance(other, Objects)
            and not (other.limits_free_keys or other.least or other.most < MAX_COUNT)
            and all(name in shape.required for name in other.required)
            and all(
                self._outside(shape.value(name), schema) is False
                for name, schema in other.properties.items()
            )
        )

    def violations(self, shape: Any, other: Any) -> list[Any]:
        """Shapes whose union is `shape` less `other`. `other` is as written in a schema."""
        if isinstance(shape, Arrays):
            ways: list[Any] = [*self._item_violations(shape, other)]
            fewest, room = shape.least, shape.most
        else:
            ways = [*self._key_violations(shape, other)]
            fewest, room = max(shape.least, len(shape.required)), min(shape.most, shape.room)
        if fewest < other.least:
            ways.append(replace(shape, most=min(shape.most, other.least - 1), is_constant=False))
        if other.most < room:
            ways.append(replace(shape, least=max(shape.least, other.most + 1), is_constant=False))
        self._context.spend(3 + other.size + len(ways) * (8 + shape.size // 8))
        return ways

    def _outside(self, schema: Schema, other: Schema) -> Schema:
        difference = conjoin(schema, negate(other))
        return False if self._members.is_empty(difference) else difference

    def _item_violations(self, shape: Arrays, other: Arrays) -> Iterator[Arrays]:
        start = max(len(shape.prefix), len(other.prefix))
        for position in range(min(start, shape.most)):
            wrong = self._outside(shape.item(position), other.item(position))
            if wrong is not False:
                self._context.spend(start)
                yield shape.with_item(position, wrong)
        if start < shape.most and self._outside(shape.rest, other.rest) is not False:
            if self._members.is_empty(conjoin(shape.rest, other.rest)):
                yield shape.meet(Arrays(least=start + 1))
            else:
                yield shape.meet(Arrays(contains=(Contains(negate(other.rest), start=start),)))
        for schema, least, most, _ in other.contains:
            if least:
                yield shape.meet(Arrays(contains=(Contains(schema, 0, least - 1),)))
            if most < MAX_COUNT:
                yield shape.meet(Arrays(contains=(Contains(schema, most + 1),)))
        if other.unique and not shape.unique and shape.most > 1:
            yield from self._repeating(shape, other, other.unique)

    def _repeating(self, shape: Arrays, other: Arrays, site: Site) -> Iterator[Arrays]:
        """An item that does not fit `other` breaks it anyway, so only those that do matter."""
        constants = constant_items(shape.meet(other), site, self._members.form, self._context)
        if constants is None:
            reason = (
                "under not, if or oneOf, this would need an item to repeat, which is enforced "
                "only over constants; drop uniqueItems here, or list the items in an enum"
            )
            yield shape.meet(Arrays(least=2, refusal=Refusal(site, reason)))
        for constant in constants or ():
            yield shape.meet(Arrays(contains=(Contains(constant, 2),)))

    def _key_violations(self, shape: Objects, other: Objects) -> Iterator[Objects]:
        """Each way meets `other` on the keys before its own, so no object is in two of them."""
        names = self._members.form(other.names)
        named = {**other.properties, **shape.properties} if other.limits_free_keys else None
        keys = []
        for name in named or other.properties:
            self._context.spend(2 + shape.rule_size + other.rule_size)
            value, wanted = shape.value(name), other.value(name)
            if other.names is not True and value is not False:
                allowed = admits(names, name, self._context)
                if allowed is None or names.loose:
                    yield _refused(shape, other, "propertyNames")
                wanted = wanted if allowed else False
            wrong = self._outside(value, wanted)
            if wrong is not False or (name in other.required and name not in shape.required):
                right = conjoin(value, wanted)
                keys.append((name, wrong, False if self._members.is_empty(right) else right))
        # A key whose mere presence decides is often a discriminator, which settles other rivals.
        for name, wrong, right in sorted(keys, key=lambda key: key[2] is not False):
            needed = name in other.required
            yield shape.with_key(name, wrong, required=not needed)
            shape = shape.with_key(
                name, shape.value(name) if wrong is False else right, required=needed
            )
        if other.limits_free_keys and shape.is_open:
            yield from self._free_key_violations(shape, other)

    def _free_key_violations(self, shape: Objects, other: Objects) -> Iterator[Objects]:
        """Exact where every free key breaks `other`, or where none does."""
        members = self._members
        if members.form(self._outside(shape.names, other.names)).strings:
            if members.form(conjoin(shape.names, other.names)).strings:
                yield _refused(shape, other, "propertyNames")
            else:
                yield _with_free_key(shape)
            return
        values = [
            (value, key_class.value(other.rules))
            for key_class in key_classes(shape.rules, other.rules, members.form, self._context)
            if not members.is_empty(value := key_class.value(shape.rules))
        ]
        if all(self._outside(*pair) is False for pair in values):
            return
        if all(members.is_empty(conjoin(*pair)) for pair in values):
            yield _with_free_key(shape)
        else:
            patterned = any(rule.patterns for rule in other.rules)
            yield _refused(
                shape, other, "patternProperties" if patterned else "additionalProperties"
            )


def _with_free_key(shape: Objects) -> Objects:
    return shape if shape.needs_free_key else replace(shape, needs_free_key=True)


def _refused(shape: Objects, other: Objects, keyword: str) -> Objects:
    reason = (
        f"under not, if or oneOf, this would need some undeclared key to break {keyword}, which "
        "cannot be enforced; set additionalProperties to false, or tell branches apart by a "
        "required const"
    )
    return replace(
        shape, refusal=Refusal(Site(other.source or {}, keyword), reason), is_constant=False
    )
