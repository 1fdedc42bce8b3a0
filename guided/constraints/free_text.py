"""Free text, which is any valid UTF-8, and the markers that end it.

A marker lies inside the unit of the text before it, so that few tokens run past the unit's end.
"""

from collections.abc import Sequence

from guided.errors import InvalidConstraintError, UnsupportedError
from guided.terms.characters import ANY, Spelling, character
from guided.terms.program import Node, Program

MAX_MARKER_LENGTH = 1000
"""Matching a marker in free text takes work that grows with the square of its length."""


def checked_text(text: object, what: str, *, may_be_empty: bool = False) -> str:
    if not isinstance(text, str):
        raise InvalidConstraintError(f"{what} must be a string, not {type(text).__name__}")
    if not text and not may_be_empty:
        raise InvalidConstraintError(f"{what} must not be empty")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidConstraintError(
            f"{what} holds a lone surrogate, which no model can write; remove it",
            offset=error.start,
        ) from None
    return text


def checked_marker(marker: object, what: str) -> str:
    text = checked_text(marker, what)
    if len(text) > MAX_MARKER_LENGTH:
        raise UnsupportedError(f"{what} is over {MAX_MARKER_LENGTH} characters long; shorten it")
    return text


def text_without(program: Program, excluded: Sequence[str] = ()) -> Node:
    return program.unit(_avoiding(program, excluded))


def text_through(program: Program, ends: Sequence[str]) -> Node:
    """Text that stops with the first of `ends` to be completed."""
    one = _any_character(program)
    anything = program.repeat(one)
    ended = program.sequence(anything, _one_of(program, ends))
    return program.unit(program.without(ended, program.sequence(ended, one, anything)))


def text_through_marker(
    program: Program, marker: Node, spelling: str, excluded: Sequence[str] = ()
) -> Node:
    """Text and then `marker`, which a vocabulary may hold as a control token or as `spelling`.

    The text never spells the marker, so a reader finds the same end in either case.
    """
    excluded = [spelling, *excluded]
    # After these endings the marker would complete a match early, as "```" does after "`".
    endings = [
        text[:-size]
        for text in excluded
        for size in range(1, min(len(text), len(spelling) + 1))
        if text.endswith(spelling[:size])
    ]
    return program.unit(program.sequence(_avoiding(program, excluded, endings), marker))


def _avoiding(program: Program, excluded: Sequence[str], endings: Sequence[str] = ()) -> Node:
    anything = program.repeat(_any_character(program))
    if not excluded:
        return anything
    faults = [program.sequence(_one_of(program, excluded), anything)]
    if endings:
        faults.append(_one_of(program, endings))
    return program.without(anything, program.sequence(anything, program.choice(*faults)))


def _any_character(program: Program) -> Node:
    return character(program, ANY, Spelling.UTF8)


def _one_of(program: Program, texts: Sequence[str]) -> Node:
    return program.choice(*(program.literal(text.encode()) for text in dict.fromkeys(texts)))
