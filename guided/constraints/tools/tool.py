"""One tool, from an OpenAI-style definition or from a Python function's signature."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import field, make_dataclass
from functools import cached_property
from typing import Any, get_type_hints

from guided.constraints.compose import Assembly
from guided.constraints.free_text import checked_text
from guided.constraints.schema import JsonSchema
from guided.constraints.schema.python_types import adapter_of
from guided.errors import GuidedError, InvalidConstraintError
from guided.terms.program import Node

_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}
_SCALARS = (str, int, float, bool, type(None))


class Tool:
    def __init__(self, source: Mapping[str, Any] | Callable[..., Any]) -> None:
        self._source = source
        fields = _fields_of(source)
        self.name = checked_text(fields.get("name"), 'a tool\'s "name"')
        self.spelling = json.dumps(self.name, ensure_ascii=False)[1:-1]
        try:
            self._fields = json.dumps(fields | {"parameters": None})
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidConstraintError(
                f"the definition of the tool {self.name!r} must hold only JSON values ({error})"
            ) from None
        try:
            self._schema = (
                _function_schema(source, self.name)
                if callable(source)
                else JsonSchema(_object_schema(fields.get("parameters")))
            )
        except GuidedError as error:
            raise self._located(error) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Tool, (self._source if callable(self._source) else self.form(),)

    def form(self) -> dict[str, Any]:
        """A definition with the schema that is enforced, from which an equal tool can be made."""
        return self._defined_with(self._schema.to_dict()["schema"])

    def definition(self) -> dict[str, Any]:
        """For a model to read."""
        return self._defined_with(json.loads(self._shown_parameters))

    @cached_property
    def _shown_parameters(self) -> str:
        """A function's are pydantic's own: the enforced schema of a URL is a page of regex."""
        if callable(self._source):
            published = adapter_of(self._schema.python_type).json_schema()
            return json.dumps(published | {"additionalProperties": False})
        form = self._schema.to_dict()["schema"]
        return form if isinstance(form, str) else json.dumps(form)

    def _defined_with(self, parameters: object) -> dict[str, Any]:
        function = json.loads(self._fields) | {"parameters": parameters}
        return {"type": "function", "function": function}

    def lower(self, program: Assembly) -> Node:
        try:
            return program.part(self._schema)
        except GuidedError as error:
            raise self._located(error) from None

    def arguments(self, text: str) -> dict[str, Any]:
        """A function's arguments have the types of its annotations."""
        value = self._schema.parse(text)
        if isinstance(value, dict):
            return value
        return {name: getattr(value, name) for name in json.loads(text, parse_int=str)}

    def partial_arguments(self, text: str) -> dict[str, Any]:
        return self._schema.parse(text, partial=True) or {}

    def _located(self, error: GuidedError) -> GuidedError:
        error.message = f"in the parameters of the tool {self.name!r}: {error.message}"
        return error


def _fields_of(source: object) -> dict[str, Any]:
    """A definition's "function" object, which may also be given by itself."""
    if isinstance(source, type):  # its signature would lose its fields' rules
        raise InvalidConstraintError(
            f"a tool is a function or a definition, not a class; give "
            f'{{"name": ..., "parameters": JsonSchema({source.__name__}).schema}}'
        )
    if callable(source):
        description = inspect.cleandoc(source.__doc__ or "")  # `getdoc` would give a base class's
        return {"name": getattr(source, "__name__", None), "description": description}
    fields = source.get("function", source) if isinstance(source, Mapping) else None
    if not isinstance(fields, Mapping) or fields.get("type", "function") != "function":
        raise InvalidConstraintError(
            'a tool is a Python function or {"type": "function", "function": {"name": ..., '
            f'"parameters": ...}}}}, not {source!r:.80}'
        )
    if "parameters" not in fields and (misnamed := fields.keys() & {"input_schema", "inputSchema"}):
        raise InvalidConstraintError(
            f'the tool {fields.get("name")!r} has "{misnamed.pop()}"; rename it to "parameters"'
        )
    return {name: value for name, value in fields.items() if name != "type"}


def _object_schema(parameters: object) -> dict[str, Any]:
    """Arguments are always an object."""
    if isinstance(parameters, str):
        parameters = JsonSchema(parameters).schema
    if parameters is None or parameters == {}:
        return _NO_PARAMETERS
    if not isinstance(parameters, dict) or parameters.get("type", "object") != "object":
        raise InvalidConstraintError('they must be a JSON Schema whose "type" is "object"')
    return parameters if "type" in parameters else {"type": "object", **parameters}


def _function_schema(function: Callable[..., Any], name: str) -> JsonSchema:
    """That of a dataclass with a field for each parameter."""
    try:
        parameters = inspect.signature(function).parameters.values()
        hints = get_type_hints(function, include_extras=True)
    except Exception as error:  # an annotation in quotes is code, and may raise anything
        raise InvalidConstraintError(
            f"its signature cannot be read ({error}); give an OpenAI-style definition instead"
        ) from error
    fields = []
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InvalidConstraintError(
                f"{parameter.name} is {parameter.kind.description}, and a call names each "
                "argument; make it an ordinary parameter"
            )
        if parameter.name not in hints:
            raise InvalidConstraintError(f"{parameter.name} has no type; annotate it")
        fields.append((parameter.name, hints[parameter.name], _field_for(parameter)))
    schema = JsonSchema(make_dataclass(name, fields, kw_only=True))
    document: Any = schema.schema
    if aliases := document["properties"].keys() - hints.keys():
        raise InvalidConstraintError(
            f"{min(aliases)!r} is an alias, and a call names each argument as the function does; "
            "remove it, or give an OpenAI-style definition instead"
        )
    return schema


def _field_for(parameter: inspect.Parameter) -> Any:
    from pydantic.fields import FieldInfo

    default = parameter.default
    if default is parameter.empty:
        return field()
    if isinstance(default, (*_SCALARS, FieldInfo)):  # these show in the definition
        return field(default=default)
    return field(default_factory=lambda: default)
