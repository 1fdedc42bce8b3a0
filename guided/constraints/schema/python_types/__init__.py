"""Python types as schemas, and texts as their instances. pydantic does both, and loads on use."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from guided.errors import GuidedError, InvalidConstraintError, RejectedOutputError, UnsupportedError
from guided.limits import DEFAULT_LIMITS

_changing_pydantic = threading.RLock()
_MISTAKEN_FOR_TYPES = (
    (re.Pattern, "wrap a pattern in Regex(...)"),
    ((list, tuple, set), "wrap strings in Choice(...), and give parts as separate arguments"),
    (os.PathLike, "give the file's content, as JsonSchema(path.read_bytes())"),
)


def schema_of(python_type: Any) -> dict[str, Any]:
    """A schema whose every document pydantic takes, unless a validator of the user's objects."""
    hour = int(time.time() // 3600)  # what `PastDate` and its kin allow moves with the clock
    try:
        schema: dict[str, Any] = json.loads(_schema_text(adapter_of(python_type), hour))
    except RecursionError:
        raise DEFAULT_LIMITS.exceeded("max_depth") from None
    return schema


def parse_as(python_type: Any, text: str) -> Any:
    adapter = adapter_of(python_type)
    try:
        return adapter.validate_json(text)
    except Exception as error:  # a validator may raise anything
        rejection = RejectedOutputError(
            f"the output {text} fits the schema of {_name(python_type)}, but not its validators; "
            f"state their rules as field constraints, or generate again. {error}"
        )
        rejection.text = text
        raise rejection from error


def adapter_of(python_type: Any) -> Any:
    try:
        hash(python_type)
    except TypeError:
        return _cached_adapter.__wrapped__(python_type, "")
    # `Literal["a", "b"] == Literal["b", "a"]`, and so for unions, but their order matters.
    return _cached_adapter(python_type, repr(python_type))


@lru_cache(maxsize=256)
def _cached_adapter(python_type: Any, spelling: str) -> Any:
    from pydantic import BaseModel, PydanticUserError, TypeAdapter
    from pydantic_core import SchemaError

    if isinstance(python_type, BaseModel):
        raise InvalidConstraintError(f"give the class {_name(type(python_type))}, not an instance")
    try:
        with _standard_typed_dicts():
            return TypeAdapter(python_type)
    except (PydanticUserError, SchemaError, TypeError) as error:
        advice = (text for kind, text in _MISTAKEN_FOR_TYPES if isinstance(python_type, kind))
        raise InvalidConstraintError(
            f"{_name(python_type)} is neither a constraint, a schema nor a type that pydantic "
            f"can read: {next(advice, _first_line(error))}"
        ) from error


@contextmanager
def _standard_typed_dicts() -> Iterator[None]:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`, only because such a class forgets
    the validators and settings of its bases."""
    from pydantic._internal import _generate_schema

    with _changing_pydantic:
        supported = _generate_schema._SUPPORTS_TYPEDDICT
        _generate_schema._SUPPORTS_TYPEDDICT = True
        try:
            yield
        finally:
            _generate_schema._SUPPORTS_TYPEDDICT = supported


@lru_cache(maxsize=256)
def _schema_text(adapter: Any, hour: int) -> str:
    from pydantic import PydanticUserError

    from guided.constraints.schema.python_types.narrowing import NarrowedSchema

    try:
        return json.dumps(adapter.json_schema(schema_generator=NarrowedSchema))
    except PydanticUserError as error:
        raise UnsupportedError(
            f"this type has no JSON form: {_first_line(error)}; use types that JSON can hold"
        ) from error
    except (GuidedError, RecursionError):
        raise
    except Exception as error:  # a type's own hooks and settings may raise anything
        raise InvalidConstraintError(
            f"no schema can be made of this type ({type(error).__name__}: {_first_line(error)}); "
            "check its constraints and its JSON Schema hooks"
        ) from error


def _name(python_type: Any) -> str:
    return python_type.__name__ if isinstance(python_type, type) else repr(python_type)[:200]


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
