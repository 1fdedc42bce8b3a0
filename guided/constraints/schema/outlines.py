"""A cheap proof that no string matches two patterns, from the literal text at their ends.

Only the engine can decide that in general. Without a proof here, the cases that patterns
split a union into would double with each pattern.
"""

import re
from functools import lru_cache

_UNKNOWN = "\0"
_ESCAPE_OR_CLASS = re.compile(r"\\\w+|\\.|\[(?:\\.|[^\]\\])*\]|\.", re.DOTALL)
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")
_REPEATED = re.compile(r".(?:[*+?]|\{[0-9,]*\})+|[^ -~]|[][(){}]", re.DOTALL)
_FLAGS = re.compile(r"\(\?[a-zA-Z-]")
_MAX_NESTING = 8
_MAX_LENGTH = 1000


def surely_apart(first: str, second: str) -> bool:
    one, other = _outline(first), _outline(second)
    return _start_apart(one, other, "^") or _start_apart(one[::-1], other[::-1], "$")


def _start_apart(one: str, other: str, anchor: str) -> bool:
    if not (one.startswith(anchor) and other.startswith(anchor)):
        return False
    one, other = one.partition(_UNKNOWN)[0], other.partition(_UNKNOWN)[0]
    return not (one.startswith(other) or other.startswith(one))


@lru_cache(maxsize=1024)
def _outline(pattern: str) -> str:
    """The pattern's outer anchors and plain characters, with a mark for everything else."""
    if len(pattern) > _MAX_LENGTH or _FLAGS.search(pattern):
        return ""
    text = _ESCAPE_OR_CLASS.sub(_UNKNOWN, pattern)
    for _ in range(_MAX_NESTING):
        text = _INNERMOST_GROUP.sub(_UNKNOWN, text)
    if "|" in text or "(" in text:
        return ""
    return re.sub(r"(?<=.)\^|\$(?=.)", _UNKNOWN, _REPEATED.sub(_UNKNOWN, text))
