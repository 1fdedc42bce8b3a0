"""Searches one known text, in polynomial time and with no vocabulary.

A set of positions is an integer: bit `i` is the place before character `i`.
"""

from guided.constraints.regex.tree import Alternatives, Chars, Literal, Look, Loop, Series, Tree
from guided.constraints.work import Work
from guided.terms.characters import contains

_VISIT_WORK = 4


def finds(tree: Tree, text: str, work: Work) -> bool:
    # Most keys fail most patterns, and a missing literal shows that at once.
    for item in tree.items if isinstance(tree, Series) else [tree]:
        work.spend(_VISIT_WORK + len(text) // 64)
        if isinstance(item, Literal) and item.text not in text:
            return False
    return _Search(text, work).finds(tree)


class _Search:
    def __init__(self, text: str, work: Work) -> None:
        work.spend(len(text) * (1 + len(text) // 4096))
        self._work = work
        self._visit_work = _VISIT_WORK + len(text) // 1024
        self._everywhere = (2 << len(text)) - 1
        self._before: dict[str, int] = {}
        for position, character in enumerate(text):
            self._before[character] = self._before.get(character, 0) | 1 << position
        self._places: dict[Tree, int] = {}

    def finds(self, tree: Tree) -> bool:
        return self._across(tree, self._everywhere, True) != 0

    def _across(self, tree: Tree, starts: int, forward: bool) -> int:
        """Where matches from the given positions end."""
        if not starts:
            return 0
        self._work.spend(self._visit_work)
        if isinstance(tree, Chars):
            return _over(self._places_of(tree), starts, forward)
        if isinstance(tree, Look):
            return starts & self._places_of(tree)
        if isinstance(tree, Loop):
            return self._across_loop(tree, starts, forward)
        if isinstance(tree, Literal):
            self._work.spend(tree.longest)
            for character in tree.text if forward else reversed(tree.text):
                starts = _over(self._before.get(character, 0), starts, forward)
            return starts
        if isinstance(tree, Series):
            self._work.spend(len(tree.items))
            for item in tree.items if forward else reversed(tree.items):
                starts = self._across(item, starts, forward)
            return starts
        assert isinstance(tree, Alternatives)
        ends = 0
        for item in tree.items:
            ends |= self._across(item, starts, forward)
        return ends

    def _across_loop(self, tree: Loop, starts: int, forward: bool) -> int:
        for _ in range(tree.least):
            earlier, starts = starts, self._across(tree.item, starts, forward)
            if starts == earlier:
                break
        ends, rounds = starts, tree.least
        while starts and rounds != tree.most:
            starts = self._across(tree.item, starts, forward) & ~ends
            ends |= starts
            rounds += 1
        return ends

    def _places_of(self, tree: Chars | Look) -> int:
        """The positions before a character of the class, or at which the look-around holds."""
        places = self._places.get(tree)
        if places is None:
            if isinstance(tree, Chars):
                self._work.spend(self._visit_work * len(self._before))
                places = sum(at for c, at in self._before.items() if contains(tree.ranges, ord(c)))
            else:
                places = self._across(tree.item, self._everywhere, tree.behind)
                places ^= self._everywhere if tree.negated else 0
            self._places[tree] = places
        return places


def _over(places: int, starts: int, forward: bool) -> int:
    return (starts & places) << 1 if forward else starts >> 1 & places
