"""The way to a short completion, one symbol at a time."""

import numpy as np

import guided.engine.derivatives as derivatives
from guided.engine.arena import Arena
from guided.engine.fields import may_start, shortest
from guided.engine.fronts import push_front
from guided.engine.jit import inline, kernel
from guided.engine.kinds import CONTROLS, HAS_CONTROL
from guided.engine.stack import push, sort
from guided.engine.terms import pop_union, push_alternatives

NO_LEAD = -1

_LIKELY = b'"}]0abcdefghijklmnopqrstuvwxyz123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ'
BYTE_ORDER = np.array(list(dict.fromkeys([*_LIKELY, *range(32, 256), *range(32)])), np.int64)
"""The order in which bytes are tried for an ending: those that close, then those that read well."""


@kernel
def lead(arena: Arena, term: int) -> int:
    """The first symbol that shortens the completion. It depends on no term id, so every process
    and generation picks the same. Only a state that has forgotten a name can have none."""
    if arena.notes[term].lead:
        return arena.notes[term].lead - 1
    found = NO_LEAD
    base = arena.top
    nearest = _nearest(arena, term)
    push_front(arena, nearest, HAS_CONTROL)
    for at in range(base, arena.top):
        arena.stack[at] = CONTROLS + arena.terms[arena.stack[at]].a
    sort(arena, base, arena.top)
    controls = arena.top - base
    for rank in range(controls + 256):
        symbol = arena.stack[base + rank] if rank < controls else BYTE_ORDER[rank - controls]
        if rank >= controls and not may_start(arena, nearest, symbol):
            continue
        if shortest(arena, derivatives.derive(arena, nearest, symbol)) < shortest(arena, term):
            found = symbol
            break
    arena.top = base
    arena.notes[term].lead = found + 1
    return found


@inline
def _nearest(arena: Arena, term: int) -> int:
    """The alternatives that finish soonest. The others may be wide: a free key beside a required
    one would make new terms for every byte tried."""
    base = arena.top
    push_alternatives(arena, term)
    end, arena.top = arena.top, base
    for at in range(base, end):
        if shortest(arena, arena.stack[at]) <= shortest(arena, term):
            push(arena, arena.stack[at])
    return pop_union(arena, base)
