"""Turns a rule's plain recursion on itself into loops, which are regular and unambiguous."""

from guided.constraints.grammar.rules import Name, Reference
from guided.constraints.regex.tree import (
    EMPTY_TEXT,
    Alternatives,
    Loop,
    Series,
    Tree,
    alternatives,
    loop,
    series,
)

_FIRST, _LAST = 0, -1


def as_loops(name: Name, body: Tree) -> Tree:
    """`A: A infix A | A postfix | prefix A | core` is `X (infix X | postfix)*`.

    There, X is `prefix* core`.
    """
    tails, operands = _split(body, name, _FIRST)
    prefixes, cores = _split(alternatives(operands), name, _LAST)
    if not (tails or prefixes):
        return body
    operand = series([*_repeated(prefixes), alternatives(cores)])
    infixes, postfixes = _split(alternatives(tails), name, _LAST) if tails else ([], [])
    if infixes:
        postfixes.append(series([alternatives(infixes), operand]))
    return series([operand, *_repeated(postfixes)])


def _repeated(branches: list[Tree]) -> list[Tree]:
    return [loop(alternatives(branches), 0, None)] if branches else []


def _split(tree: Tree, name: Name, end: int) -> tuple[list[Tree], list[Tree]]:
    """The branches that have the rule at that end, less the rule; and the other branches."""
    if isinstance(tree, Reference) and tree.name == name:
        return [EMPTY_TEXT], []
    if tree.plain:
        return [], [tree]
    if isinstance(tree, Alternatives):
        splits = [_split(item, name, end) for item in tree.items]
        return [t for found, _ in splits for t in found], [t for _, rest in splits for t in rest]
    if isinstance(tree, Loop) and tree.most == 1:
        found, others = _split(tree.item, name, end)
        if found:
            return found, [*others, EMPTY_TEXT]
    if isinstance(tree, Series):
        found, others = _split(tree.items[end], name, end)
        if found:
            return _replacing(tree, end, found), _replacing(tree, end, others)
    return [], [tree]


def _replacing(tree: Series, end: int, branches: list[Tree]) -> list[Tree]:
    if not branches:
        return []
    items = list(tree.items)
    items[end] = alternatives(branches)
    return [series([item for item in items if item is not EMPTY_TEXT])]
