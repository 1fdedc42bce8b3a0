"""Lowers a schema to a program: each form once, with rules where forms recur."""

from functools import cache
from typing import Final

from guided.constraints.schema.containers import ANY_ARRAY, ANY_OBJECT, Schema
from guided.constraints.schema.context import Context
from guided.constraints.schema.documents import Documents
from guided.constraints.schema.forms import EVERYTHING, WORDS, Form
from guided.constraints.schema.keywords import TYPE_FORMS
from guided.constraints.schema.layout import Layout, layout_of
from guided.constraints.schema.write_arrays import write_array
from guided.constraints.schema.write_objects import write_object
from guided.constraints.schema.write_scalars import write_constants, write_number, write_string
from guided.constraints.schema.writer import Writer
from guided.limits import DEFAULT_LIMITS
from guided.terms.program import EMPTY, FAIL, Fragment, Node

_OPEN: Final = -1
"""Stands for the node of a form that is being written."""
_MAX_STACK: Final = 40
"""References can nest values without end, so deeper ones wait in a queue."""


def lower(context: Context, whitespace: str, any_order: bool) -> Fragment:
    lowering = _Lowering(context, layout_of(whitespace), any_order, _stock(whitespace))
    return lowering.fragment(lowering.form(context.documents.root), is_document=True)


@cache
def _stock(whitespace: str) -> dict[Form, Fragment]:
    """The values that most schemas are made of. Each may use those before it."""
    types = TYPE_FORMS[False]
    scalars = [types[name] for name in ("null", "boolean", "string", "number", "integer")]
    scalars.append(TYPE_FORMS[True]["integer"])
    stock: dict[Form, Fragment] = {}
    for form in (*scalars, EVERYTHING, types["array"], types["object"]):
        context = Context(Documents(True, {}), DEFAULT_LIMITS, lenient=False)
        stock[form] = _Lowering(context, layout_of(whitespace), False, stock).fragment(form)
    return stock


class _Lowering(Writer):
    def __init__(
        self, context: Context, layout: Layout, any_order: bool, stock: dict[Form, Fragment]
    ) -> None:
        super().__init__(context, layout, any_order)
        self._stock = stock
        self._gap = self.program.embed(layout.gap) if layout.gap else EMPTY
        self._nodes: dict[Form, Node] = {}
        self._waiting: list[tuple[Node, Form]] = []
        self._depth = 0
        self._max_stack = min(_MAX_STACK, context.limits.max_depth - 1)

    def fragment(self, form: Form, *, is_document: bool = False) -> Fragment:
        root = self._write(form, EMPTY) if is_document else self._node(form)
        while self._waiting:
            rule, form = self._waiting.pop()
            self.program.define(rule, self._write(form, self._gap))
        return self.program.finish(root, tuple(self.context.unenforced))

    def value(self, schema: Schema) -> Node:
        form = self.form(schema)
        node = self._nodes.get(form, _OPEN)
        return self._node(form) if node == _OPEN else node

    def _node(self, form: Form) -> Node:
        program, nodes = self.program, self._nodes
        if form in self._stock:
            node = program.embed(self._stock[form])
        elif form in nodes:
            node = program.rule()
        elif self._depth >= self._max_stack:
            if self.context.documents.index.depth > self.context.limits.max_depth:
                raise self.context.limits.exceeded("max_depth")
            node = program.rule()
            self._waiting.append((node, form))
        else:
            nodes[form] = _OPEN
            self._depth += 1
            node = self._write(form, self._gap)
            self._depth -= 1
            if nodes[form] != _OPEN:
                program.define(nodes[form], node)
                node = nodes[form]
        nodes[form] = node
        return node

    def _write(self, form: Form, gap: Node) -> Node:
        program = self.program
        if len(program.code) + len(program.data) > self.context.limits.max_size:
            raise self.context.limits.exceeded("max_size")
        units: list[Node] = []
        others: list[Node] = []
        if form.objects:
            for shape in self.solver.shapes(form.objects, ANY_OBJECT):
                others.append(write_object(self, shape))
        if form.arrays:
            for shape in self.solver.shapes(form.arrays, ANY_ARRAY):
                others.append(write_array(self, shape))
        for strings in form.strings:
            if strings.among and strings.is_list:
                others.append(write_constants(self, strings.among))
            else:
                units.append(program.unit(write_string(self, strings, gap)))
        if form.numbers:
            numbers = program.choice(*[write_number(self, shape) for shape in form.numbers])
            units.append(program.unit(program.sequence(gap, numbers)))
        if form.words:
            others += [program.literal(text) for word, text in WORDS.items() if form.words & word]
        if FAIL in others:
            others = [node for node in others if node != FAIL]
        if others:
            units.append(program.sequence(gap, program.choice(*others)))
        return program.choice(*units)
