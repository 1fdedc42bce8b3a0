"""Reads the keywords that describe a value directly, and checks that they are well formed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any, Final

from guided.constraints.regex import ecma_pattern
from guided.constraints.schema import drafts
from guided.constraints.schema.containers import (
    ANY_ARRAY,
    ANY_OBJECT,
    CLOSED,
    Arrays,
    Contains,
    KeyRule,
    Objects,
    Schema,
    conjoin,
)
from guided.constraints.schema.context import Context
from guided.constraints.schema.documents import Keywords, Site
from guided.constraints.schema.drafts import Draft
from guided.constraints.schema.formats import format_cover, format_fragment, format_verdict
from guided.constraints.schema.forms import (
    EVERYTHING,
    FALSE,
    NULL,
    TRUE,
    Form,
    Holds,
    Logic,
    intersect,
    unite,
)
from guided.constraints.schema.scalars import (
    ANY_NUMBER,
    ANY_STRING,
    BARE_INTEGERS,
    INTEGERS,
    NO_LOWER,
    NO_UPPER,
    MultipleOf,
    Numbers,
    Pattern,
    Strings,
)
from guided.errors import InvalidConstraintError, UnsupportedError
from guided.terms.program import MAX_COUNT

_TYPES: Final = {
    "null": Form(NULL),
    "boolean": Form(TRUE | FALSE),
    "integer": Form(numbers=(INTEGERS,)),
    "number": Form(numbers=(ANY_NUMBER,)),
    "string": Form(strings=(ANY_STRING,)),
    "array": Form(arrays=ANY_ARRAY),
    "object": Form(objects=ANY_OBJECT),
}
_BARE_INTEGER: Final = Form(numbers=(BARE_INTEGERS,))
TYPE_FORMS: Final = {False: _TYPES, True: _TYPES | {"integer": _BARE_INTEGER}}
"""By whether the draft knows integers by their spelling, then by the type's name."""

_BARE_NUMBERS: Final = replace(EVERYTHING, numbers=(BARE_INTEGERS,))
_LISTS: Final = (list, tuple)
_NO_PROPERTIES: Final[dict[str, Schema]] = {}
_SHAPING: Final = drafts.NUMBER | drafts.STRING | drafts.ARRAY | drafts.OBJECT
_FEW: Final = 100
"""Work on fewer keys or constants goes uncounted: the program's size, checked often, bounds it."""
_MAX_POWER: Final = 4000
"""Exact arithmetic on a number beyond ten to this power would be slow."""


