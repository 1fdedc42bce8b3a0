"""JSON's punctuation under each whitespace style, written once for all schemas."""

from collections.abc import Callable, Iterable
from json.encoder import encode_basestring
from typing import Final

from guided.terms.characters import ANY, Spelling, character
from guided.terms.program import EMPTY, Fragment, Node, Program

WHITESPACE_STYLES: Final = ("flexible", "compact", "spaced")
_MAX_INDENT: Final = 64


class Layout:
    """The start of a program, and the nodes in it.

    A value brings the gap before it, so that a string or a number can hold that in its unit.
    `first_key` and `next_key` end with the key's opening quote; `free_key` is the rest of any key.
    """

    def __init__(self, whitespace: str) -> None:
        self._start = Program()
        gap = _fragment(_gap) if whitespace == "flexible" else None
        self.separators = (",", ":") if whitespace == "compact" else (", ", ": ")
        comma, colon = (",", ":") if gap else self.separators

        def marks(*texts: str) -> Node:
            program = Program()
            before = program.embed(gap) if gap else EMPTY
            nodes = [program.sequence(before, program.literal(text.encode())) for text in texts]
            return self.add(program.finish(program.sequence(*nodes)))

        self.gap = self.add(gap) if gap else EMPTY
        self.colon, self.comma = marks(colon), marks(comma)
        self.first_key, self.next_key = marks('"'), marks(comma, '"')
        self.close_object, self.close_array = marks("}"), marks("]")
        self.open_object, self.open_array, self.quote = map(self._start.literal, (b"{", b"[", b'"'))
        self.character = self.add(_fragment(_character))
        self.free_key = self.add(_fragment(_free_key))

    def add(self, fragment: Fragment) -> Node:
        return self._start.embed(fragment)

    def new_program(self) -> Program:
        program, start = Program(), self._start
        program.code, program.data, program.parts = start.code[:], start.data[:], start.parts.copy()
        return program


def spelled(text: str) -> bytes:
    """A constant's one spelling, with its quotes. A lone surrogate can only be an escape."""
    return encode_basestring(text).encode("utf-8", "backslashreplace")


def spelled_keys(names: Iterable[str]) -> bytes:
    """Each as `spelled` has it, less the opening quote, and with a zero byte after it."""
    joined = "\0".join(map(encode_basestring, names)).replace('\0"', "\0")
    return f"{joined[1:]}\0".encode("utf-8", "backslashreplace")


def _fragment(write: Callable[[Program], Node]) -> Fragment:
    program = Program()
    return program.finish(write(program))


def _gap(program: Program) -> Node:
    indent = program.repeat(program.byte_set(1 << ord(" ") | 1 << ord("\t")), 0, _MAX_INDENT)
    new_line = program.sequence(program.literal(b"\n"), indent)
    return program.optional(program.choice(program.literal(b" "), new_line))


def _character(program: Program) -> Node:
    return character(program, ANY, Spelling.JSON)


def _free_key(program: Program) -> Node:
    return program.unit(
        program.sequence(program.repeat(_character(program)), program.literal(b'"'))
    )
