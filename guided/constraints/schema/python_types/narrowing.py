"""pydantic's own JSON Schema, narrowed wherever its validation is stricter than that schema."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from pydantic import ByteSize, EncodedStr
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaValidator, to_jsonable_python

from guided.constraints.schema.drafts import DIGITS_ONLY
from guided.constraints.schema.python_types import dialects, patterns
from guided.constraints.schema.python_types.late_rules import (
    BOUNDS,
    validator_of,
    without_late_rules,
)
from guided.errors import UnsupportedError

Schema = dict[str, Any]

_SPACE = r"\s\x1c-\x1f\x85"
_TRIMMED = rf"^(?:[^{_SPACE}](?:[\s\S]*[^{_SPACE}])?)?$"
_MAX_FLOAT_MULTIPLE = 10**6
"""pydantic checks a float's step to within 1e-9, which rounding passes further out."""
_FLOAT_DIGITS = 15
"""So many digits survive the trip through a float, by which pydantic reads a JSON number."""
_MIRRORED = {"gt": "lt", "ge": "le", "lt": "gt", "le": "ge"}
_UNHASHABLE = ("list", "set", "dict", "typed-dict")


def _string(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def _also(schema: Schema, other: Schema) -> Schema:
    """Both, in one schema. The first is not changed, for pydantic shares its dicts."""
    if schema.keys() & other.keys():
        return {**schema, "allOf": [*schema.get("allOf", ()), other]}
    return {**schema, **other}


def _json_number(value: Any) -> int | float:
    return int(value) if not isinstance(value, float) and value == int(value) else float(value)


def _float_inside(rule: str, bound: Decimal) -> int | float:
    """The bound, or if no float is written so, the next one within it."""
    nearest, is_lower = _json_number(bound), rule in ("gt", "ge")
    written = Decimal(repr(nearest))
    if written == bound or (written > bound) == is_lower:
        return nearest
    return math.nextafter(nearest, math.inf if is_lower else -math.inf)


def _with_typed_bounds(schema: Any) -> Any:
    """pydantic reads a bound as it would a value, so a date may be given as a string."""
    kind, typed = schema["type"], dict(schema)
    for rule in BOUNDS.keys() & schema.keys():
        bound = schema[rule]
        if bound == (-math.inf if rule in ("gt", "ge") else math.inf):
            del typed[rule]
        elif not (kind in ("int", "float") and isinstance(bound, int | float)):
            typed[rule] = SchemaValidator({"type": kind}).validate_python(bound)
    return typed


def _check_readable(values: Sequence[Any]) -> None:
    for value in values:
        if to_jsonable_python(value, serialize_unknown=True) != value:
            raise UnsupportedError(
                f"pydantic cannot read the constant {value!r} from JSON; use a string or a number, "
                "or for a Literal of enum members derive the enum from str or int"
            )


def _closed(schema: Schema) -> Schema:
    return {"additionalProperties": False, **schema} if "properties" in schema else schema


def _with_plain_integers(schema: Schema) -> Schema:
    types = set(map(type, schema.get("enum", [schema.get("const")])))
    return {**schema, DIGITS_ONLY: True} if int in types and float not in types else schema


class NarrowedSchema(GenerateJsonSchema):
    """pydantic calls the method that is named after each core schema's type."""

    def generate_inner(self, schema: Any) -> Schema:
        published: Any
        published, keywords = without_late_rules(schema)
        result = super().generate_inner(published)
        owner = getattr(validator_of(schema), "__self__", None)
        if owner is ByteSize:
            return self.generate_inner(schema["schema"]["choices"][-1])  # not the one with a unit
        if keywords:
            result = _also(result, keywords)
        name = result.get("format")
        if name in patterns.BY_FORMAT:
            pattern = patterns.BY_FORMAT[name]
            if isinstance(owner, EncodedStr):
                pattern = patterns.BASE64_OF_ASCII
                pattern = pattern.replace("+/", "_-") if name == "base64url" else pattern
            result = {key: value for key, value in result.items() if key != "format"}
            return _also(result, {"pattern": f"^(?:{pattern})$"})
        if name == "zoneinfo":
            from zoneinfo import available_timezones

            return {"enum": sorted(available_timezones())}
        return result

    def model_schema(self, schema: Any) -> Schema:
        return _closed(super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> Schema:
        return _closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> Schema:
        return _closed(super().typed_dict_schema(schema))

    def model_fields_schema(self, schema: Any) -> Schema:
        result = super().model_fields_schema(schema)
        if "extras_keys_schema" not in schema:
            return result
        extra = self._as_key(self.generate_inner(schema["extras_keys_schema"]))
        return _also(
            result, {"propertyNames": {"anyOf": [{"enum": [*result["properties"]]}, extra]}}
        )

    def field_is_present(self, field: Any) -> bool:
        return field.get("init") is not False and super().field_is_present(field)

    def _named_required_fields_schema(self, named_required_fields: Sequence[Any]) -> Schema:
        """The fields of a model, a dataclass or a `TypedDict`."""
        result = super()._named_required_fields_schema(named_required_fields)
        keys: dict[str, str] = {}
        other_names = set()
        for name, required, field in named_required_fields:
            alias = field.get("validation_alias", name)
            paths = [[alias]] if isinstance(alias, str) else alias
            paths = paths if isinstance(paths[0], list) else [paths]
            if all(len(path) > 1 for path in paths):
                raise UnsupportedError(
                    f"the alias path {alias} has no schema; nest a model instead"
                )
            key = self._get_alias_name(field, name)
            if required and key not in result["properties"]:
                raise UnsupportedError(f"{name} is left out of the schema; give it a default")
            if keys.setdefault(key, name) != name:
                raise UnsupportedError(f"{keys[key]} and {name} both read {key!r}; change an alias")
            other_names |= {name, *(path[0] for path in paths)}
        # An extra key under another of a field's names would be validated as that field.
        if self._config.extra == "allow" and (barred := other_names - result["properties"].keys()):
            result["propertyNames"] = {"not": {"enum": sorted(barred)}}
        return result

    def tagged_union_schema(self, schema: Any) -> Schema:
        """The tag picks the member, so it must be written even if it has a default."""
        result = super().tagged_union_schema(schema)
        union: Schema = {"anyOf": result["oneOf"]}
        if "discriminator" in result:
            union["required"] = [result["discriminator"]["propertyName"]]
        return union

    def chain_schema(self, schema: Any) -> Schema:
        """String constraints that follow a validator are later steps of a chain."""
        result = super().chain_schema(schema)
        for step in schema["steps"][1:]:
            if (inner := step.get("schema", step))["type"] == "str":
                rules = self.str_schema(inner)
                result = _also(result, {key: rules[key] for key in rules if key != "type"})
        return result

    def int_schema(self, schema: Any) -> Schema:
        return {**super().int_schema(_with_typed_bounds(schema)), DIGITS_ONLY: True}

    def literal_schema(self, schema: Any) -> Schema:
        _check_readable(schema["expected"])
        return _with_plain_integers(super().literal_schema(schema))

    def enum_schema(self, schema: Any) -> Schema:
        if not schema.get("missing"):
            _check_readable([member.value for member in schema["members"]])
        result = _with_plain_integers(super().enum_schema(schema))
        if result.get("type") == "integer" and not issubclass(schema["cls"], int):
            del result["type"]  # so `_as_key` knows that pydantic reads no digits from a string
        return result

    def float_schema(self, schema: Any) -> Schema:
        schema = _with_typed_bounds(schema)
        result = super().float_schema(schema)
        # An integer within a bound may still be rounded onto it.
        for rule, inclusive, inward in (("gt", "minimum", math.inf), ("lt", "maximum", -math.inf)):
            if 2**53 <= abs(result.get(BOUNDS[rule], 0)) < math.inf:
                result = _also(result, {inclusive: math.nextafter(schema[rule], inward)})
        if step := schema.get("multiple_of"):
            is_exact = Decimal(step) == Decimal(str(step))
            reach = float(step) * 2**50 if is_exact else _MAX_FLOAT_MULTIPLE
            result = _also(result, {"minimum": -reach, "maximum": reach})
        return result

    def decimal_schema(self, schema: Any) -> Schema:
        schema = _with_typed_bounds(schema)
        number: Schema = {"type": "number"}
        for rule in _MIRRORED.keys() & schema.keys():
            number[BOUNDS[rule]] = _float_inside(rule, schema[rule])
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        checks = patterns.number_bounds(schema)
        if places is not None:
            checks += rf"(?!.*\.[0-9]{{{places + 1}}})"
            number = _also(number, {"multipleOf": float(f"1e-{places}")})
        if digits is not None:
            splits = range(digits + 1) if places is None else [min(places, digits)]
            number["anyOf"] = [self._digits(digits - after, after) for after in splits]
            forms = [self._digits_pattern(digits - after, after) for after in splits]
            checks += f"(?=-?(?:{'|'.join(forms)})$)"
        if step := schema.get("multiple_of"):
            _, step_digits, power = step.normalize().as_tuple()
            reach = _json_number(Decimal(1).scaleb(_FLOAT_DIGITS + int(power)))
            limits = {"multipleOf": _json_number(step), "minimum": -reach, "maximum": reach}
            number = _also(number, limits)
            if step_digits != (1,) or int(power) > 0:
                return number
            before = max(_FLOAT_DIGITS + int(power), 0)
            checks += rf"(?=-?{self._digits_pattern(before, -int(power))}$)"
        return {"anyOf": [number, _string(checks + patterns.PLAIN_DECIMAL)]}

    @staticmethod
    def _digits(before: int, after: int) -> Schema:
        schema: Schema = {"multipleOf": float(f"1e-{after}")}
        schema |= {"exclusiveMinimum": -(10**before), "exclusiveMaximum": 10**before}
        # pydantic counts the lone zero of `0` as a digit before the point.
        return schema if before else {**schema, "not": {"const": 0}}

    @staticmethod
    def _digits_pattern(before: int, after: int) -> str:
        fraction = rf"\.[0-9]{{1,{after}}}" if after else "(?!)"
        return f"[0-9]{{1,{before}}}(?:{fraction})?" if before else f"0{fraction}"

    def complex_schema(self, schema: Any) -> Schema:
        return _string(patterns.COMPLEX)

    def fraction_schema(self, schema: Any) -> Schema:
        if BOUNDS.keys() & schema.keys():
            raise UnsupportedError("bounds on a Fraction cannot be enforced; use a Decimal")
        return {"anyOf": [{"type": "number"}, _string(patterns.BY_FORMAT["fraction"])]}

    def str_schema(self, schema: Any) -> Schema:
        # Older versions of pydantic do not publish the lengths in a model's settings.
        least, most = self._config.str_min_length or None, self._config.str_max_length
        lengths = {"min_length": least, "max_length": most}
        schema = {rule: count for rule, count in lengths.items() if count is not None} | schema
        result = super().str_schema(schema)
        pattern = result.get("pattern", "")
        flags = getattr(schema.get("pattern"), "flags", 0)
        engine = schema.get("regex_engine", self._config.regex_engine)
        rust = engine != "python-re" and not isinstance(schema.get("pattern"), re.Pattern)
        for guard in dialects.guards(pattern, flags, rust=rust) if pattern else ():
            result = _also(result, {"pattern": guard})
        strips = schema.get("strip_whitespace", self._config.str_strip_whitespace)
        if strips and (pattern or result.get("minLength")):
            result = _also(result, {"pattern": _TRIMMED})
        return result

    def bytes_schema(self, schema: Any) -> Schema:
        least, most = schema.get("min_length", 0), schema.get("max_length")
        encoding = self._config.val_json_bytes
        if encoding == "hex":
            return _string(f"(?:[0-9A-Fa-f]{{2}}){{{least},{'' if most is None else most}}}")
        if encoding == "base64":
            result = _string(patterns.BY_FORMAT["base64url"])
            result["minLength"] = (least + 4) // 3 * 4 if least else 0
            return result if most is None else {**result, "maxLength": most // 3 * 4}
        result = {"type": "string", "minLength": least}
        # The limit counts bytes, and a schema counts characters.
        return result if most is None else {**result, "maxLength": most, "pattern": dialects.ASCII}

    def date_schema(self, schema: Any) -> Schema:
        return _string(patterns.temporal(_with_typed_bounds(schema)))

    time_schema = datetime_schema = date_schema

    def timedelta_schema(self, schema: Any) -> Schema:
        schema, second = _with_typed_bounds(schema), timedelta(seconds=1)
        bounds = {key: schema[key] / second for key in BOUNDS.keys() & schema.keys()}
        if not bounds:
            return _string(patterns.DURATION)
        # The look-aheads read the count, which ends before its unit.
        mirrored = {_MIRRORED[rule]: -bound for rule, bound in bounds.items()}
        count = "[1-9][0-9]{0,8}"
        return _string(
            f"PT{patterns.number_bounds(bounds)}(?:0|{count})S"
            f"|-PT{patterns.number_bounds(mirrored)}{count}S"
        )

    def uuid_schema(self, schema: Any) -> Schema:
        version = schema.get("version")
        return _string(patterns.uuid(version)) if version else super().uuid_schema(schema)

    def url_schema(self, schema: Any) -> Schema:
        result = _string(patterns.url(schema))
        if "max_length" in schema:
            result["maxLength"] = schema["max_length"]
        return result

    multi_host_url_schema = url_schema

    def json_schema(self, schema: Any) -> Schema:
        raise UnsupportedError("JSON inside a string cannot be enforced; use the inner type itself")

    def set_schema(self, schema: Any) -> Schema:
        item = schema.get("items_schema", {})
        if item.get("type") in _UNHASHABLE or item.get("cls", object).__hash__ is None:
            raise UnsupportedError("a set's items must be hashable; freeze them, or use a list")
        result = self.list_schema(schema)
        items = result.get("items") or {"type": ["string", "number", "boolean", "null"]}
        resolved = self.get_schema_from_definitions(items["$ref"]) if "$ref" in items else items
        is_simple = resolved and (
            "enum" in resolved or resolved.get("type") in ("string", "integer")
        )
        # pydantic drops repeats, so they matter only to a least size.
        unique = bool(is_simple) or result.get("minItems", 0) > 1
        return {**result, "items": items, "uniqueItems": unique}

    frozenset_schema = set_schema

    def dict_schema(self, schema: Any) -> Schema:
        result: Schema = {"type": "object"}
        if "values_schema" in schema:
            result["additionalProperties"] = self.generate_inner(schema["values_schema"])
        if "keys_schema" in schema:
            keys = self._as_key(self.generate_inner(schema["keys_schema"]))
            if keys not in ({}, {"type": "string"}):
                result["propertyNames"] = keys
        self.update_with_validations(result, schema, self.ValidationsMapping.object)
        return result

    frozendict_schema = ordered_dict_schema = dict_schema

    def counter_schema(self, schema: Any) -> Schema:
        return self.dict_schema({"values_schema": {"type": "int"}, **schema})

    def _as_key(self, schema: Schema) -> Schema:
        """A key is a string, from which pydantic reads a number or a boolean."""
        if "$ref" in schema:
            target = self.get_schema_from_definitions(schema["$ref"]) or {}
            if "enum" in target and target.get("type") == "integer":
                return {"enum": [str(value) for value in target["enum"]]}
            return schema if "enum" in target else self._as_key(target)
        if "anyOf" in schema:
            return {**schema, "anyOf": [self._as_key(option) for option in schema["anyOf"]]}
        kind = schema.get("type")
        if "enum" in schema or "const" in schema or kind not in ("boolean", "integer", "number"):
            return schema
        if kind == "boolean":
            return {"enum": ["true", "false"]}
        if "multipleOf" in schema:
            raise UnsupportedError("multiple_of on a key cannot be enforced; use a Literal of str")
        bounds = {key: schema[name] for key, name in BOUNDS.items() if name in schema}
        short_decimal = f"(?=.{{1,{_FLOAT_DIGITS}}}$){patterns.PLAIN_DECIMAL}"
        digits = patterns.PLAIN_INTEGER if kind == "integer" else short_decimal
        return _string(patterns.number_bounds(bounds) + digits)
