"""Short endings in real tokens: what budgets count, and what proves a state is no dead end."""

from guided.engine.arena import (
    MAX_TOKENS,
    TERM_BITS,
    TERM_MASK,
    Arena,
    OutOfWork,
    new_stamp,
    spend,
)
from guided.engine.derivatives import derive
from guided.engine.fields import nullable, shortest
from guided.engine.fronts import push_front
from guided.engine.jit import inline, kernel
from guided.engine.kinds import CONTROLS, DEAD, FAIL, HAS_CONTROL, HUGE
from guided.engine.leads import NO_LEAD, lead
from guided.engine.stack import heap_add, heap_take, packed_visit, push, reserve, visit_at
from guided.engine.trie import NO_CHILD, NO_SKIP, ROOT, child_of, derive_token, walk

_SPELLED = 0
_UNSPELLABLE = 1  # only if the vocabulary has gaps
_UNKNOWABLE = 2  # too long, or it depends on a forgotten name


@kernel
def after_token(arena: Arena, state: int, token: int, forget: int) -> int:
    if arena.offsets[token] == arena.offsets[token + 1]:
        return derive(arena, state, CONTROLS + token)
    return derive_token(arena, state, token, forget)


@kernel
def _push_spelled(arena: Arena, state: int) -> int:
    """Pushes the fewest tokens that spell the state's short completion, or says why not."""
    stack = arena.stack
    base = arena.top
    while not nullable(arena, state):
        symbol = lead(arena, state) if shortest(arena, state) < HUGE else NO_LEAD
        if symbol == NO_LEAD:
            arena.top = base
            return _UNKNOWABLE
        push(arena, symbol)
        state = derive(arena, state, symbol)
    length = arena.top - base
    spend(arena, length >> 4)
    best = reserve(arena, length + 1)  # by position: tokens to the end, and the first of them
    stack[best + length] = 0
    for start in range(length - 1, -1, -1):
        stack[best + start] = DEAD * MAX_TOKENS
        if stack[base + start] >= CONTROLS:
            count = stack[best + start + 1] // MAX_TOKENS + 1
            stack[best + start] = count * MAX_TOKENS + stack[base + start] - CONTROLS
        node, end = ROOT, start
        while end < length and stack[base + end] < CONTROLS:
            node = child_of(arena, node, stack[base + end])
            if node == NO_CHILD:
                break
            end += 1
            record, count = arena.nodes[node], stack[best + end] // MAX_TOKENS + 1
            if record.count and count <= stack[best + start] // MAX_TOKENS:
                stack[best + start] = (
                    count * MAX_TOKENS + arena.pool[record.start + record.count - 1]
                )
    arena.top = base
    if stack[best] >= DEAD * MAX_TOKENS:
        return _UNSPELLABLE
    position = 0
    while position < length:
        token = stack[best + position] % MAX_TOKENS
        push(arena, token)
        position += max(arena.offsets[token + 1] - arena.offsets[token], 1)
    return _SPELLED


@kernel
def push_ending(arena: Arena, state: int) -> bool:
    """Pushes the tokens of a short ending, if one is found."""
    outcome = _push_spelled(arena, state)
    return _search_tokens(arena, state) if outcome == _UNSPELLABLE else outcome == _SPELLED


@inline
def _search_tokens(arena: Arena, start: int) -> bool:
    """Tries token after token, nearest the end first, until a state's completion can be spelled.
    A visit is labelled with the token that led to it."""
    stack = arena.stack
    base, stamp = arena.top, new_stamp(arena)
    arena.searched[start] = stamp
    push(arena, 0)
    push(arena, start)
    size = visits = 1
    while size:
        visit = heap_take(arena, base, size) & TERM_MASK
        size -= 1
        state, end = visit_at(arena, base, visit)[2], arena.top
        if visit and _push_spelled(arena, state) == _SPELLED:
            _prepend_path(arena, base, visit, end)
            return True
        _push_steps(arena, state, visit, stamp)
        steps = arena.top - end
        if visits + steps > TERM_MASK:
            raise OutOfWork
        reserve(arena, steps)
        for step in range(steps - 1, -1, -1):
            stack[end + 2 * step + 1] = stack[end + step]
        for _ in range(steps):
            _, _, after = visit_at(arena, base, visits)
            heap_add(arena, base, size, shortest(arena, after) << TERM_BITS | visits)
            size += 1
            visits += 1
    for visit in range(visits):
        arena.notes[visit_at(arena, base, visit)[2]].cost = DEAD + 1
    arena.top = base
    return False


@kernel
def _push_steps(arena: Arena, state: int, visit: int, stamp: int) -> None:
    """Pushes a visit for each state that one token leads to and the search has not met."""
    base, hits = arena.top, arena.hit_count
    push_front(arena, state, HAS_CONTROL)
    for at in range(base, arena.top):
        token = arena.terms[arena.stack[at]].a
        arena.stack[at] = packed_visit(token, visit, derive(arena, state, CONTROLS + token))
    walk(arena, ROOT, state, 0, 0, NO_SKIP)
    spend(arena, (arena.hit_count - hits) >> 3)
    for at in range(hits, arena.hit_count):
        node = arena.nodes[arena.hits[at].node]
        if node.count:
            push(arena, packed_visit(arena.pool[node.start], visit, arena.hits[at].state))
    arena.hit_count = hits
    end, arena.top = arena.top, base
    for at in range(base, end):
        after = arena.stack[at] & TERM_MASK
        hopeless = shortest(arena, after) >= HUGE or arena.notes[after].cost > DEAD
        if not hopeless and arena.searched[after] != stamp:
            arena.searched[after] = stamp
            push(arena, arena.stack[at])


@inline
def _prepend_path(arena: Arena, base: int, visit: int, ending: int) -> None:
    """Leaves at `base` the tokens that lead to a visit, then those from `ending` up."""
    stack = arena.stack
    path = arena.top
    while visit:
        token, visit, _ = visit_at(arena, base, visit)
        push(arena, token)
    end, arena.top = arena.top, base
    for at in range(end - 1, path - 1, -1):
        push(arena, stack[at])
    for at in range(ending, path):
        push(arena, stack[at])


@kernel
def ending_cost(arena: Arena, state: int, limit: int) -> int:
    """Tokens that suffice to finish, or DEAD. It is rough only where far from the limit."""
    # Unless the vocabulary has gaps, one token a byte always works.
    bound = DEAD if arena.gappy else shortest(arena, state)
    if bound <= limit >> 1 or state == FAIL or shortest(arena, state) > limit * arena.horizon:
        return bound
    if not arena.notes[state].cost:
        if limit < HUGE and arena.work < arena.spare_work:
            return bound  # a budget may refuse more than it must, but may not fail
        base = arena.top
        found = push_ending(arena, state)
        arena.notes[state].cost = (arena.top - base if found else DEAD) + 1
        arena.top = base
    return min(arena.notes[state].cost - 1, bound)
