"""Regular expressions: Python's for `Regex`, and ECMA-262's for JSON Schema.

A pattern goes through `parser` to a `tree`, and through `lowering` to terms.
"""

import re
from typing import Any

from guided.constraints.base import Constraint
from guided.constraints.regex.atoms import ECMA
from guided.constraints.regex.lowering import lower_match
from guided.constraints.regex.parser import parse
from guided.constraints.regex.search import finds
from guided.constraints.regex.tree import Tree
from guided.constraints.regex.writer import Writer
from guided.constraints.work import Work
from guided.errors import InvalidConstraintError
from guided.limits import Limits
from guided.terms.caching import cached_by_size
from guided.terms.characters import Spelling
from guided.terms.program import Fragment, Node, Program

_KNOWN_FLAGS = int(re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE | re.ASCII)


class Regex(Constraint):
    """The texts that `re.fullmatch` accepts. `\\d` writes only 0-9, except under `(?u)`."""

    def __init__(self, pattern: str | re.Pattern[str], flags: int = 0) -> None:
        if not isinstance(flags, int) or int(flags) & ~_KNOWN_FLAGS:
            raise InvalidConstraintError(
                f"flags combine re.I, re.M, re.S, re.X and re.A, and {flags!r} does not"
            )
        if isinstance(pattern, re.Pattern):
            flags |= pattern.flags & _KNOWN_FLAGS
            pattern = pattern.pattern
        if not isinstance(pattern, str):
            raise InvalidConstraintError(
                f"a pattern is a str, or an re.Pattern of one, not {type(pattern).__name__}"
            )
        self.pattern = pattern
        self.flags = int(flags)

    def _lower(self, limits: Limits) -> Fragment:
        program, work = Program(), Work(limits)
        root = _lower_pattern(program, self.pattern, self.flags, Spelling.UTF8, work)
        return work.charged(program.finish(program.unit(root)))

    def _arguments(self) -> dict[str, Any]:
        return {"pattern": self.pattern} | ({"flags": self.flags} if self.flags else {})


class EcmaPattern:
    """A `pattern` of JSON Schema. Make one with `ecma_pattern`."""

    def __init__(self, pattern: str, work: Work) -> None:
        self.fragment = _pattern_fragment(pattern, ECMA, Spelling.JSON, work.limits)
        """The contents of the JSON strings in which it finds a match."""
        work.spend(self.fragment.work)
        self._pattern = pattern
        self._work = work
        self._tree: Tree | None = None
        self._found: dict[str, bool] = {}

    def finds(self, text: str) -> bool:
        if text not in self._found:
            self._tree = self._tree or parse(self._pattern, ECMA, self._work)
            self._found[text] = finds(self._tree, text, self._work)
        return self._found[text]


def ecma_pattern(pattern: str, work: Work) -> EcmaPattern:
    """Large schemas repeat their patterns and keys hundreds of times, and pay for each once."""
    if pattern not in work.paid_for:
        work.paid_for[pattern] = EcmaPattern(pattern, work)
    known: EcmaPattern = work.paid_for[pattern]
    return known


def python_pattern(pattern: str, limits: Limits, spelling: Spelling = Spelling.UTF8) -> Fragment:
    """What a pattern of Python's matches in full."""
    return _pattern_fragment(pattern, 0, spelling, limits)


@cached_by_size
def _pattern_fragment(pattern: str, flags: int, spelling: Spelling, limits: Limits) -> Fragment:
    program, work = Program(), Work(limits)
    root = _lower_pattern(program, pattern, flags, spelling, work)
    return work.charged(program.finish(root))


def _lower_pattern(
    program: Program, pattern: str, flags: int, spelling: Spelling, work: Work
) -> Node:
    tree = parse(pattern, flags, work)
    return lower_match(Writer(program, spelling, work), tree, search=bool(flags & ECMA))
