"""Writes a grammar as terms. Each wide stretch that is regular becomes one unit."""

from collections.abc import Callable
from enum import IntEnum
from itertools import groupby

from guided.constraints.grammar.left_recursion import remove_left_recursion
from guided.constraints.grammar.loops import as_loops
from guided.constraints.grammar.rules import (
    Enclosed,
    Name,
    NamedToken,
    Reference,
    Rules,
    references,
)
from guided.constraints.graphs import Lowering, lower_graph
from guided.constraints.regex.lookaround import lower_lookaround
from guided.constraints.regex.parser import merge_branches
from guided.constraints.regex.tree import Alternatives, Chars, Loop, Series, Tree, as_chars
from guided.constraints.regex.writer import Writer
from guided.constraints.work import Work
from guided.terms.characters import Spelling
from guided.terms.program import Fragment, Node, Program

_WIDE_CLASS = 17
"""Members from which a class starts many tokens. Blanks and digits have fewer."""
_RULE_WORK = 100


class _Kind(IntEnum):
    """A tree is of the highest kind that it holds."""

    NARROW = 0
    WIDE = 1
    IRREGULAR = 2


_Piece = tuple[Node, _Kind]


def lower_grammar(rules: Rules, start: Name, work: Work) -> Fragment:
    work.spend(_RULE_WORK * len(rules))
    for name, body in rules.items():
        if name in references(body):
            rules[name] = as_loops(name, body)
    remove_left_recursion(rules, work)
    return _GrammarWriter(rules, work).finish(start)


class _GrammarWriter:
    def __init__(self, rules: Rules, work: Work) -> None:
        self._rules = rules
        self._work = work
        self._program = Program()
        self._writer = Writer(self._program, Spelling.UTF8, work)
        self._named: dict[Name, _Piece] = {}
        self._kinds: dict[Name, _Kind] = {}
        self._classes: dict[Name, Chars] = {}
        self._pieces: dict[Tree, _Piece] = {}

    def finish(self, start: Name) -> Fragment:
        root = lower_graph(self._program, start, self._lower_rule)
        return self._program.finish(self._sealed((root, self._kinds[start])))

    def _lower_rule(self, name: Name) -> Lowering[Name]:
        body = self._rules[name]
        for used in references(body):
            if used not in self._named:
                # A rule that has no kind yet is still being lowered, and so is recursive.
                self._named[used] = (yield used), self._kinds.get(used, _Kind.IRREGULAR)
        body = self._with_classes_merged(body)
        if chars := as_chars(body):
            self._classes[name] = chars
        node, self._kinds[name] = self._write(body)
        return node

    def _with_classes_merged(self, tree: Tree) -> Tree:
        """Masks take a loop over one class in bulk, but not a loop over a choice of classes."""
        if isinstance(tree, Reference):
            return self._classes.get(tree.name, tree)
        if isinstance(tree, Alternatives) and not tree.plain:
            return merge_branches(list(map(self._with_classes_merged, tree.items)), self._work)
        return tree

    def _write(self, tree: Tree) -> _Piece:
        piece = self._pieces.get(tree)
        if piece is None:
            piece = self._pieces[tree] = self._write_new(tree)
        return piece

    def _write_new(self, tree: Tree) -> _Piece:
        program = self._program
        if isinstance(tree, Reference):
            return self._named[tree.name]
        if isinstance(tree, Series):
            return self._join(list(map(self._write, tree.items)), program.sequence)
        if isinstance(tree, Alternatives):
            merged = self._with_classes_merged(tree)
            branches = merged.items if isinstance(merged, Alternatives) else [merged]
            return self._join(list(map(self._write, branches)), program.choice)
        if isinstance(tree, Loop):
            node, kind = self._write(tree.item)
            return program.repeat(node, tree.least, tree.most), kind
        if isinstance(tree, Enclosed):
            return lower_lookaround(self._writer, tree.item), _Kind.WIDE
        if isinstance(tree, NamedToken):
            by_name = isinstance(tree.name_or_id, str)
            return program.token(tree.name_or_id, or_text=by_name), _Kind.IRREGULAR
        size = (
            sum(last - first + 1 for first, last in tree.ranges) if isinstance(tree, Chars) else 0
        )
        return self._writer.write(tree), _Kind.WIDE if size >= _WIDE_CLASS else _Kind.NARROW

    def _join(self, pieces: list[_Piece], combine: Callable[..., Node]) -> _Piece:
        kind = max([kind for _, kind in pieces])
        if kind is not _Kind.IRREGULAR:
            return combine(*[node for node, _ in pieces]), kind
        nodes = []
        for irregular, run in groupby(pieces, lambda piece: piece[1] is _Kind.IRREGULAR):
            if irregular:
                nodes += [node for node, _ in run]
            else:
                nodes.append(self._sealed(self._join(list(run), combine)))
        return combine(*nodes), kind

    def _sealed(self, piece: _Piece) -> Node:
        node, kind = piece
        return self._program.unit(node) if kind is _Kind.WIDE else node
