"""Reading terms."""

from guided.engine.arena import Arena
from guided.engine.jit import inline


@inline
def kind_of(arena: Arena, term: int) -> int:
    return arena.terms[term].kind


@inline
def shortest(arena: Arena, term: int) -> int:
    return arena.terms[term].shortest


@inline
def nullable(arena: Arena, term: int) -> bool:
    return arena.terms[term].shortest == 0


@inline
def has(arena: Arena, term: int, flags: int) -> bool:
    return arena.terms[term].flags & flags != 0


@inline
def may_start(arena: Arena, term: int, byte: int) -> bool:
    return arena.terms[term].first[byte >> 6] >> (byte & 63) & 1 != 0


@inline
def has_bytes(arena: Arena, term: int) -> bool:
    first = arena.terms[term].first
    return first[0] | first[1] | first[2] | first[3] != 0


@inline
def wide_value(arena: Arena, term: int) -> int:
    return arena.terms[term].a | arena.terms[term].b << 31
