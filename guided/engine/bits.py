"""Machine instructions that numba has no name for."""

from typing import Any

from llvmlite import ir

from guided.engine.jit import native


def _emit_popcount(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ctpop(arguments[0])


def _emit_lowest_bit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))


@native(_emit_popcount)
def popcount(word: int) -> int:
    return word.bit_count()


@native(_emit_lowest_bit)
def lowest_bit(word: int) -> int:
    return (word & -word).bit_length() - 1
