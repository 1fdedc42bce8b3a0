"""Context-free grammars, in Lark's notation or in GBNF.

A reader makes `rules`; `loops` and `left_recursion` rewrite them; `lowering` writes the terms.
"""

from typing import Any, ClassVar

from guided.constraints.base import Constraint
from guided.constraints.grammar.gbnf import GbnfReader, looks_like_gbnf
from guided.constraints.grammar.lark import LarkReader
from guided.constraints.grammar.lowering import lower_grammar
from guided.constraints.work import Work
from guided.errors import InvalidConstraintError
from guided.limits import Limits
from guided.terms.program import Fragment


class _Grammar(Constraint):
    _READER: ClassVar[type[LarkReader | GbnfReader]]

    def __init__(self, text: str) -> None:
        self.text = _grammar_text(text)

    def _lower(self, limits: Limits) -> Fragment:
        work = Work(limits)
        rules = self._READER(self.text, work).read()
        return work.charged(lower_grammar(rules, self._READER.START, work))

    def _arguments(self) -> dict[str, Any]:
        return {"text": self.text}


class Lark(_Grammar):
    """The texts that `start` derives. Each terminal is a full match: there is no greedy lexer."""

    _READER = LarkReader


class Gbnf(_Grammar):
    """The texts that `root` derives."""

    _READER = GbnfReader


def grammar_from_text(text: str) -> Lark | Gbnf:
    """GBNF if the first definition is written with `::=`, else Lark."""
    return Gbnf(text) if looks_like_gbnf(_grammar_text(text)) else Lark(text)


def _grammar_text(text: object) -> str:
    if not isinstance(text, str):
        raise InvalidConstraintError(
            f"a grammar is given as a str, not {type(text).__name__}; read a file's text first"
        )
    return text.removeprefix("\ufeff")
