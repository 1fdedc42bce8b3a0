"""The flat program that a front end writes, and that one kernel call turns into terms.

A node is the position of its instruction, and an instruction is `op, operand count, operands`.
Operands name earlier nodes only; recursion goes through `rule` and `define`. A front end need not
know whether a node matches anything: the engine prunes what cannot be completed.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Final

from guided.errors import UnsupportedError
from guided.terms.groups import EVERY_CHARACTER, Ranges, classify

Node = int

FAIL: Final = 0
"""Matches nothing."""
EMPTY: Final = 1
"""Matches the empty text."""

_PLACE = (0,)
"""An operand that only holds the place of a node."""

MAX_COUNT: Final = 2**30
"""Counts from here up mean "no bound": no output is that long."""

(
    OP_LITERAL,
    OP_LITERALS,
    OP_BYTES,
    OP_CHARACTER,
    OP_SEQUENCE,
    OP_CHOICE,
    OP_REPEAT,
    OP_BOTH,
    OP_WITHOUT,
    OP_RULE,
    OP_DEFINE,
    OP_UNIT,
    OP_MULTIPLE,
    OP_ORDERED,
    OP_DISTINCT,
    OP_CAPPED,
    OP_PART,
) = range(17)


@dataclass(frozen=True, slots=True)
class TokenName:
    """A control token, looked up when a vocabulary is known."""

    name_or_id: str | int
    or_text: bool
    built: ClassVar[Mapping[int, int]] = {}
    """Never any handle: it is looked up each time."""


class Fragment:
    """A finished program. Keep one to reuse it: an engine builds each fragment once."""

    __slots__ = ("built", "capped", "code", "data", "parts", "root", "size", "unenforced", "work")

    def __init__(self, program: "Program", root: Node, unenforced: Sequence[str]) -> None:
        code = program.code
        self.code = struct.pack(f"{len(code)}i", *code)
        self.data = bytes(program.data)
        self.parts = tuple(program.parts)
        self.root = root
        self.size: int = len(code) + len(self.data)
        self.unenforced = (*unenforced, *program.unenforced)
        self.capped = program.has_cap
        self.work = 0
        """What its front end spent, so that a whole can count its parts against one limit."""
        self.built: dict[int, int] = {}
        """Its handle in each engine that has built it."""


class Program:
    __slots__ = ("code", "data", "has_cap", "parts", "unenforced")

    def __init__(self) -> None:
        self.code = [0, 0]  # the places of FAIL and EMPTY
        self.data = bytearray()
        self.parts: dict[Fragment | TokenName, Node] = {}
        self.has_cap = False
        self.unenforced: tuple[str, ...] = ()

    def finish(self, root: Node, unenforced: Sequence[str] = ()) -> Fragment:
        return Fragment(self, root, unenforced)

    def literal(self, text: bytes) -> Node:
        code = self.code
        node = len(code)
        code += (OP_LITERAL, 2, len(self.data), len(text))
        self.data += text
        return node

    def literals(self, joined: bytes, count: int) -> range:
        """A literal for each of `count` texts, given with a zero byte after each."""
        code = self.code
        first = len(code) + 3
        code += (OP_LITERALS, 1 + count, len(self.data))
        code += _PLACE * count
        self.data += joined
        return range(first, first + count)

    def byte_set(self, members: int) -> Node:
        """One byte `b` for which `members >> b & 1`."""
        start = len(self.data)
        self.data += members.to_bytes(32, "little")
        return self._emit(OP_BYTES, start)

    def character(self, spellings: Node, raw: Ranges, *, is_any: bool = False) -> Node:
        """One character of a class. Saying so lets masks take whole runs of tokens at once.

        `spellings` matches the UTF-8 of each code point in `raw`, and otherwise only texts that
        start with a backslash. `is_any` says that the class has every character.
        """
        start = len(self.data)
        covered, touched = classify(raw)
        for groups in (covered, touched | is_any * EVERY_CHARACTER):
            self.data += groups.to_bytes(8, "little")
        return self._emit(OP_CHARACTER, spellings, start)

    def sequence(self, *nodes: Node) -> Node:
        if FAIL in nodes:
            return FAIL
        code = self.code
        node = len(code)
        code += (OP_SEQUENCE, len(nodes))
        code += nodes
        return node

    def choice(self, *nodes: Node) -> Node:
        """Cheapest where every alternative opens with a literal, or is such a choice itself."""
        if len(nodes) < 2:
            return nodes[0] if nodes else FAIL
        code = self.code
        node = len(code)
        code += (OP_CHOICE, len(nodes))
        code += nodes
        return node

    def optional(self, node: Node) -> Node:
        return self.choice(EMPTY, node)

    def repeat(self, node: Node, least: int = 0, most: int | None = None) -> Node:
        """Counts are never unrolled, so large ones cost nothing."""
        if most is not None and most < least:
            return FAIL
        return self._emit(OP_REPEAT, node, *_counts(least, most))

    def both(self, first: Node, second: Node) -> Node:
        """Intersection. Both sides are regular: rules in them recur in tail position only. If one
        loops over the class of all characters, the other has whole characters in that spelling."""
        return self._emit(OP_BOTH, first, second)

    def without(self, kept: Node, dropped: Node) -> Node:
        """Difference. Both sides are regular, as for `both`."""
        return self._emit(OP_WITHOUT, kept, dropped)

    def rule(self, *, unambiguous: bool = False) -> Node:
        """A name for a body that `define` gives later. Rules must not be left-recursive.

        A rule under `both`, `without` or a free member's names is defined, with all that it uses,
        before that node is made. Calling a rule `unambiguous` saves time, and risks only time.
        """
        return self._emit(OP_RULE, unambiguous)

    def define(self, rule: Node, body: Node) -> None:
        self._emit(OP_DEFINE, rule, body)

    def unit(self, node: Node) -> Node:
        """Marks a regular node whose masks are worth sharing, whatever follows it.

        A good unit is wide, recurs across constraints, and has few tokens that run past its end:
        a JSON string with its closing quote, a terminal with the blanks before it, a whole regex.
        """
        return self._emit(OP_UNIT, node)

    def multiple(self, modulus: int, scale: int) -> Node:
        """`[0-9]*(\\.[0-9]*)?`, where the value is a whole multiple of `modulus / 10**scale`.

        `0 < modulus < 2**31`. Intersect it with the syntax of a number. With `scale = ~n` it
        matches digits only, read as the leading digits of an integer that has n.
        """
        return self._emit(OP_MULTIPLE, modulus, scale)

    def ordered(
        self,
        members: Sequence[int],
        marks: tuple[Node, Node, Node],
        others: Node,
        may_close: bool,
        later: Node | None = None,
    ) -> Node:
        """One or more members in the order given, less any optional ones, and then the close.

        `members` is flat: `name, value, is required` for each, where a name is a literal. `marks`
        is what joins a name to its value, the separator, and the close. `others` may stand for
        the members past the last required one, and brings its own close. Without `may_close`,
        the close may not follow one of these members. After a separator comes the rest of this
        list; or with `later`, the rest of that list of the same members, or nothing if it is FAIL.
        """
        code = self.code
        node = len(code)
        code += (OP_ORDERED, 6 + len(members), *marks, others, may_close)
        code.append(node if later is None else later)
        code += members
        return node

    def distinct(
        self,
        separator: Node,
        *,
        required: Sequence[tuple[Node, Node]] = (),
        optional: Sequence[tuple[Node, Node]] = (),
        free: Sequence[tuple[Node, Node]] = (),
        reserved: Sequence[Node] = (),
        least: int = 1,
        most: int | None = None,
    ) -> Node:
        """One or more members in any order, with separators between them and no name twice.

        A member is `(name, what follows it)`. A `required` or `optional` name is a literal, and
        none is a prefix of another. A `free` name is a regular node, disjoint from the other free
        ones; two of its texts are the same name if they are equal once JSON's backslash escapes
        are read. `reserved` are literals, unescaped, that no free member may take.
        Neither a name nor the separator matches the empty text.
        """
        least = max(least, len(required), 1)
        if most is not None and most < least:
            return FAIL
        code = self.code
        node = len(code)
        length = 6 + len(reserved) + 2 * (len(required) + len(optional) + len(free))
        code += (OP_DISTINCT, length, separator, len(reserved), *_counts(least, most))
        code += (len(required), len(optional))
        for members in (required, optional, free):
            for member in members:
                code += member
        code += reserved
        return node

    def capped(self, node: Node, max_tokens: int) -> Node:
        """After `max_tokens` tokens inside the node, masks allow only the way to its end."""
        self.has_cap = True
        return self._emit(OP_CAPPED, node, min(max_tokens, MAX_COUNT))

    def token(self, name_or_id: str | int, *, or_text: bool = False) -> Node:
        """A control token. With `or_text`, a name that is no control token is plain text."""
        return self.embed(TokenName(name_or_id, or_text))

    def embed(self, part: Fragment | TokenName) -> Node:
        node = self.parts.get(part)
        if node is None:
            node = self.parts[part] = self._emit(OP_PART, len(self.parts))
            if isinstance(part, Fragment):
                self.unenforced += part.unenforced
                self.has_cap |= part.capped
        return node

    def _emit(self, op: int, *operands: int) -> Node:
        code = self.code
        node = len(code)
        code += (op, len(operands))
        code += operands
        return node


def _counts(least: int, most: int | None) -> tuple[int, int]:
    if least >= MAX_COUNT:
        raise UnsupportedError(f"no output can hold {least:,} repetitions; lower the minimum")
    return least, MAX_COUNT if most is None else min(most, MAX_COUNT)
