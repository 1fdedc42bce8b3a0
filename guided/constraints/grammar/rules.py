"""A grammar, as both notations are read: named regex trees, with three more kinds of leaf."""

from collections.abc import Callable, Hashable, Iterable

from guided.constraints.regex.tree import UNBOUNDED, Alternatives, Loop, Series, Tree

Name = Hashable
Rules = dict[Name, Tree]


class Reference(Tree):
    shortest, longest, plain = 0, UNBOUNDED, False

    def __init__(self, name: Name) -> None:
        self.name = name


class Enclosed(Tree):
    """A terminal with look-around, which sees only the terminal's own text."""

    plain = False

    def __init__(self, item: Tree, *, nullable: bool) -> None:
        self.item = item
        self.shortest = 0 if nullable else max(item.shortest, 1)
        self.longest = item.longest


class NamedToken(Tree):
    """A control token. It is always the whole body of a rule."""

    shortest, longest, plain = 1, UNBOUNDED, False

    def __init__(self, name_or_id: str | int) -> None:
        self.name_or_id = name_or_id


def references(tree: Tree) -> list[Name]:
    names, pending, seen = [], [tree], set()
    for tree in pending:
        if tree.plain:
            continue
        if isinstance(tree, Reference):
            names.append(tree.name)
        elif isinstance(tree, Loop):
            pending.append(tree.item)
        elif isinstance(tree, (Series, Alternatives)) and tree not in seen:
            seen.add(tree)
            pending += tree.items
    return names


def reachable(start: Name, successors: Callable[[Name], Iterable[Name]]) -> list[Name]:
    """The start included."""
    found, seen = [start], {start}
    for name in found:
        for successor in successors(name):
            if successor not in seen:
                seen.add(successor)
                found.append(successor)
    return found
