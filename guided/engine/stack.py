"""The arena's scratch stack, as a list, a sorted list and a heap."""

from guided.engine.arena import STACK_WORDS, TERM_BITS, TERM_MASK, Arena, ArenaFull, spend
from guided.engine.jit import inline, kernel


@inline
def push(arena: Arena, value: int) -> None:
    if arena.top == STACK_WORDS:
        raise ArenaFull
    arena.stack[arena.top] = value
    arena.top += 1


@inline
def pop(arena: Arena) -> int:
    arena.top -= 1
    return arena.stack[arena.top]


@inline
def reserve(arena: Arena, words: int) -> int:
    base = arena.top
    if base + words > STACK_WORDS:
        raise ArenaFull
    arena.top = base + words
    return base


@kernel
def sort(arena: Arena, start: int, end: int) -> None:
    """Shell's sort: it needs no memory, and most lists here are tiny."""
    stack = arena.stack
    gap = 1
    while gap * 6 < end - start:
        gap = gap * 9 // 4 + 1
    while gap:
        for at in range(start + gap, end):
            value = stack[at]
            while at - gap >= start and stack[at - gap] > value:
                stack[at] = stack[at - gap]
                at -= gap
            stack[at] = value
        gap = (gap * 4 - 1) // 9 if gap != 2 else 1


# A search keeps two lists that grow together, so they alternate on the stack: its heap is at
# `base + 2 * i`, and its visits at `base + 2 * i + 1`.


@inline
def packed_visit(label: int, parent: int, term: int) -> int:
    return (label << TERM_BITS | parent) << TERM_BITS | term


@inline
def visit_at(arena: Arena, base: int, visit: int) -> tuple[int, int, int]:
    """Its label, the visit that it was reached from, and its term."""
    packed = arena.stack[base + 2 * visit + 1]
    return packed >> 2 * TERM_BITS, packed >> TERM_BITS & TERM_MASK, packed & TERM_MASK


@kernel
def heap_add(arena: Arena, base: int, size: int, key: int) -> None:
    spend(arena, 1)
    stack = arena.stack
    at = size
    while at and stack[base + 2 * ((at - 1) >> 1)] > key:
        stack[base + 2 * at] = stack[base + 2 * ((at - 1) >> 1)]
        at = (at - 1) >> 1
    stack[base + 2 * at] = key


@kernel
def heap_take(arena: Arena, base: int, size: int) -> int:
    """Removes the smallest of `size` keys."""
    stack = arena.stack
    smallest = stack[base]
    size -= 1
    moved = stack[base + 2 * size]
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and stack[base + 2 * child + 2] < stack[base + 2 * child]:
            child += 1
        if stack[base + 2 * child] >= moved:
            break
        stack[base + 2 * at] = stack[base + 2 * child]
        at = child
    stack[base + 2 * at] = moved
    return smallest
