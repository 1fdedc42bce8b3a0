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
        if node is not None:
            return node
        program = self.program
        if isinstance(tree, Chars):
            self.work.spend_on_class(tree.ranges)
            node = program.embed(tree.fragment(self.spelling))
        elif isinstance(tree, Loop):
            node = program.repeat(self.write(tree.item), tree.least, tree.most)
        elif isinstance(tree, Literal):
            node = self.text(tree.text)
        elif isinstance(tree, Series):
            nodes, text = [], ""
            for item in tree.items:
                if isinstance(item, Literal):
                    text += item.text
                    continue
                if text:
                    nodes.append(self.text(text))
                    text = ""
                nodes.append(self.write(item))
            if text:
                nodes.append(self.text(text))
            node = nodes[0] if len(nodes) == 1 else program.sequence(*nodes)
        else:
            assert isinstance(tree, Alternatives)
            node = program.choice(*map(self.write, tree.items))
        self._nodes[tree] = node
        return node

    def text(self, text: str) -> Node:
        if not text:
            return EMPTY
        if self.spelling is Spelling.JSON:
            return self.program.sequence(*map(self.write, map(single, text)))
        try:
            return self.program.literal(text.encode())
        except UnicodeEncodeError:  # a lone surrogate, which no output can hold
            return FAIL
