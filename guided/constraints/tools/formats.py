"""How each family of models writes tool calls. The mask and the parser both come from this data."""

import re
import string
from dataclasses import dataclass

from guided.terms.program import Node, Program


@dataclass(frozen=True, slots=True)
class Marker:
    """A control token. With `or_text`, it is text for a vocabulary that has no such token."""

    name: str
    or_text: bool = False


@dataclass(frozen=True, slots=True)
class CallId:
    length: int
    alphabet: str = string.ascii_letters + string.digits


@dataclass(frozen=True, slots=True)
class Maybe:
    pieces: "Pieces"


Pieces = tuple[str | Marker | CallId | Maybe, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolFormat:
    """`trigger opening`, calls with `separator` between them, and `closing`.

    A call is the tool's name, `before_arguments`, the arguments as JSON, and `after_arguments`.
    """

    trigger: str | Marker
    """Where free text ends."""
    opening: Pieces = ()
    before_arguments: Pieces
    after_arguments: Pieces = ()
    separator: Pieces
    closing: Pieces = ()
    text_may_follow: bool = False

    @property
    def trigger_text(self) -> str:
        return self.trigger if isinstance(self.trigger, str) else self.trigger.name


_NEWLINE = Maybe(("\n",))
_HERMES_TRIGGER = Marker("<tool_call>", or_text=True)
_MISTRAL_TRIGGER = Marker("[TOOL_CALLS]")

FORMATS = {
    "hermes": ToolFormat(
        trigger=_HERMES_TRIGGER,
        opening=(_NEWLINE, '{"name": "'),
        before_arguments=('", "arguments": ',),
        after_arguments=("}", _NEWLINE, Marker("</tool_call>", or_text=True)),
        separator=(_NEWLINE, _HERMES_TRIGGER, _NEWLINE, '{"name": "'),
        text_may_follow=True,
    ),
    "llama3": ToolFormat(
        trigger='{"name":',
        opening=(' "',),
        before_arguments=('", "parameters": ',),
        after_arguments=("}",),
        separator=('; {"name": "',),
        text_may_follow=True,
    ),
    "mistral": ToolFormat(
        trigger=_MISTRAL_TRIGGER,
        opening=(Maybe((" ",)), '[{"name": "'),  # SentencePiece puts a space after a control token
        before_arguments=('", "arguments": ',),
        after_arguments=(Maybe((', "id": "', CallId(9), '"')), "}"),  # version 2 has no ids
        separator=(', {"name": "',),
        closing=("]",),
    ),
    "mistral-v11": ToolFormat(
        trigger=_MISTRAL_TRIGGER,
        before_arguments=(Marker("[ARGS]"),),
        separator=(_MISTRAL_TRIGGER,),
    ),
}


def lower_pieces(program: Program, pieces: Pieces) -> Node:
    nodes = []
    for piece in pieces:
        match piece:
            case str():
                nodes.append(program.literal(piece.encode()))
            case Marker():
                nodes.append(program.token(piece.name, or_text=piece.or_text))
            case CallId():
                symbol = program.byte_set(sum(1 << byte for byte in piece.alphabet.encode()))
                nodes.append(program.unit(program.repeat(symbol, piece.length, piece.length)))
            case Maybe():
                nodes.append(program.optional(lower_pieces(program, piece.pieces)))
    return program.sequence(*nodes)


def pattern_of(pieces: Pieces) -> str:
    """A regex for the pieces, with markers spelled by name. A call's id is the group `id`."""
    patterns = []
    for piece in pieces:
        match piece:
            case str():
                patterns.append(re.escape(piece))
            case Marker():
                patterns.append(re.escape(piece.name))
            case CallId():
                patterns.append(f"(?P<id>[{re.escape(piece.alphabet)}]{{{piece.length}}})")
            case Maybe():
                patterns.append(f"(?:{pattern_of(piece.pieces)})?")
    return "".join(patterns)
