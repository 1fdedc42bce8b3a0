"""The masks of units, which every guide of a vocabulary shares.

A unit's recipe has the tokens that it swallows whole, and its exits: where tokens run past its
end. The mask of `unit, rest` is then the former, plus a walk of the latter with the rest.
"""

from guided.engine import kinds
from guided.engine.arena import Arena, descend
from guided.engine.bitmaps import bitmap_at, has_bit
from guided.engine.fields import has, nullable, shortest
from guided.engine.jit import inline, kernel
from guided.engine.kinds import FAR_COUNT, HUGE, UNBOUNDED, WITHOUT_EXITS
from guided.engine.measures import far_count
from guided.engine.recipes import COVERED, EXITS, WORST, paint, pop_recipe, push_item, push_recipe
from guided.engine.runs import UNLIMITED, widest_run
from guided.engine.scans import UNWEIGHED, push_hits, scan
from guided.engine.search import combine, settled
from guided.engine.terms import data, either, intern, repeat, sequence, wrap
from guided.engine.trie import pop_trie, push_suffix

_FEW_EXITS = 6
_MANY_SUFFIXES = 2000


@kernel
def head_recipe(arena: Arena, unit: int, with_exits: bool) -> tuple[int, int, int]:
    """A recipe for the unit; the unit that it was made for, which has the same mask; and how much
    longer this one's completions may be than WORST says."""
    if has(arena, unit, FAR_COUNT):
        arena.slack, arena.clamped = UNBOUNDED, 0
        relaxed = _relax(arena, unit, False)
        slack, clamped = arena.slack, arena.clamped
        recipe = _recipe_of(arena, relaxed, with_exits)
        # A dropped count binds nothing if a token and then a completion fit under it.
        if slack == UNBOUNDED or arena.horizon + arena.pool[recipe + WORST] <= slack:
            return recipe, relaxed, clamped
    return _recipe_of(arena, unit, with_exits), unit, 0


@kernel
def _relax(arena: Arena, term: int, joint: bool) -> int:
    """Makes alike the counts that no token can tell apart, so that all lengths share one mask."""
    record = arena.terms[term]
    kind, a, b, c = record.kind, record.a, record.b, record.c
    if not record.flags & FAR_COUNT:
        return term
    descend(arena)
    if kind == kinds.REPEAT:
        far = far_count(arena, a)
        if c > far:
            arena.slack = min(arena.slack, c) if joint else arena.slack
            c = UNBOUNDED
        if b > far and not joint:
            arena.clamped = min(arena.clamped + (b - far) * shortest(arena, a), HUGE)
            b = far
        term = repeat(arena, a, b, c)
    elif kind == kinds.SEQUENCE:
        term = sequence(arena, _relax(arena, a, joint), _relax(arena, b, joint))
    elif kind == kinds.UNION:
        term = either(arena, _relax(arena, a, joint), _relax(arena, b, joint))
    elif kind == kinds.BRANCH:
        term = intern(arena, kind, _relax(arena, a, joint), _relax(arena, b, joint), 0)
    elif kind == kinds.UNIT:
        term = wrap(arena, kind, _relax(arena, a, joint), 0)
    elif kind == kinds.BOTH or kind == kinds.WITHOUT:
        second = _relax(arena, b, True) if kind == kinds.BOTH else b
        term = settled(arena, combine(arena, kind, _relax(arena, a, True), second))
    arena.depth -= 1
    return term


@kernel
def _recipe_of(arena: Arena, unit: int, with_exits: bool) -> int:
    if arena.notes[unit].head:
        return arena.notes[unit].head
    notes = arena.notes[unit if with_exits else data(arena, unit, 0, WITHOUT_EXITS)]
    if notes.head:
        return notes.head
    base, hits = arena.top, arena.hit_count
    bitmap, worst = scan(arena, unit, 0, with_exits, UNWEIGHED)
    worst = max(worst, push_hits(arena, hits, bitmap))
    recipe = pop_recipe(arena, base, worst)
    if with_exits:
        _push_exits(arena, recipe, hits)
        push_recipe(arena, recipe)
        recipe = pop_recipe(arena, base, worst)
        if bitmap:
            groups, length, _ = widest_run(arena, unit)
            arena.pool[recipe + COVERED] = groups if length == UNLIMITED else 0
    notes.head = recipe
    arena.hit_count = hits
    return recipe


@inline
def _push_exits(arena: Arena, inner: int, hits: int) -> None:
    """Many exits are merged into one trie of what their tokens have left."""
    count = hits
    for at in range(hits, arena.hit_count):
        node = arena.nodes[arena.hits[at].node]
        if nullable(arena, arena.hits[at].state) and node.start + node.count < node.end:
            arena.hits[count].node = arena.hits[at].node
            count += 1
    if count - hits > _FEW_EXITS:
        swallowed = bitmap_at(arena, arena.canvas)
        paint(arena, inner, swallowed)
        base, merged, count = arena.top, count, hits
        for at in range(hits, merged):
            node, start = arena.nodes[arena.hits[at].node], arena.top
            for token in arena.pool[node.start + node.count : node.end]:
                if not has_bit(swallowed, token):
                    push_suffix(arena, token, node.depth)
            if arena.top - start > _MANY_SUFFIXES:
                arena.top = start
                arena.hits[count].node = arena.hits[at].node
                count += 1
        push_item(arena, EXITS, pop_trie(arena, base))
    for at in range(hits, count):
        push_item(arena, EXITS, arena.hits[at].node)
