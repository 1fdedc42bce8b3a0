"""Constraints that pydantic checks with a function, after the value is validated.

It does that where a constraint follows a validator or sits on a union, and publishes it under a
keyword that often has no effect. So such rules are moved down to the types that they concern.
"""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from guided.constraints.schema.python_types.patterns import Core
from guided.errors import UnsupportedError

BOUNDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
}
_KEYWORDS = {
    **{rule: (keyword,) for rule, keyword in BOUNDS.items()},
    "min_length": ("minLength", "minItems", "minProperties"),
    "max_length": ("maxLength", "maxItems", "maxProperties"),
}
_DIGIT_RULES = ("max_digits", "decimal_places")
_SIZED = ("str", "bytes", "list", "tuple", "set", "frozenset", "dict")
_KINDS_BY_BOUND: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((int, float, Decimal), ("int", "float", "decimal")),
    **{kind: (kind.__name__,) for kind in (date, time, datetime, timedelta)},
}
_INNER_KEYS = {
    **dict.fromkeys(("function-before", "function-after", "function-wrap"), "schema"),
    "lax-or-strict": "lax_schema",
    "json-or-python": "json_schema",
}
_OWN_SCHEMA_KEYS = ("pydantic_js_functions", "pydantic_js_annotation_functions")


def validator_of(core: Core) -> Any:
    return core["function"]["function"] if core["type"].startswith("function-") else None


def without_late_rules(core: Core) -> tuple[Core, dict[str, Any]]:
    """A core schema to publish instead, and keywords for the rules that found no place in it."""
    check = validator_of(core)
    if not (isinstance(check, partial) and check.func.__module__.startswith("pydantic.")):
        return core, {}
    rules = {r: value for r, value in check.keywords.items() if r in _KEYWORDS or r in _DIGIT_RULES}
    if not rules:
        return core, {}
    inner = core["schema"]
    keywords: dict[str, Any] = {}
    metadata = core.get("metadata", {})
    updates = dict(metadata.get("pydantic_js_updates", {}))
    for rule, value in rules.items():
        for keyword in (rule, *_KEYWORDS.get(rule, ())):
            updates.pop(keyword, None)
        inner, placed = _with_rule(inner, rule, value)
        if not placed:
            if rule not in _KEYWORDS or not isinstance(value, int | float):
                raise UnsupportedError(
                    f"{rule}={value} cannot be enforced here; put it on the type"
                )
            keywords |= dict.fromkeys(_KEYWORDS[rule], value)
    metadata = {**metadata, "pydantic_js_updates": updates}
    return {**core, "schema": inner, "metadata": metadata}, keywords


def _with_rule(core: Any, rule: str, value: Any) -> tuple[Core, bool]:
    """A changed copy, and whether its JSON Schema surely has the rule for every type in it."""
    changed, placed = _moved_down(core, rule, value)
    metadata = core.get("metadata", {})
    return changed, placed and not any(map(metadata.get, _OWN_SCHEMA_KEYS))


def _moved_down(core: Any, rule: str, value: Any) -> tuple[Core, bool]:
    kind = core["type"]
    copy = {key: item for key, item in core.items() if key != "ref"}
    if kind == "nullable":  # the check raises on None
        return _with_rule(core["schema"], rule, value)
    if kind == "union":
        choices = (choice[0] if isinstance(choice, tuple) else choice for choice in core["choices"])
        changed, placed = zip(*(_with_rule(choice, rule, value) for choice in choices), strict=True)
        return {**copy, "choices": list(changed)}, all(placed)
    if kind in _INNER_KEYS:
        inner, took = _with_rule(core[_INNER_KEYS[kind]], rule, value)
        return {**copy, _INNER_KEYS[kind]: inner}, took
    if kind == "chain":
        first, took = _with_rule(core["steps"][0], rule, value)
        return {**copy, "steps": [first, *core["steps"][1:]]}, took
    if kind not in _kinds(rule, value) or (rule == "multiple_of" and rule in core):
        return core, False
    if rule == "multiple_of" and kind == "float" and value * 2**20 % 1:
        raise UnsupportedError(
            f"here pydantic checks multiple_of={value} with no tolerance; put it on the float"
        )
    tighter = max if rule in ("gt", "ge", "min_length") else min
    return {**copy, rule: value if core.get(rule) is None else tighter(core[rule], value)}, True


def _kinds(rule: str, value: Any) -> tuple[str, ...]:
    """The types of core schema that can hold the rule."""
    if rule in BOUNDS:
        return _KINDS_BY_BOUND.get(type(value), ())
    return ("decimal",) if rule in _DIGIT_RULES else _SIZED
