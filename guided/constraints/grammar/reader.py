"""What Lark and GBNF share: tokens with positions, alternatives, groups and repetition."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from guided.constraints.regex.parser import COUNTS, count, merge_branches
from guided.constraints.regex.tree import Tree, loop, series
from guided.constraints.work import Work
from guided.errors import GuidedError, InvalidConstraintError, UnsupportedError

_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_CLOSERS = {"(": ")", "[": "]"}
_SEQUENCE_ENDS = frozenset(["|", ")", "]", "->", "head", "newline", "end"])
_SUFFIXES = frozenset([*COUNTS, "{", "~"])
_CHARACTER_WORK, _ITEM_WORK = 3, 25


@dataclass(slots=True)
class Token:
    kind: str
    """The name of the pattern's group that matched; for a mark, the mark itself."""
    text: str
    offset: int


class Reader(ABC):
    _TOKEN: ClassVar[re.Pattern[str]]
    """Skips blanks and comments, and then always matches one named group."""
    _CONTINUING: ClassVar[tuple[str, ...]] = ()
    """Kinds of token after which a definition goes on in the next line."""

    def __init__(self, text: str, work: Work) -> None:
        work.spend(_CHARACTER_WORK * len(text))
        self._text = text
        self._work = work
        self._tokens = self._tokenize()
        self._at = 0
        self._depth = 0

    @abstractmethod
    def _value(self, token: Token) -> Tree:
        """What stands in a sequence, other than a group."""

    @abstractmethod
    def _counts(self, opening: Token) -> tuple[int, int | None]:
        """Takes the rest of a counted repetition."""

    def _tokenize(self) -> list[Token]:
        """Keeps only the line ends that finish a definition."""
        tokens: list[Token] = []
        last, depth = "newline", 0
        for match in self._TOKEN.finditer(self._text):
            kind = match.lastgroup or ""
            text, offset = match[kind], match.start(kind)
            if kind == "mark":
                kind = text
                if kind in _CLOSERS:
                    depth += 1
                elif kind in (")", "]"):
                    depth -= 1
                elif kind == "|" and last == "newline" and tokens:
                    tokens.pop()
            elif kind == "unknown":
                remedy = (
                    "is never closed; close it" if text in '"/[' else "is out of place; quote it"
                )
                raise self._invalid(f"this {text!r} {remedy}", offset)
            elif kind == "newline" and (depth > 0 or last == kind or last in self._CONTINUING):
                continue
            tokens.append(Token(kind, text, offset))
            last = kind
            if kind == "end":
                break
        return tokens

    def _peek(self) -> Token:
        return self._tokens[self._at]

    def _accept(self, *kinds: str) -> Token | None:
        token = self._tokens[self._at]
        if token.kind not in kinds:
            return None
        self._at += 1
        return token

    def _expect(self, wanted: str, *kinds: str) -> Token:
        token = self._accept(*kinds)
        if token is None:
            raise self._unexpected(self._peek(), wanted)
        return token

    def _end_line(self) -> None:
        if self._peek().kind not in ("end", "head"):
            self._expect("the end of the line", "newline")

    def _alternatives(self) -> Tree:
        self._check_depth(self._depth)
        self._depth += 1
        branches = [self._sequence()]
        while self._tokens[self._at].kind == "|":
            self._at += 1
            branches.append(self._sequence())
        self._depth -= 1
        return merge_branches(branches, self._work)

    def _check_depth(self, depth: int) -> None:
        if depth > self._work.limits.max_depth:
            raise self._work.limits.exceeded("max_depth")

    def _sequence(self) -> Tree:
        tokens = self._tokens
        items: list[Tree] = []
        stacked = 0
        while (token := tokens[self._at]).kind not in _SEQUENCE_ENDS:
            self._at += 1
            if token.kind in _SUFFIXES and items:
                self._work.spend(_ITEM_WORK)
                self._check_depth(stacked := stacked + 1)
                items[-1] = self._repeated(items[-1], token)
            else:
                stacked = 0
                items.append(self._group(token) if token.kind in _CLOSERS else self._value(token))
        self._work.spend(_ITEM_WORK * (len(items) or 1))
        if token.kind == "->":
            self._at += 1
            self._expect("the name of an alias", "rule")
        return series(items)

    def _group(self, opening: Token) -> Tree:
        tree = self._alternatives()
        closer = _CLOSERS[opening.kind]
        if not self._accept(closer):
            raise self._invalid(
                f"this {opening.kind} is never closed; add {closer}", opening.offset
            )
        return tree if closer == ")" else loop(tree, 0, 1)

    def _repeated(self, item: Tree, suffix: Token) -> Tree:
        least, most = COUNTS.get(suffix.kind) or self._counts(suffix)
        if most is not None and most < least:
            raise self._invalid("put the smaller count first", suffix.offset)
        return loop(item, least, most)

    def _count(self) -> int:
        token = self._peek()
        if not token.text.isdecimal():
            raise self._unexpected(token, "a count")
        self._at += 1
        return count(token.text)

    def _unescaped(self, text: str, offset: int, simple: Callable[[str], str | None]) -> str:
        """`simple` reads the character after a backslash, where no code point is spelled out."""

        def read(escape: re.Match[str]) -> str:
            name, digits = escape[0][1], escape[0][2:]
            if digits and int(digits, 16) <= sys.maxunicode:
                return chr(int(digits, 16))
            meaning = None if name in "xuU" else simple(name)
            if meaning is None:
                raise self._invalid(
                    f"{escape[0]} is not an escape; correct it, or write a backslash as \\\\",
                    offset + escape.start(),
                )
            return meaning

        if "\\" not in text:
            return text
        self._work.spend(_CHARACTER_WORK * text.count("\\"))
        return _ESCAPE.sub(read, text)

    def _unexpected(self, token: Token, wanted: str) -> GuidedError:
        found = {"newline": "the line ends", "end": "the grammar ends"}.get(token.kind)
        return self._invalid(
            f"{found or f'found {token.text[:40]!r}'}; write {wanted} here", token.offset
        )

    def _invalid(self, message: str, offset: int) -> GuidedError:
        return self._placed(InvalidConstraintError(message), offset)

    def _unsupported(self, message: str, offset: int) -> GuidedError:
        return self._placed(UnsupportedError(message), offset)

    def _placed(self, error: GuidedError, offset: int) -> GuidedError:
        """The error with a line and column. An offset that it has counts from the one given."""
        offset += error.offset or 0
        error.offset = None
        error.line = self._text.count("\n", 0, offset) + 1
        error.column = offset - self._text.rfind("\n", 0, offset)
        return error
