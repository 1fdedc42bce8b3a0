"""Takes a schema as the caller gave it, and makes a private copy out of plain values."""

import json
import marshal
import re
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from typing import Any

from guided.errors import InvalidConstraintError
from guided.limits import DEFAULT_LIMITS

_SURROGATE_PAIR = re.compile(rb"\xed[\xa0-\xaf].\xed[\xb0-\xbf]", re.DOTALL)
"""As marshal spells one. JSON pasted into Python source has such pairs, each for one character."""


def snapshot(source: Any) -> Any:
    """From JSON text, or from Python values."""
    try:
        if isinstance(source, (str, bytes)):
            return _parse(source)
        try:
            # Several times faster than any other deep copy, and parts that are shared stay so.
            dumped = marshal.dumps(source)
            if b"\xed" not in dumped or not _SURROGATE_PAIR.search(dumped):
                return marshal.loads(dumped)
        except ValueError:
            pass
        return _plain(source, {})
    except RecursionError:
        raise DEFAULT_LIMITS.exceeded("max_depth") from None


def json_form(schema: Any) -> Any:
    """A copy as JSON values; as JSON text if it has a number that no float holds."""
    try:
        text = _dump(schema)
        loaded = json.loads(text)
    except RecursionError:
        raise DEFAULT_LIMITS.exceeded("max_depth") from None
    return loaded if _dump(loaded) == text else text


def _parse(text: str | bytes) -> Any:
    try:
        return json.loads(
            text.removeprefix("\ufeff") if isinstance(text, str) else text, parse_float=_fraction
        )
    except json.JSONDecodeError as error:
        raise InvalidConstraintError(
            f"the schema is not JSON ({error.msg}); correct it there",
            line=error.lineno,
            column=error.colno,
        ) from None
    except (ValueError, ArithmeticError) as error:
        raise InvalidConstraintError(f"the schema cannot be read as JSON ({error})") from None


def _fraction(text: str) -> float | Decimal:
    nearest, exact = float(text), Decimal(text)
    return nearest if Decimal(repr(nearest)) == exact else exact


def _plain(value: Any, copies: dict[int, tuple[Any, Any]]) -> Any:
    if id(value) in copies:
        return copies[id(value)][1]
    copy: Any
    if isinstance(value, Enum):
        return _plain(value.value, copies)
    if isinstance(value, Mapping):
        copy = {_plain(key, copies): _plain(item, copies) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        copy = [_plain(item, copies) for item in value]
    elif isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    else:
        kinds = (kind for kind in (bool, int, float, Decimal) if isinstance(value, kind))
        return next(kinds, lambda same: same)(value)
    copies[id(value)] = (value, copy)
    return copy


def _dump(value: Any) -> str:
    try:
        return json.dumps(value)
    except (TypeError, ValueError) as error:
        if isinstance(value, Decimal):
            return str(value)
        if isinstance(value, dict):
            members = (f"{_dump(str(key))}: {_dump(item)}" for key, item in value.items())
            return f"{{{', '.join(members)}}}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(_dump, value))}]"
        raise InvalidConstraintError(f"the schema has no JSON form ({error})") from None
