"""Sets of tokens, packed as hosts expect: token t is bit `t & 31` of word `t >> 5`."""

from typing import Annotated

from guided.engine.arena import Arena, allocate
from guided.engine.jit import Ints, array_of, inline, kernel, view

Words = Annotated[Ints, array_of("int32")]

_LINE_WORDS = 16


@view
def bitmap_at(arena: Arena, start: int) -> Words:
    return arena.pool[start : start + arena.mask_words]


@inline
def set_bit(words: Words, token: int) -> None:
    words[token >> 5] |= 1 << (token & 31)


@inline
def clear_bit(words: Words, token: int) -> None:
    words[token >> 5] &= ~(1 << (token & 31))


@inline
def has_bit(words: Words, token: int) -> bool:
    return words[token >> 5] >> (token & 31) & 1 != 0


@inline
def clear_all(words: Words) -> None:
    for at in range(len(words)):
        words[at] = 0


@inline
def add_all(words: Words, added: Words) -> None:
    for at in range(len(added)):
        words[at] |= added[at]


@inline
def remove_all(words: Words, removed: Words) -> bool:
    """Says whether any of them was there."""
    shared = 0
    for at in range(len(removed)):
        shared |= words[at] & removed[at]
        words[at] &= ~removed[at]
    return shared != 0


@kernel
def new_bitmap(arena: Arena) -> int:
    allocate(arena, -arena.pool_used % _LINE_WORDS)
    start = allocate(arena, arena.mask_words)
    clear_all(bitmap_at(arena, start))
    return start
