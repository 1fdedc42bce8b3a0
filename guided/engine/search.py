"""Intersection and difference, which need a search to know whether they match anything."""

import guided.engine.derivatives as derivatives
import guided.engine.leads as leads
from guided.engine.arena import TERM_BITS, TERM_MASK, Arena, OutOfWork, new_stamp
from guided.engine.fields import kind_of, may_start, nullable, shortest
from guided.engine.fronts import byte_boundaries
from guided.engine.jit import inline, kernel
from guided.engine.kinds import (
    ANYTHING,
    BOTH,
    CHARACTER,
    DEAD,
    EMPTY,
    FAIL,
    HUGE,
    REPEAT,
    SEQUENCE,
    UNBOUNDED,
    UNION,
    UNSETTLED,
    WITHOUT,
)
from guided.engine.measures import mark_dead
from guided.engine.stack import heap_add, heap_take, packed_visit, push, visit_at
from guided.engine.terms import intern
from guided.terms.groups import EVERY_CHARACTER

_RANK_BITS = 9
_ALWAYS_TRIED = 5  # one of these mostly serves; after them, one byte stands for all that act alike


@kernel
def _takes_any_text(arena: Arena, term: int) -> bool:
    """Whether an alternative is a loop over every character that may stand alone, as in an
    unanchored pattern that has matched. The other side then has all the say."""
    while nullable(arena, term):
        alternative, term = term, FAIL
        if kind_of(arena, alternative) == UNION:
            alternative, term = arena.terms[alternative].a, arena.terms[alternative].b
        loop = arena.terms[alternative]
        if loop.kind == SEQUENCE and loop.shortest == 0:
            loop = arena.terms[loop.a]
        if loop.kind == REPEAT and loop.b == 0 and loop.c == UNBOUNDED:
            body = arena.terms[loop.a]
            if body.kind == CHARACTER and body.touched & EVERY_CHARACTER:
                return True
    return False


@kernel
def combine(arena: Arena, kind: int, first: int, second: int) -> int:
    """A BOTH or a WITHOUT, to be passed through `settled`."""
    if first == FAIL:
        return FAIL
    if _takes_any_text(arena, second):
        return first if kind == BOTH else FAIL
    if kind == BOTH:
        if _takes_any_text(arena, first):
            return second
        if first > second:
            first, second = second, first
        if first <= EMPTY:
            return first if nullable(arena, second) else FAIL
        if first in (ANYTHING, second):
            return second
    elif second == FAIL:
        return first
    elif second in (ANYTHING, first):
        return FAIL
    elif first == EMPTY:
        return FAIL if nullable(arena, second) else EMPTY
    return intern(arena, kind, first, second, 0)


@inline
def settled(arena: Arena, term: int) -> int:
    if shortest(arena, term) <= UNSETTLED:
        _find_shortest(arena, term)
    return term if shortest(arena, term) < DEAD else FAIL


@inline
def _estimate(arena: Arena, term: int) -> int:
    record = arena.terms[term]
    if record.shortest > UNSETTLED:
        return record.shortest
    second = shortest(arena, record.b) if record.kind == BOTH else 0
    return max(shortest(arena, record.a), second, -record.shortest)


@inline
def _priority(length: int, visit: int, rank: int) -> int:
    """Shortest first, then the latest visit; `rank` is the next byte to try there."""
    return (length << TERM_BITS | TERM_MASK - visit) << _RANK_BITS | rank


@inline
def _learn(arena: Arena, base: int, visits: int, goal: int, length: int) -> None:
    """Settles the path to the goal. No visit can finish sooner, which spares later searches."""
    for visit in range(visits):
        distance, _, term = visit_at(arena, base, visit)
        if shortest(arena, term) <= UNSETTLED:
            arena.terms[term].shortest = min(shortest(arena, term), distance - length)
    while goal:
        _, goal, _ = visit_at(arena, base, goal)
        distance, _, term = visit_at(arena, base, goal)
        arena.terms[term].shortest = min(length - distance, HUGE)


@kernel
def _find_shortest(arena: Arena, start: int) -> None:
    """A*, which settles the terms on the path that it finds, or all that it met if there is none.

    A visit is labelled with its distance. Its bytes are tried only until one looks as good as any
    can, so a search that meets no obstacle takes one derivative a step.
    """
    base = arena.top
    record = arena.terms[start]
    if record.kind == WITHOUT and not nullable(arena, record.a):
        byte = leads.lead(arena, record.a)
        if byte >= 0 and not may_start(arena, record.b, byte):  # as at most bytes of a free key
            record.shortest = shortest(arena, record.a)
            return
    stamp = new_stamp(arena)
    arena.reached[start] = stamp
    push(arena, _priority(_estimate(arena, start), 0, 0))
    push(arena, start)
    size = visits = 1
    while size:
        key = heap_take(arena, base, size)
        size -= 1
        rank = key & (1 << _RANK_BITS) - 1
        visit = TERM_MASK - (key >> _RANK_BITS & TERM_MASK)
        length = key >> _RANK_BITS + TERM_BITS
        distance, _, term = visit_at(arena, base, visit)
        if shortest(arena, term) >= DEAD:
            continue
        if shortest(arena, term) > UNSETTLED:
            _learn(arena, base, visits, visit, distance + shortest(arena, term))
            arena.top = base
            return
        promising, boundaries = False, (0, 0, 0, 0)
        while rank < 256 and not promising:
            byte = leads.BYTE_ORDER[rank]
            rank += 1
            if not may_start(arena, term, byte):
                continue
            if rank > _ALWAYS_TRIED:
                boundaries = boundaries if boundaries[0] else byte_boundaries(arena, term)
                if not boundaries[byte >> 6] >> (byte & 63) & 1:
                    continue
            arena.work -= 1
            child = derivatives.derive_sides(arena, term, byte)
            earlier = arena.reached[child] - stamp
            if shortest(arena, child) >= DEAD or 0 <= earlier <= distance + 1:
                continue
            if visits == TERM_MASK:
                raise OutOfWork
            arena.reached[child] = stamp + distance + 1
            push(arena, 0)
            push(arena, packed_visit(distance + 1, visit, child))
            estimate = max(distance + 1 + _estimate(arena, child), length)
            heap_add(arena, base, size, _priority(estimate, visits, 0))
            size += 1
            visits += 1
            promising = estimate == length
        if rank < 256:
            heap_add(arena, base, size, _priority(length, visit, rank))
            size += 1
    for visit in range(visits):
        mark_dead(arena.terms[visit_at(arena, base, visit)[2]])
    arena.top = base
