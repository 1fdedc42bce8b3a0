"""Finding the terms that stand at the front of a state."""

from guided.engine import kinds
from guided.engine.arena import Arena, descend, new_stamp
from guided.engine.fields import has, has_bytes, nullable
from guided.engine.jit import inline, kernel
from guided.engine.stack import pop, push, reserve

# In place of a flag: whatever reads the next character, or the next byte.
CHARACTER_LEAVES = -1
BYTE_LEAVES = -2


@inline
def push_front(arena: Arena, term: int, flag: int) -> None:
    """Pushes, once each, the terms that give it this front flag."""
    _push_front(arena, term, flag, new_stamp(arena))


@kernel
def byte_boundaries(arena: Arena, term: int) -> tuple[int, int, int, int]:
    """A set of bytes such that any other has the same derivative as the byte below it."""
    edges = reserve(arena, 4)
    for word in range(4):
        arena.stack[edges + word] = 1
    push_front(arena, term, BYTE_LEAVES)
    while arena.top > edges + 4:
        leaf = arena.terms[pop(arena)]
        for word in range(4):
            members = leaf.first[word]
            alike = members & members << 1 if leaf.kind == kinds.BYTES else 0
            arena.stack[edges + word] |= (members | members << 1) & ~alike
    arena.top = edges
    found = arena.stack[edges:]
    return found[0], found[1], found[2], found[3]


@kernel
def _push_front(arena: Arena, term: int, flag: int, stamp: int) -> None:
    descend(arena)
    while arena.met[term] != stamp and (
        has_bytes(arena, term) if flag < 0 else has(arena, term, flag)
    ):
        arena.met[term] = stamp
        record = arena.terms[term]
        kind = record.kind
        if kind in (kinds.SEQUENCE, kinds.CLAIM):
            _push_front(arena, record.a, flag, stamp)
            if not nullable(arena, record.a):
                break
            term = record.b if kind == kinds.SEQUENCE else record.c
        elif kind in (kinds.UNION, kinds.BRANCH, kinds.BOTH, kinds.WITHOUT):
            _push_front(arena, record.a, flag, stamp)
            term = record.b
        elif (
            kind in (kinds.REPEAT, kinds.RULE, kinds.UNIT)
            or (kind == kinds.CAPPED and flag != kinds.HAS_CAP)
            or (kind == kinds.CHARACTER and flag == BYTE_LEAVES)
        ):
            term = record.a
        else:
            push(arena, term)
    arena.depth -= 1