class Reader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._invalid = context.documents.invalid
        self._type_lists: dict[tuple[Any, ...], Form] = {}
        self._loosened = False

    def read(self, schema: Keywords, groups: int, draft: Draft) -> Form:
        form = EVERYTHING
        if groups & drafts.TYPE:
            forms, name = TYPE_FORMS[draft.integers_by_spelling], schema["type"]
            if type(name) is str and name in forms and not groups & drafts.NULLABLE:
                form = forms[name]
            else:
                form = self._several_types(schema, draft)
        if groups & drafts.BARE and schema[drafts.DIGITS_ONLY] is True:
            form = _BARE_INTEGER if form is _TYPES["integer"] else self._both(form, _BARE_NUMBERS)
        if groups & _SHAPING:
            form = self._shaped(form, schema, groups, draft)
        if groups & drafts.CONSTANT:
            if "enum" in schema:
                if type(schema["enum"]) not in _LISTS:
                    raise self._invalid(schema, "enum", "enum must be a list of values")
                form = self._both(form, self._constants(schema["enum"], schema, "enum"))
            if "const" in schema and "const" in draft.groups:
                form = self._both(form, self._constants((schema["const"],), schema, "const"))
        return form

    def subschema(self, schema: Keywords, keyword: str) -> Keywords | bool:
        value = schema.get(keyword, True)
        if type(value) is dict or type(value) is bool:
            return value
        raise self._invalid(schema, keyword, f"{keyword} must be a schema: an object or a boolean")

    def subschemas(self, schema: Keywords, keyword: str) -> Sequence[Keywords | bool]:
        values: Sequence[Keywords | bool] = schema[keyword]
        if type(values) not in _LISTS or not {dict, bool}.issuperset(map(type, values)):
            raise self._invalid(schema, keyword, f"{keyword} must be a list of schemas")
        return values

    def named_subschemas(self, schema: Keywords, keyword: str) -> dict[str, Schema]:
        named = schema.get(keyword, _NO_PROPERTIES)
        if type(named) is not dict:
            raise self._invalid(schema, keyword, f"{keyword} must be an object of schemas")
        if len(named) > _FEW:
            self._context.spend(3 * len(named))
        for name, value in named.items():
            if (type(value) is not dict and type(value) is not bool) or type(name) is not str:
                raise self._invalid(
                    named, str(name), f"{keyword} must map strings to schemas: objects or booleans"
                )
        return named

    def names(self, holder: dict[str, Any], key: str) -> dict[str, None]:
        names = holder[key]
        if type(names) in _LISTS:
            for name in names:
                if type(name) is not str:
                    break
            else:
                return dict.fromkeys(names)
        raise self._invalid(holder, key, "this must be a list of the names of keys")

    def item_keywords(self, schema: Keywords, version: int) -> tuple[Sequence[Schema], str]:
        """The schemas of the leading items, and the keyword for the other items."""
        if "prefixItems" in schema and version >= 2020:
            return self.subschemas(schema, "prefixItems"), "items"
        if type(schema.get("items")) in _LISTS:
            return self.subschemas(schema, "items"), "additionalItems"
        return (), "items"

    def _both(self, first: Form, second: Form) -> Form:
        return intersect(first, second, self._context)

    def _shaped(self, types: Form, schema: Keywords, groups: int, draft: Draft) -> Form:
        """Keywords for a type that the schema does not allow are not read."""
        numbers, strings, arrays, objects = (
            types.numbers,
            types.strings,
            types.arrays,
            types.objects,
        )
        self._loosened = False
        if groups & drafts.OBJECT and objects:
            objects = self._objects(schema, groups, draft)
        if groups & drafts.ARRAY and arrays:
            arrays = self._arrays(schema, draft)
        if groups & drafts.STRING and strings:
            strings = self._strings(schema)
        if groups & drafts.NUMBER and numbers:
            numbers = self._numbers(schema, numbers[0])
        return Form(types.words, numbers, strings, arrays, objects, self._loosened)

    def _several_types(self, schema: Keywords, draft: Draft) -> Form:
        forms = TYPE_FORMS[draft.integers_by_spelling]
        names = schema["type"]
        names = tuple(names) if type(names) in _LISTS else (names,)
        for name in names:
            if type(name) is not str or name not in forms:
                shown = repr(name) if type(name) is str else f"a {type(name).__name__}"
                raise self._invalid(schema, "type", f"{shown} is no type; use {', '.join(forms)}")
        if schema.get("nullable") is True:
            names += ("null",)
        key = (draft, *names)
        if key not in self._type_lists:
            self._type_lists[key] = unite([forms[name] for name in names], self._context)
        return self._type_lists[key]

    def _objects(self, schema: Keywords, groups: int, draft: Draft) -> Objects:
        properties = self.named_subschemas(schema, "properties")
        required = self.names(schema, "required") if "required" in schema else _NO_PROPERTIES
        shape = Objects(properties, properties, required, (), schema)
        if "additionalProperties" in schema:
            otherwise = self.subschema(schema, "additionalProperties")
            if otherwise is not True and otherwise != {}:
                shape.rules = CLOSED if otherwise is False else (KeyRule((), otherwise),)
        if groups & drafts.KEY_RULE:
            shape.least = self._least(schema, "minProperties")
            shape.most = self._count(schema, "maxProperties", MAX_COUNT)
            if "propertyNames" in draft.groups:
                shape.names = self.subschema(schema, "propertyNames")
            if self.named_subschemas(schema, "patternProperties"):
                self._add_patterns(shape, schema)
        if not required.keys() <= properties.keys():
            return shape.naming(iter(required))
        return shape

    def _add_patterns(self, shape: Objects, schema: Keywords) -> None:
        written = schema["patternProperties"]
        patterns = tuple(
            (pattern, value)
            for text, value in written.items()
            if (pattern := self._pattern(text, Site(written, text)))
        )
        # An unenforced pattern may match any key, so none is known to be additional.
        complete = len(patterns) == len(written)
        rule = KeyRule(patterns, shape.rules[0].otherwise if shape.rules and complete else True)
        self._context.spend(len(patterns) * len(shape.properties))
        shape.rules = (rule,)
        shape.properties = properties = dict(shape.properties)
        for name in properties:
            for matched in rule.matched(name):
                properties[name] = conjoin(properties[name], matched)

    def _arrays(self, schema: Keywords, draft: Draft) -> Arrays:
        prefix, rest = self.item_keywords(schema, draft.version)
        shape = Arrays(tuple(prefix), self.subschema(schema, rest))
        if "minItems" in schema:
            shape.least = self._least(schema, "minItems")
        if "maxItems" in schema:
            shape.most = self._count(schema, "maxItems", MAX_COUNT)
        if "uniqueItems" in schema:
            if type(schema["uniqueItems"]) is not bool:
                raise self._invalid(schema, "uniqueItems", "uniqueItems must be true or false")
            shape.unique = Site(schema, "uniqueItems") if schema["uniqueItems"] else None
        if "contains" in schema and "contains" in draft.groups:
            least, most = 1, MAX_COUNT
            if "minContains" in draft.groups:
                least = self._count(schema, "minContains", least)
                most = self._count(schema, "maxContains", most)
            if least or most < MAX_COUNT:
                shape.contains = (Contains(self.subschema(schema, "contains"), least, most),)
        return shape

    def _strings(self, schema: Keywords) -> tuple[Strings, ...]:
        least = self._least(schema, "minLength") if "minLength" in schema else 0
        most = self._count(schema, "maxLength", MAX_COUNT)
        patterns: tuple[Pattern, ...] = ()
        for keyword, read in (("pattern", self._pattern), ("format", self._format)):
            if keyword in schema:
                if type(schema[keyword]) is not str:
                    raise self._invalid(schema, keyword, f"{keyword} must be a string")
                if pattern := read(schema[keyword], Site(schema, keyword)):
                    patterns += (pattern,)
        if not (least or patterns or most < MAX_COUNT):
            return (ANY_STRING,)
        return (Strings(least, most, patterns),) if least <= most else ()

    def _pattern(self, text: str, site: Site) -> Pattern | None:
        try:
            pattern = ecma_pattern(text, self._context.work)
        except InvalidConstraintError as error:
            error.pointer = self._context.documents.pointer(site)
            raise
        except UnsupportedError as error:
            self._loosen(site, f"in the pattern, {error}")
            return None
        return Pattern("pattern", text, pattern.fragment, pattern.fragment, pattern.finds, site)

    def _format(self, name: str, site: Site) -> Pattern | None:
        fragment = format_fragment(name)
        if fragment is None:
            return None
        cover = format_cover(name)
        return Pattern("format", name, fragment, cover, partial(format_verdict, name), site)

    def _loosen(self, site: Site, reason: str) -> None:
        self._context.refuse(site, reason)
        self._loosened = True

    def _numbers(self, schema: Keywords, base: Numbers) -> tuple[Numbers, ...]:
        lower, upper, steps = NO_LOWER, NO_UPPER, base.steps
        # Draft 4 has flags where later drafts have numbers. Either is clear in any draft.
        above, below = schema.get("exclusiveMinimum", False), schema.get("exclusiveMaximum", False)
        if "minimum" in schema:
            lower = (self._number(schema, "minimum"), above is True)
        if "maximum" in schema:
            upper = (self._number(schema, "maximum"), below is not True)
        if type(above) is not bool:
            lower = max(lower, (self._number(schema, "exclusiveMinimum"), True))
        if type(below) is not bool:
            upper = min(upper, (self._number(schema, "exclusiveMaximum"), False))
        if "multipleOf" in schema:
            step = MultipleOf(self._number(schema, "multipleOf"))
            if step <= 0 or step.is_infinite():
                raise self._invalid(schema, "multipleOf", "multipleOf must be greater than 0")
            step.site = Site(schema, "multipleOf")
            steps += (step,)
        if lower >= upper or lower[0] == NO_UPPER[0] or upper[0] == NO_LOWER[0]:
            return ()
        lower = lower if lower[0].is_finite() else NO_LOWER
        upper = upper if upper[0].is_finite() else NO_UPPER
        return (Numbers(lower, upper, steps, (), base.bare),)

    def _number(self, schema: Keywords, keyword: str) -> Decimal:
        number = self._exact(schema[keyword])
        if number is None:
            raise self._invalid(schema, keyword, f"{keyword} must be a number")
        return number

    def _exact(self, value: Any) -> Decimal | None:
        """A float stands for its shortest decimal, which is what its author wrote."""
        if type(value) is float:
            return None if math.isnan(value) else Decimal(repr(value))
        if type(value) is int and value.bit_length() < _MAX_POWER * 3:
            return Decimal(value)
        if type(value) not in (int, Decimal):
            return None
        if type(value) is Decimal and abs(value.adjusted()) + len(str(value)) < _MAX_POWER:
            return None if value.is_nan() else value
        raise self._context.limits.exceeded("max_size")

    def _count(self, schema: Keywords, keyword: str, default: int) -> int:
        count = schema.get(keyword, default)
        if type(count) is not int:
            number = self._exact(count)
            whole = number is not None and number.is_finite() and number == int(number)
            count = int(count) if whole else -1
        if count < 0:
            raise self._invalid(schema, keyword, f"{keyword} must be a whole number, 0 or more")
        return count if count < MAX_COUNT else MAX_COUNT

    def _least(self, schema: Keywords, keyword: str) -> int:
        least = self._count(schema, keyword, 0)
        if least < MAX_COUNT:
            return least
        self._loosen(Site(schema, keyword), f"no output can be that long; lower {keyword}")
        return 0

    def _constants(self, values: Sequence[Any], schema: Keywords, keyword: str) -> Form:
        if len(values) > _FEW:
            self._context.spend(len(values) // 2)
        words = 0
        strings: dict[str, None] = {}
        numbers: dict[Decimal, None] = {}
        arrays: list[Arrays] = []
        objects: list[Objects] = []
        for value in values:
            if type(value) is str:
                strings[value] = None
            elif value is None or type(value) is bool:
                words |= NULL if value is None else TRUE if value else FALSE
            elif type(value) in _LISTS:
                self._context.spend(10)
                items = tuple(self._constant(item, schema, keyword) for item in value)
                arrays.append(Arrays(items, False, len(items), len(items), is_constant=True))
            elif type(value) is dict and {str}.issuperset(map(type, value)):
                self._context.spend(10)
                members = {key: self._constant(value[key], schema, keyword) for key in value}
                objects.append(Objects(members, members, members, CLOSED, is_constant=True))
            elif (number := self._exact(value)) is not None and number.is_finite():
                numbers[number] = None
            else:
                raise self._invalid(schema, keyword, f"{keyword} may hold JSON values only")
        return Form(
            words,
            (Numbers(among=tuple(numbers)),) if numbers else (),
            (Strings(among=tuple(strings)),) if strings else (),
            Logic(Holds.ANY, tuple(arrays)) if arrays else None,
            Logic(Holds.ANY, tuple(objects)) if objects else None,
        )

    def _constant(self, value: Any, schema: Keywords, keyword: str) -> Keywords:
        """The schema of a constant's member. Faults in it are reported at the outer keyword."""
        self._context.spend(10)
        return self._context.documents.derive({"enum": (value,)}, Site(schema, keyword))
