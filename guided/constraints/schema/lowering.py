"""Lowers a schema to a program: each form once, with rules where forms recur."""

from functools import cache
from typing import Final

from guided.constraints.schema.containers import ANY_ARRAY, ANY_OBJECT, Arrays, Objects, Schema
from guided.constraints.schema.context import Context
from guided.constraints.schema.documents import Documents
from guided.constraints.schema.drafts import DIGITS_ONLY
from guided.constraints.schema.forms import Form
from guided.constraints.schema.layout import Layout
from guided.constraints.schema.write_arrays import write_array
from guided.constraints.schema.write_objects import write_object
from guided.constraints.schema.write_scalars import write_number, write_strings, write_words
from guided.constraints.schema.writer import Writer
from guided.limits import DEFAULT_LIMITS
from guided.terms.program import EMPTY, Fragment, Node

_OPEN: Final = -1
"""Stands for the node of a form that is being written."""
_MAX_STACK: Final = 40
"""References can nest values without end, so deeper ones wait in a queue."""


def lower(context: Context, whitespace: str, any_order: bool) -> Fragment:
    lowering = _Lowering(context, *_stock(whitespace), any_order)
    return lowering.fragment(context.documents.root, is_document=True)


@cache
def _stock(whitespace: str) -> tuple[Layout, dict[Form, Node]]:
    """A layout that also holds the values most schemas are made of. Each may use earlier ones."""
    layout = Layout(whitespace)
    nodes: dict[Form, Node] = {}
    schemas: list[Schema] = [{"type": name} for name in ("boolean", "string", "number", "integer")]
    schemas += ({"type": "integer", DIGITS_ONLY: True}, True, {"type": "array"}, {"type": "object"})
    for schema in schemas:
        context = Context(Documents(True, {}), DEFAULT_LIMITS, lenient=False)
        lowering = _Lowering(context, layout, nodes, any_order=False, is_stock=True)
        nodes[lowering.form(schema)] = layout.add(lowering.fragment(schema))
    return layout, nodes


class _Lowering(Writer):
    def __init__(
        self,
        context: Context,
        layout: Layout,
        stock: dict[Form, Node],
        any_order: bool,
        is_stock: bool = False,
    ) -> None:
        super().__init__(context, layout, any_order)
        self._nodes = stock.copy()
        self._is_stock = is_stock
        self._waiting: list[tuple[Node, Form]] = []
        self._stack_left = min(_MAX_STACK, context.limits.max_depth - 1)

    def fragment(self, schema: Schema, *, is_document: bool = False) -> Fragment:
        root = self._write(self.form(schema), EMPTY) if is_document else self.value(schema)
        while self._waiting:
            rule, form = self._waiting.pop()
            self.program.define(rule, self._write(form, self.layout.gap))
        return self.program.finish(root, tuple(self.context.unenforced))

    def value(self, schema: Schema) -> Node:
        form = self.form(schema)
        nodes = self._nodes
        if form in nodes:
            if nodes[form] == _OPEN:
                nodes[form] = self.program.rule(unambiguous=self._is_stock)
            return nodes[form]
        if not self._stack_left:
            return self._postpone(form)
        nodes[form] = _OPEN
        self._stack_left -= 1
        node = self._write(form, self.layout.gap)
        self._stack_left += 1
        if nodes[form] == _OPEN:
            nodes[form] = node
            return node
        self.program.define(nodes[form], node)
        return nodes[form]

    def _postpone(self, form: Form) -> Node:
        if self.context.documents.index.depth > self.context.limits.max_depth:
            raise self.context.limits.exceeded("max_depth")
        rule = self._nodes[form] = self.program.rule()
        self._waiting.append((rule, form))
        return rule

    def _write(self, form: Form, gap: Node) -> Node:
        program = self.program
        if len(program.code) + len(program.data) > self.context.limits.max_size:
            raise self.context.limits.exceeded("max_size")
        ways: list[Node] = []
        if type(form.objects) is Objects:
            ways.append(write_object(self, form.objects, gap))
        elif form.objects:
            for shape in self.solver.shapes(form.objects, ANY_OBJECT):
                ways.append(write_object(self, shape, gap))
        if type(form.arrays) is Arrays:
            ways.append(write_array(self, form.arrays, gap))
        elif form.arrays:
            for shape in self.solver.shapes(form.arrays, ANY_ARRAY):
                ways.append(write_array(self, shape, gap))
        if form.strings:
            ways.append(write_strings(self, form.strings, gap))
        if form.numbers:
            numbers = [write_number(self, shape) for shape in form.numbers]
            ways.append(program.unit(program.sequence(gap, program.choice(*numbers))))
        if form.words:
            ways.append(program.sequence(gap, write_words(self, form.words)))
        if len(ways) == 1:
            return ways[0]
        return program.choice(*filter(None, ways))
