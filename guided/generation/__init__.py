"""Prompt in, parsed value out: one `Model` over several backends."""

from guided.generation.completion import Result
from guided.generation.model import Model

__all__ = ["Model", "Result"]
