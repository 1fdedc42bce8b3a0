"""Narrowing a mask to the tokens after which an ending still fits."""

from guided.engine.arena import TERM_BITS, TERM_MASK, Arena
from guided.engine.bitmaps import Words, bitmap_at, clear_bit, has_bit, remove_all
from guided.engine.derivatives import derive
from guided.engine.endings import after_token, ending_cost
from guided.engine.fields import has
from guided.engine.fronts import push_front
from guided.engine.jit import inline, kernel
from guided.engine.kinds import CONTROLS, DEAD, FAIL, HAS_CONTROL, HAS_UNKNOWN, HUGE
from guided.engine.scans import scan
from guided.engine.stack import push


@inline
def costed_state(arena: Arena, state: int, token: int, walked: int, limit: int) -> int:
    """The state whose ending decides on a token: `walked`, which a walk reached by it and many
    tokens share, unless that has forgotten too much."""
    unsure = has(arena, walked, HAS_UNKNOWN)
    if unsure or (arena.gappy and ending_cost(arena, walked, limit) >= DEAD):
        return after_token(arena, state, token, 0)
    return walked


@kernel
def drop_unaffordable(arena: Arena, state: int, limit: int, words: Words) -> tuple[int, bool]:
    """Clears the tokens after which finishing takes more than `limit` tokens. Returns a bound
    on the cost of those kept, and whether any was cleared."""
    base, hits = arena.top, arena.hit_count
    push_front(arena, state, HAS_CONTROL)
    for at in range(base, arena.top):
        token = arena.terms[arena.stack[at]].a
        arena.stack[at] = token << TERM_BITS | derive(arena, state, CONTROLS + token)
    too_dear, worst = scan(arena, state, 0, False, limit)
    worst = min(worst, limit)
    cleared = too_dear != 0 and remove_all(words, bitmap_at(arena, too_dear))
    affordable = FAIL  # most tokens lead to one state, which need be weighed only once
    for at in range(hits, arena.hit_count):
        node, walked = arena.nodes[arena.hits[at].node], arena.hits[at].state
        if walked == affordable:
            continue
        cost = DEAD if has(arena, walked, HAS_UNKNOWN) else ending_cost(arena, walked, limit)
        if cost <= limit:
            affordable, worst = walked, max(worst, cost)
        else:
            for token in arena.pool[node.start : node.start + node.count]:
                push(arena, token << TERM_BITS | walked)
    arena.hit_count = hits
    previous, cost = FAIL, DEAD
    for at in range(base, arena.top):
        token, walked = arena.stack[at] >> TERM_BITS, arena.stack[at] & TERM_MASK
        if not has_bit(words, token):
            continue
        if walked != previous:
            previous = costed_state(arena, state, token, walked, limit)
            cost = ending_cost(arena, previous, limit)
            if (
                limit == HUGE
                and previous != walked
                and cost < DEAD
                and not has(arena, walked, HAS_UNKNOWN)
            ):
                previous, cost = walked, HUGE  # if one name leaves enough others, so does any
        if cost > limit:
            clear_bit(words, token)
            cleared = True
        else:
            worst = max(worst, cost)
    arena.top = base
    return worst, cleared
