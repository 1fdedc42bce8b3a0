"""pydantic's own JSON Schema, narrowed wherever its validation is stricter than that schema."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Any

from pydantic import ByteSize, EncodedStr
from pydantic.json_schema import GenerateJsonSchema

from guided.constraints.schema.drafts import DIGITS_ONLY
from guided.constraints.schema.python_types import patterns
from guided.errors import UnsupportedError

Schema = dict[str, Any]

_BOUNDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
}
_SPACE = r"\s\x1c-\x1f\x85"
_TRIMMED = rf"^(?:[^{_SPACE}](?:[\s\S]*[^{_SPACE}])?)?$"
_ASCII = r"^[\x00-\x7f]*$"
# pydantic's classes are Unicode's. Where a pattern leans on one, the characters on which they
# differ from ECMA-262's are left out.
_NEGATED = r"\[\^(?:\\.|[^\]\\])*"
_CLASS_GUARDS = (
    (re.compile(rf"\\[WbB]|(?:{_NEGATED}|\(\?<?!.*)\\w"), _ASCII),
    (re.compile(rf"\\D|(?:{_NEGATED}|\(\?<?!.*)\\d"), r"^[\P{Nd}0-9]*$"),
    (re.compile(r"\\[sS]"), r"^[^\x1c-\x1f\x85\ufeff]*$"),
)
_MAX_FLOAT_MULTIPLE = 10**6
"""pydantic checks a float's step to within 1e-9, which rounding passes further out."""
_MAX_DECIMAL_STEPS = 10**15


def _string(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def _also(schema: Schema, other: Schema) -> Schema:
    """Both, in one schema. The first is not changed, for pydantic shares its dicts."""
    if schema.keys() & other.keys():
        return {**schema, "allOf": [*schema.get("allOf", ()), other]}
    return {**schema, **other}


def _json_number(value: Any) -> int | float:
    return int(value) if not isinstance(value, float) and value == int(value) else float(value)


def _closed(schema: Schema) -> Schema:
    return {"additionalProperties": False, **schema} if "properties" in schema else schema


def _with_plain_integers(schema: Schema) -> Schema:
    types = set(map(type, schema.get("enum", [schema.get("const")])))
    return {**schema, DIGITS_ONLY: True} if int in types and float not in types else schema


class NarrowedSchema(GenerateJsonSchema):
    """pydantic calls the method that is named after each core schema's type."""

    def generate_inner(self, schema: Any) -> Schema:
        result = super().generate_inner(schema)
        validator = schema.get("function", {}).get("function")
        owner = getattr(validator, "__self__", None)
        if owner is ByteSize:
            return {"type": "integer", "minimum": 0, DIGITS_ONLY: True}
        # Bounds that follow a validator, or sit on a union, keep pydantic's names.
        for key in _BOUNDS.keys() & result.keys():
            bound = result.pop(key)
            if not isinstance(bound, int | float):
                raise UnsupportedError(f"{key}={bound} must come before the field's validators")
            result = _also(result, {_BOUNDS[key]: bound})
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

    def model_field_schema(self, schema: Any) -> Schema:
        alias = schema.get("validation_alias")
        if isinstance(alias, list) and not any(
            isinstance(path, list) and len(path) == 1 for path in alias
        ):
            raise UnsupportedError(f"the alias path {alias} has no schema; nest a model instead")
        return super().model_field_schema(schema)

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
        return {**super().int_schema(schema), DIGITS_ONLY: True}

    def literal_schema(self, schema: Any) -> Schema:
        return _with_plain_integers(super().literal_schema(schema))

    def enum_schema(self, schema: Any) -> Schema:
        return _with_plain_integers(super().enum_schema(schema))

    def float_schema(self, schema: Any) -> Schema:
        result = super().float_schema(schema)
        if step := schema.get("multiple_of"):
            is_exact = Decimal(step) == Decimal(str(step))
            reach = float(step) * 2**50 if is_exact else _MAX_FLOAT_MULTIPLE
            result = _also(result, {"minimum": -reach, "maximum": reach})
        return result

    def decimal_schema(self, schema: Any) -> Schema:
        number: Schema = {"type": "number"}
        for key in _BOUNDS.keys() & schema.keys():
            number[_BOUNDS[key]] = _json_number(schema[key])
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
            reach = _json_number(step * _MAX_DECIMAL_STEPS)
            number = _also(number, {"minimum": -reach, "maximum": reach})
            _, step_digits, power = Decimal(str(step)).normalize().as_tuple()
            if step_digits != (1,) or int(power) > 0:
                return number
            checks += rf"(?=-?{self._digits_pattern(max(15 + int(power), 0), -int(power))}$)"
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
        if _BOUNDS.keys() & schema.keys():
            raise UnsupportedError("bounds on a Fraction cannot be enforced; use a Decimal")
        return {"anyOf": [{"type": "number"}, _string(patterns.BY_FORMAT["fraction"])]}

    def str_schema(self, schema: Any) -> Schema:
        result = super().str_schema(schema)
        pattern = result.get("pattern", "")
        flags = getattr(schema.get("pattern"), "flags", 0)
        if flags & re.VERBOSE or (flags & re.IGNORECASE and re.search(r"\[\^|\(\?<?!", pattern)):
            raise UnsupportedError(f"JSON Schema has no flags; write {pattern!r} without them")
        for leans_on_class, guard in _CLASS_GUARDS:
            if leans_on_class.search(pattern):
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
        return result if most is None else {**result, "maxLength": most, "pattern": _ASCII}

    def date_schema(self, schema: Any) -> Schema:
        return _string(patterns.temporal(schema))

    time_schema = datetime_schema = date_schema

    def timedelta_schema(self, schema: Any) -> Schema:
        second = timedelta(seconds=1)
        bounds = {key: schema[key] / second for key in _BOUNDS.keys() & schema.keys()}
        if not bounds:
            return _string(patterns.DURATION)
        # The look-aheads read the count, which ends before its unit.
        return _string(f"PT{patterns.number_bounds(bounds)}(?:0|[1-9][0-9]{{0,8}})S")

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
        bounds = {key: schema[name] for key, name in _BOUNDS.items() if name in schema}
        # Fifteen digits survive the trip through a float.
        digits = (
            patterns.PLAIN_INTEGER if kind == "integer" else "(?=.{1,15}$)" + patterns.PLAIN_DECIMAL
        )
        return _string(patterns.number_bounds(bounds) + digits)
