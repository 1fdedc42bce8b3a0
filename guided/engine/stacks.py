"""The derivative of a state that is several parser stacks, as in generalised LL parsing.

Deriving each stack alone and merging afterwards is exponential on ambiguous grammars. Here all
stacks with the same head are joined first, and every head is a part of the grammar, so a symbol
adds one node for each head at most.
"""

import guided.engine.derivatives as derivatives
from guided.engine.arena import TERM_BITS, TERM_MASK, Arena, new_stamp, spend
from guided.engine.fields import has, kind_of, may_start, nullable, shortest
from guided.engine.jit import inline, kernel
from guided.engine.kinds import CONTROLS, DEAD, EMPTY, FAIL, RECURSIVE, SEQUENCE, UNION
from guided.engine.stack import push, sort
from guided.engine.terms import pop_merged, pop_union, push_alternatives, push_stacked, stacked


@inline
def _is_fork(arena: Arena, term: int) -> bool:
    return kind_of(arena, term) == UNION and has(arena, term, RECURSIVE)


@inline
def may_fork(arena: Arena, term: int) -> bool:
    record = arena.terms[term]
    if record.kind == SEQUENCE and record.flags & RECURSIVE:
        return nullable(arena, record.a) or _is_fork(arena, record.a)
    return _is_fork(arena, term)


@inline
def _may_read(arena: Arena, term: int, symbol: int) -> bool:
    if symbol < CONTROLS:
        return may_start(arena, term, symbol & 255)
    return term != EMPTY and shortest(arena, term) < DEAD


@inline
def _push_stacks(arena: Arena, state: int, symbol: int) -> None:
    """Pushes `head << TERM_BITS | rest` for each stack whose head may read the symbol."""
    kept = at = arena.top
    stamp = new_stamp(arena)
    push(arena, state)
    while at < arena.top:
        term = arena.stack[at]
        at += 1
        spend(arena, 1)
        if arena.met[term] == stamp or not _may_read(arena, term, symbol):
            continue
        arena.met[term] = stamp
        record = arena.terms[term]
        if record.kind == UNION:
            push(arena, record.a)
            push(arena, record.b)
            continue
        head, rest = term, EMPTY
        if record.kind == SEQUENCE:
            head, rest = record.a, record.b
        if nullable(arena, head):
            push(arena, rest)
        if not _may_read(arena, head, symbol):
            continue
        if kind_of(arena, head) == SEQUENCE:
            push(arena, stacked(arena, head, rest))
        elif _is_fork(arena, head):
            first = arena.top
            push_alternatives(arena, head)
            for branch in range(first, arena.top):
                start = arena.stack[branch]
                reads = _may_read(arena, start, symbol)
                arena.stack[branch] = stacked(arena, start, rest) if reads else FAIL
        else:
            arena.stack[kept] = head << TERM_BITS | rest
            kept += 1
    arena.top = kept


@kernel
def derive_stacks(arena: Arena, state: int, symbol: int) -> int:
    stack = arena.stack
    base = at = arena.top
    _push_stacks(arena, state, symbol)
    end = arena.top
    sort(arena, base, end)
    while at < end:
        head = stack[at] >> TERM_BITS
        inside = derivatives.derive(arena, head, symbol)
        rests = arena.top
        while at < end and stack[at] >> TERM_BITS == head:
            if inside != FAIL:
                push_alternatives(arena, stack[at] & TERM_MASK)
            at += 1
        push_stacked(arena, inside, pop_union(arena, rests))
    result = pop_merged(arena, end)
    arena.top = base
    return result
