"""What the writers of strings, numbers, arrays and objects have to work with."""

from abc import ABC, abstractmethod
from functools import cached_property

from guided.constraints.schema.cases import Solver
from guided.constraints.schema.containers import Schema
from guided.constraints.schema.context import Context
from guided.constraints.schema.layout import Layout
from guided.constraints.schema.normalise import Normaliser
from guided.terms.program import Node


class Writer(ABC):
    def __init__(self, context: Context, layout: Layout, any_order: bool) -> None:
        self.context = context
        self.layout = layout
        self.any_order = any_order
        self.program = layout.new_program()
        self.form = Normaliser(context).form

    @cached_property
    def solver(self) -> Solver:
        return Solver(self.form, self.context)

    @abstractmethod
    def value(self, schema: Schema) -> Node:
        """A key's value or an item, with the gap before it."""
