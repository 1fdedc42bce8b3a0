"""The value of a JSON text that is still being written."""

import re
from typing import Any

_CUT_NUMBER = re.compile(r"(?<=[0-9])(?:\.|[eE][+-]?)\Z")
_CLOSED_STRINGS = re.compile(r'(?:[^"]++|"(?:[^"\\]++|\\.)*+")*+')


def parse_partial(text: str) -> Any:
    """Open strings, arrays and objects are closed. None until a value has begun."""
    from pydantic_core import from_json

    # Otherwise a member would vanish between `1` and `1.5`.
    if (cut := _CUT_NUMBER.search(text, max(len(text) - 2, 0))) and _CLOSED_STRINGS.fullmatch(text):
        text = text[: cut.start()]
    try:
        return from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return None
