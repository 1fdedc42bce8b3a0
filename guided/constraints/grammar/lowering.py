"""Writes a grammar as terms. A rule stays one only if it is recursive; the others are inlined."""

import sys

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
from guided.constraints.regex.tree import Alternatives, Chars, Loop, Tree, as_chars
from guided.constraints.regex.writer import Writer
from guided.constraints.work import Work
from guided.terms.characters import Spelling
from guided.terms.program import Fragment, Node, Program

_RULE_WORK = 100


def lower_grammar(rules: Rules, start: Name, work: Work) -> Fragment:
    work.spend(_RULE_WORK * len(rules))
    for name, body in rules.items():
        if name in references(body):
            rules[name] = as_loops(name, body)
    remove_left_recursion(rules, work)
    return _GrammarWriter(rules, work).finish(start)


class _GrammarWriter(Writer):
    """Only loops over nearly all characters, such as strings and comments, become units.

    Many tokens run past the end of a narrower terminal, such as a name. Listing them for a unit
    costs more than it saves: see `python -m benchmarks grammars`.
    """

    def __init__(self, rules: Rules, work: Work) -> None:
        super().__init__(Program(), Spelling.UTF8, work)
        self._rules = rules
        self._named: dict[Name, Node] = {}
        self._regular: dict[Name, Tree] = {}
        """The bodies of the rules that reach no recursion and no control token."""

    def finish(self, start: Name) -> Fragment:
        root = lower_graph(self.program, start, self._lower_rule)
        return self.program.finish(self.program.unit(root) if start in self._regular else root)

    def _lower_rule(self, name: Name) -> Lowering[Name]:
        body = self._rules[name]
        regular = not isinstance(body, NamedToken)
        for used in references(body):
            if used not in self._named:
                self._named[used] = yield used
            regular = regular and used in self._regular
        body = self._with_classes_merged(body)
        if regular:
            self._regular[name] = self._resolved(body)
        return self.write(body)

    def _write_new(self, tree: Tree) -> Node:
        if isinstance(tree, Reference):
            return self._named[tree.name]
        if isinstance(tree, Loop):
            item = self._with_classes_merged(tree.item)
            node = self.program.repeat(self.write(item), tree.least, tree.most)
            return self.program.unit(node) if tree.most != 1 and self._is_wide(item) else node
        if isinstance(tree, Enclosed):
            return lower_lookaround(self, tree.item)
        if isinstance(tree, NamedToken):
            return self.program.token(tree.name_or_id, or_text=isinstance(tree.name_or_id, str))
        return super()._write_new(tree)

    def _resolved(self, tree: Tree) -> Tree:
        return self._regular.get(tree.name, tree) if isinstance(tree, Reference) else tree

    def _with_classes_merged(self, tree: Tree) -> Tree:
        """Masks take a loop over one class in bulk, but not a loop over a choice of classes."""
        if tree.plain or not isinstance(tree, Alternatives):
            return tree
        branches = [as_chars(self._resolved(item)) or item for item in tree.items]
        return merge_branches(branches, self.work)

    def _is_wide(self, item: Tree) -> bool:
        """Whether it is regular, and one way to match it is a negated class."""
        tree = self._resolved(item)
        branches = tree.items if isinstance(tree, Alternatives) else [tree]
        self.work.spend(len(branches))
        return any(
            isinstance(branch, Chars) and branch.ranges and branch.ranges[-1][1] == sys.maxunicode
            for branch in branches
        ) and all(name in self._regular for name in references(item))
