"""Removes the left recursion that is mutual, or hidden behind what may be empty.

This is the left-corner transform. A non-empty text of a rule on a cycle starts with a branch of
some rule that starts off the cycle, and then grows into the rules that start with that one, until
it is the rule that was wanted. The size is polynomial, and no other rule changes.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from guided.constraints.grammar.loops import as_loops
from guided.constraints.grammar.rules import (
    Enclosed,
    Name,
    Reference,
    Rules,
    reachable,
    references,
)
from guided.constraints.regex.tree import (
    ANY_CHARACTER,
    EMPTY_TEXT,
    Alternatives,
    Look,
    Loop,
    Series,
    Tree,
    alternatives,
    loop,
    series,
)
from guided.constraints.work import Work

_Graph = dict[Name, list[Name]]
_NOT_AT_END = Look(ANY_CHARACTER, behind=False, negated=False)
_VISIT_WORK, _BRANCH_WORK = 3, 60


@dataclass(frozen=True, slots=True)
class _NonEmpty:
    """Names the rule for the non-empty texts of another."""

    of: Name


@dataclass(frozen=True, slots=True)
class _Growth:
    """Names the rule for what must follow a text of `start` to make it one of `goal`."""

    start: Name
    goal: Name


def remove_left_recursion(rules: Rules, work: Work) -> None:
    _Remover(rules, work).remove()


class _Remover:
    def __init__(self, rules: Rules, work: Work) -> None:
        self._rules = rules
        self._spend = work.spend
        self._nullable: set[Name] = set()
        self._wanted_non_empty: list[Name] = []
        self._find_nullable()

    def remove(self) -> None:
        rules = self._rules
        cyclic = _on_cycles({name: self._first_names(body) for name, body in rules.items()})
        bases: dict[Name, list[Tree]] = defaultdict(list)
        corners: _Graph = defaultdict(list)
        growths: dict[Name, list[tuple[Tree, Name]]] = defaultdict(list)
        becomes: _Graph = defaultdict(list)
        for name in cyclic:
            for corner, rest in self._branches(rules[name], cyclic):
                if corner is None:
                    bases[name].append(rest)
                    continue
                corners[name].append(corner)
                growths[corner].append((self._non_empty(rest), name))
                if self._is_nullable(rest):
                    becomes[corner].append(name)

        for goal in cyclic:
            within = dict.fromkeys(reachable(goal, corners.__getitem__))
            starts = []
            for start in within:
                starts += [series([base, Reference(_Growth(start, goal))]) for base in bases[start]]
                same_text = reachable(start, becomes.__getitem__)
                branches = [
                    series([rest, Reference(_Growth(grown, goal))])
                    for name in same_text
                    for rest, grown in growths[name]
                    if grown in within
                ]
                self._spend(_BRANCH_WORK * (len(same_text) + len(branches) + len(bases[start])))
                branches += [EMPTY_TEXT] * (goal in same_text)
                rules[_Growth(start, goal)] = as_loops(_Growth(start, goal), alternatives(branches))
            rules[_NonEmpty(goal)] = alternatives(starts)
            rules[goal] = loop(Reference(_NonEmpty(goal)), int(goal not in self._nullable), 1)

        for name in self._wanted_non_empty:
            if _NonEmpty(name) not in rules:
                rules[_NonEmpty(name)] = self._non_empty(rules[name])

    def _find_nullable(self) -> None:
        users: _Graph = defaultdict(list)
        pending = [name for name, body in self._rules.items() if not body.shortest]
        for name in pending:
            for used in set(references(self._rules[name])):
                users[used].append(name)
        while pending:
            name = pending.pop()
            if name not in self._nullable and self._is_nullable(self._rules[name]):
                self._nullable.add(name)
                pending += users[name]

    def _is_nullable(self, tree: Tree) -> bool:
        if tree.shortest or tree.plain:
            return not tree.shortest
        if isinstance(tree, Reference):
            return tree.name in self._nullable
        if isinstance(tree, Loop):
            return tree.least == 0 or self._is_nullable(tree.item)
        if isinstance(tree, Series | Alternatives):
            self._spend(_VISIT_WORK * len(tree.items))
            return (all if isinstance(tree, Series) else any)(map(self._is_nullable, tree.items))
        return True

    def _leading(self, tree: Series) -> Iterator[Tree]:
        """The items in which the first character can lie."""
        for item in tree.items:
            yield item
            if not self._is_nullable(item):
                return

    def _first_names(self, tree: Tree) -> list[Name]:
        names, pending = [], [tree]
        for tree in pending:
            if isinstance(tree, Reference):
                names.append(tree.name)
            elif tree.plain:
                continue
            elif isinstance(tree, Series):
                pending += self._leading(tree)
            elif isinstance(tree, Alternatives):
                pending += tree.items
            elif isinstance(tree, Loop):
                pending.append(tree.item)
        return names

    def _non_empty(self, tree: Tree) -> Tree:
        if not self._is_nullable(tree):
            return tree
        return alternatives([branch for _, branch in self._branches(tree, ())])

    def _branches(self, tree: Tree, corners: Collection[Name]) -> list[tuple[Name | None, Tree]]:
        """The tree's non-empty texts: a non-empty text of a corner, or None, and what follows."""
        self._spend(_BRANCH_WORK)
        if tree.plain and tree.shortest:
            return [(None, tree)]
        if isinstance(tree, Reference):
            if tree.name in corners:
                return [(tree.name, EMPTY_TEXT)]
            if tree.name in self._nullable:
                self._wanted_non_empty.append(tree.name)
                return [(None, Reference(_NonEmpty(tree.name)))]
            return [(None, tree)]
        if isinstance(tree, Alternatives):
            return [branch for item in tree.items for branch in self._branches(item, corners)]
        if isinstance(tree, Series):
            return [
                branch
                for index, item in enumerate(self._leading(tree))
                for branch in self._followed(item, corners, list(tree.items[index + 1 :]))
            ]
        if isinstance(tree, Loop):
            least = 0 if self._is_nullable(tree) else tree.least - 1
            again = loop(tree.item, least, tree.most and tree.most - 1)
            return self._followed(tree.item, corners, [again])
        if isinstance(tree, Enclosed) and not tree.shortest:
            return [(None, Enclosed(Series([_NOT_AT_END, tree.item]), nullable=False))]
        return [(None, tree)] if tree.shortest else []

    def _followed(
        self, tree: Tree, corners: Collection[Name], after: list[Tree]
    ) -> list[tuple[Name | None, Tree]]:
        branches = self._branches(tree, corners)
        self._spend((_BRANCH_WORK + _VISIT_WORK * len(after)) * (len(branches) + 1))
        return [(corner, series([rest, *after])) for corner, rest in branches]


def _on_cycles(graph: _Graph) -> _Graph:
    """The part of the graph that both leads to a cycle and is led to by one."""
    return _reversed_without_sinks(_reversed_without_sinks(graph))


def _reversed_without_sinks(graph: _Graph) -> _Graph:
    sources: _Graph = {name: [] for name in graph}
    for name, targets in graph.items():
        for target in targets:
            sources[target].append(name)
    exits = {name: len(targets) for name, targets in graph.items()}
    sinks = [name for name, left in exits.items() if not left]
    for sink in sinks:
        for source in sources.pop(sink):
            exits[source] -= 1
            if not exits[source]:
                sinks.append(source)
    return sources
