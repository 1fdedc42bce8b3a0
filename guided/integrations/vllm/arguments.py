"""The logits processor's arguments, which travel in `extra_args`."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from guided.errors import UsageError

KINDS = {f"guided_{kind}": kind for kind in ("regex", "json", "choice", "grammar", "constraint")}
_LEADING_SPACE = "guided_leading_space"


class Arguments(NamedTuple):
    kind: str
    spec: str
    leading_space: bool


def guided_only(extra_args: Mapping[Any, Any] | None) -> dict[str, Any]:
    items = (extra_args or {}).items()
    return {name: value for name, value in items if str(name).startswith("guided_")}


def read_arguments(params: Any) -> Arguments | None:
    """None if these sampling parameters ask nothing of the processor."""
    given = guided_only(params.extra_args)
    leading_space = given.pop(_LEADING_SPACE, False)
    if leading_space not in (0, 1):
        raise UsageError(f"{_LEADING_SPACE} must be 1 or 0, not {leading_space!r:.60}")
    if not given:
        return None
    if unknown := given.keys() - KINDS.keys():
        raise UsageError(f"{min(unknown)!r:.60} is unknown; use one of {', '.join(KINDS)}")
    if len(given) > 1 or params.structured_outputs is not None:
        raise UsageError(
            f"{', '.join(given)}: a request takes one constraint, counting structured outputs and "
            "tools; combine several in one guided_constraint"
        )
    ((name, value),) = given.items()
    return Arguments(KINDS[name], _as_text(name, value), bool(leading_space))


def _as_text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value
    if KINDS[name] in ("regex", "grammar"):
        raise UsageError(f"{name} must be a string, not {type(value).__name__}")
    try:
        return json.dumps(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{name} must be JSON, or JSON text ({error})") from None
