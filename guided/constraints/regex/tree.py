"""Regular expressions over characters. Trees compare by identity, and never change."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Final

from guided.terms.characters import ANY, CodePoints, Spelling, character_fragment, union
from guided.terms.program import Fragment

UNBOUNDED: Final = 2**62


class Tree:
    """All four measures count characters."""

    shortest: int
    longest: int
    plain = True
    """It holds no look-around, and none of the leaves that grammars add."""
    sees_behind = 0
    """How far before its start a look-around in it may read."""
    sees_ahead = 0
    """How far past its end."""


class Chars(Tree):
    """One character of a class."""

    shortest = longest = 1

    def __init__(self, ranges: CodePoints) -> None:
        self.ranges = ranges
        self._fragments: list[Fragment | None] = [None, None]

    def fragment(self, spelling: Spelling) -> Fragment:
        """Kept here, since looking a large class up by its ranges is slow."""
        fragment = self._fragments[spelling]
        if fragment is None:
            fragment = self._fragments[spelling] = character_fragment(self.ranges, spelling)
        return fragment


class Literal(Tree):
    def __init__(self, text: str) -> None:
        self.text = text
        self.shortest = self.longest = len(text)


class Series(Tree):
    def __init__(self, items: Sequence[Tree]) -> None:
        self.items = items
        shortest = longest = ahead = 0
        for item in items:
            if not item.plain:
                self.plain = False
                if item.sees_behind:
                    self.sees_behind = max(self.sees_behind, item.sees_behind - shortest)
            if ahead or item.sees_ahead:
                ahead = max(ahead - item.shortest, item.sees_ahead)
            shortest += item.shortest
            longest += item.longest
        self.shortest = shortest
        self.longest = longest
        self.sees_ahead = ahead


class Alternatives(Tree):
    def __init__(self, items: Sequence[Tree]) -> None:
        self.items = items
        self.shortest = min([item.shortest for item in items])
        self.longest = max([item.longest for item in items])
        for item in items:
            if not item.plain:
                self.plain = False
            if item.sees_behind or item.sees_ahead:
                self.sees_behind = max(self.sees_behind, item.sees_behind)
                self.sees_ahead = max(self.sees_ahead, item.sees_ahead)


class Loop(Tree):
    def __init__(self, item: Tree, least: int, most: int | None) -> None:
        self.item = item
        self.least = least
        self.most = most
        self.shortest = item.shortest * least
        self.longest = item.longest * (UNBOUNDED if most is None else most)
        if not item.plain:
            self.plain = False
            self.sees_behind = item.sees_behind
            self.sees_ahead = item.sees_ahead


class Look(Tree):
    """Look-around. Anchors and word boundaries are written with it too."""

    shortest = longest = 0
    plain = False

    def __init__(self, item: Tree, *, behind: bool, negated: bool) -> None:
        self.item = item
        self.behind = behind
        self.negated = negated
        self.sees_behind = item.sees_behind + (item.longest if behind else 0)
        self.sees_ahead = item.sees_ahead + (0 if behind else item.longest)


NOTHING: Final = Chars(())
EMPTY_TEXT: Final = Literal("")
ANY_CHARACTER: Final = Chars(ANY)
ANY_TEXT: Final = Loop(ANY_CHARACTER, 0, None)
START: Final = Look(ANY_CHARACTER, behind=True, negated=True)
END: Final = Look(ANY_CHARACTER, behind=False, negated=True)
END_OR_LAST_NEWLINE: Final = Look(
    Series([Loop(Literal("\n"), 0, 1), END]), behind=False, negated=False
)


@lru_cache(maxsize=4096)
def single(character: str) -> Chars:
    return Chars(((ord(character), ord(character)),))


def as_chars(tree: Tree) -> Chars | None:
    """The tree as a class, if it is one character."""
    if isinstance(tree, Literal) and tree.longest == 1:
        return single(tree.text)
    return tree if isinstance(tree, Chars) else None


def series(items: Sequence[Tree]) -> Tree:
    if len(items) < 2:
        return items[0] if items else EMPTY_TEXT
    return Series(items)


def alternatives(items: Sequence[Tree]) -> Tree:
    """Those that are single characters become one class."""
    if len(items) < 2:
        return items[0] if items else NOTHING
    classes, others = [], []
    for item in items:
        if item.longest == 1 and (chars := as_chars(item)):
            classes.append(chars.ranges)
        else:
            others.append(item)
    if len(classes) < 2:
        return Alternatives(items)
    merged = Chars(union(*classes))
    return Alternatives([merged, *others]) if others else merged


def loop(item: Tree, least: int, most: int | None) -> Tree:
    if most == 0:
        return EMPTY_TEXT
    return item if least == most == 1 else Loop(as_chars(item) or item, least, most)
