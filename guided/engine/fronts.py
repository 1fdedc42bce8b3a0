"""Finding the terms that stand at the front of a state."""

from guided.engine import kinds
from guided.engine.arena import Arena, descend, new_stamp
from guided.engine.fields import has, has_bytes, nullable
from guided.engine.jit import inline, kernel
from guided.engine.stack import push

ALL_LEAVES = -1


@inline
def push_front(arena: Arena, term: int, flag: int) -> None:
    """Pushes, once each, the terms that give it this front flag; or ALL_LEAVES, that read bytes."""
    _push_front(arena, term, flag, new_stamp(arena))


@kernel
def _push_front(arena: Arena, term: int, flag: int, stamp: int) -> None:
    descend(arena)
    while arena.reached[term] != stamp and (
        has_bytes(arena, term) if flag == ALL_LEAVES else has(arena, term, flag)
    ):
        arena.reached[term] = stamp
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
        elif kind in (kinds.REPEAT, kinds.RULE, kinds.UNIT) or (
            kind == kinds.CAPPED and flag != kinds.HAS_CAP
        ):
            term = record.a
        else:
            push(arena, term)
    arena.depth -= 1
