"""pydantic reads a pattern with Rust's `regex` or Python's `re`, and a schema by ECMA-262."""

import re

from guided.errors import UnsupportedError

ASCII = r"^[\x00-\x7f]*$"

_NEGATED_CLASS = r"\[\^(?:\\.|[^\]\\])*"
_NEGATED_LOOK = r"\(\?<?!.*"
_GUARDS = (
    (re.compile(rf"\\[WbB]|(?:{_NEGATED_CLASS}|{_NEGATED_LOOK})\\w"), ASCII),
    (re.compile(rf"\\D|(?:{_NEGATED_CLASS}|{_NEGATED_LOOK})\\d"), r"^[\P{Nd}0-9]*$"),
    (re.compile(r"\\[sS]"), r"^[^\x1c-\x1f\x85\ufeff]*$"),
    (re.compile(rf"{_NEGATED_LOOK}[.^$]|\(\?[a-z]*m"), r"^[^\n\r\u2028\u2029]*$"),
)
"""What a pattern may lean on, and a pattern without the characters on which that differs."""

_PIECE = re.compile(r"\\b\{|\\.|\[\^?\]|\[(?:\\.|[^\]\\])*|\{[0-9, ]*\}", re.DOTALL)
_DIFFERS_IN_BOTH = re.compile(r"\[\^?\]|\{,[0-9]*\}")
_DIFFERS_IN_RUST = re.compile(
    r"\\[<>]|\\b\{|\{.* .*|\[(?:\\.|[^\\])*?(?:\[|&&|--|~~).*",
    re.DOTALL,
)


def guards(pattern: str, flags: int, *, rust: bool) -> list[str]:
    """Patterns that leave only the strings on which the dialects agree about this one."""
    if flags & re.VERBOSE or (flags & re.IGNORECASE and re.search(r"\[\^|\(\?<?!", pattern)):
        raise UnsupportedError(f"JSON Schema has no flags; write {pattern!r} without them")
    for piece in _PIECE.findall(pattern):
        if _DIFFERS_IN_BOTH.fullmatch(piece) or (rust and _DIFFERS_IN_RUST.fullmatch(piece)):
            raise UnsupportedError(
                f"JSON Schema reads {piece} in the pattern {pattern!r} differently from pydantic; "
                "use plain classes and counts, such as [a-z\\]] and {0,3}"
            )
    found = [guard for leans_on, guard in _GUARDS if leans_on.search(pattern)]
    return [*found, ASCII] if flags & re.ASCII and r"\s" in pattern else found
