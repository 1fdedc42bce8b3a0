"""Writes trees that hold no look-around into a program."""

from guided.constraints.regex.tree import Alternatives, Chars, Literal, Loop, Series, Tree, single
from guided.constraints.work import Work
from guided.terms.characters import Spelling
from guided.terms.program import EMPTY, FAIL, Node, Program


class Writer:
    __slots__ = ("_nodes", "program", "spelling", "work")

    def __init__(self, program: Program, spelling: Spelling, work: Work) -> None:
        self.program = program
        self.spelling = spelling
        self.work = work
        self._nodes: dict[Tree, Node] = {}

    def write(self, tree: Tree) -> Node:
        node = self._nodes.get(tree)
        if node is None:
            node = self._nodes[tree] = self._write_new(tree)
        return node

    def _write_new(self, tree: Tree) -> Node:
        if isinstance(tree, Chars):
            self.work.spend_on_class(tree.ranges)
            return self.program.embed(tree.fragment(self.spelling))
        if isinstance(tree, Loop):
            return self.program.repeat(self.write(tree.item), tree.least, tree.most)
        if isinstance(tree, Literal):
            return self._text(tree.text)
        if isinstance(tree, Alternatives):
            return self.program.choice(*map(self.write, tree.items))
        assert isinstance(tree, Series)
        nodes, text = [], ""
        for item in tree.items:
            if isinstance(item, Literal):
                text += item.text
                continue
            if text:
                nodes.append(self._text(text))
                text = ""
            nodes.append(self.write(item))
        if text:
            nodes.append(self._text(text))
        return nodes[0] if len(nodes) == 1 else self.program.sequence(*nodes)

    def _text(self, text: str) -> Node:
        if not text:
            return EMPTY
        if self.spelling is Spelling.JSON:
            self.work.spend(len(text))
            return self.program.sequence(*map(self.write, map(single, text)))
        try:
            return self.program.literal(text.encode())
        except UnicodeEncodeError:  # a lone surrogate, which no output can hold
            return FAIL
