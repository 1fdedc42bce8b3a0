"""JSON's punctuation under each whitespace style, as fragments that every schema shares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from json.encoder import encode_basestring
from typing import Final

from guided.terms.characters import ANY, Spelling, character
from guided.terms.program import Fragment, Node, Program

WHITESPACE_STYLES: Final = ("flexible", "compact", "spaced")
_MAX_INDENT: Final = 64


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """A value brings the gap before it, so that a string or number can hold it in its unit."""

    gap: Fragment | None
    colon: Fragment
    comma: Fragment
    first_key: Fragment
    """Up to and with the key's opening quote, as is `next_key`."""
    next_key: Fragment
    close_object: Fragment
    close_array: Fragment
    character: Fragment
    free_key: Fragment
    """Any key's contents and closing quote."""
    separators: tuple[str, str]
    """For `json.dumps`."""


@cache
def layout_of(whitespace: str) -> Layout:
    gap = _fragment(_gap) if whitespace == "flexible" else None
    comma, colon = (",", ":") if whitespace == "compact" else (", ", ": ")
    marks = {",": ",", ":": ":"} if gap else {",": comma, ":": colon}

    def punctuation(*texts: str) -> Fragment:
        program = Program()
        nodes = []
        for text in texts:
            nodes += [program.embed(gap)] if gap else []
            nodes.append(program.literal(marks.get(text, text).encode()))
        return program.finish(program.sequence(*nodes))

    letter = _fragment(lambda program: character(program, ANY, Spelling.JSON))
    free_key = _fragment(lambda p: p.unit(p.sequence(p.repeat(p.embed(letter)), p.literal(b'"'))))
    return Layout(
        gap=gap,
        colon=punctuation(":"),
        comma=punctuation(","),
        first_key=punctuation('"'),
        next_key=punctuation(",", '"'),
        close_object=punctuation("}"),
        close_array=punctuation("]"),
        character=letter,
        free_key=free_key,
        separators=(comma, colon),
    )


def spelled(text: str) -> bytes:
    """A constant's one spelling, with its quotes. A lone surrogate can only be an escape."""
    return encode_basestring(text).encode("utf-8", "backslashreplace")


def _fragment(write: Callable[[Program], Node]) -> Fragment:
    program = Program()
    return program.finish(write(program))


def _gap(program: Program) -> Node:
    indent = program.repeat(program.byte_set(1 << ord(" ") | 1 << ord("\t")), 0, _MAX_INDENT)
    new_line = program.sequence(program.literal(b"\n"), indent)
    return program.optional(program.choice(program.literal(b" "), new_line))
