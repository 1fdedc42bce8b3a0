"""The mask of a state: shared recipes for the units at its front, and walks for the rest."""

from guided.engine import kinds
from guided.engine.arena import Arena
from guided.engine.bitmaps import Words, add_all, bitmap_at, new_bitmap
from guided.engine.budgets import drop_unaffordable
from guided.engine.derivatives import derive
from guided.engine.fields import has, has_bytes, kind_of, shortest, wide_value
from guided.engine.fronts import push_front
from guided.engine.heads import head_recipe
from guided.engine.jit import inline, kernel
from guided.engine.kinds import EMPTY, FAIL, FORGET, HUGE
from guided.engine.recipes import (
    ALLOWED,
    BITMAPS,
    COVERED,
    DENIED,
    EXITS,
    SECTION_SHIFT,
    SUSPECTS,
    VALUE_MASK,
    WORST,
    paint,
    pop_recipe,
    push_item,
    push_recipe,
    section_of,
)
from guided.engine.scans import UNWEIGHED, push_hits, push_suspects, scan
from guided.engine.terms import data, sequence
from guided.engine.trie import NO_SKIP, derive_token, walk
from guided.terms.groups import ASCII_GROUP

_LETTERS = ASCII_GROUP[ord("z")]
_LETTERS_TO_ESCAPE = 5  # they make more names than an arena can hold


@inline
def recipe_of(arena: Arena, state: int) -> int:
    return arena.notes[state].mask or _new_recipe(arena, state)


@kernel
def _new_recipe(arena: Arena, state: int) -> int:
    base = arena.top
    parts = derive(arena, state, kinds.EXPAND) if has(arena, state, kinds.HAS_UNIT) else state
    worst = (
        _push_parts(arena, parts)
        if has(arena, parts, kinds.HAS_UNIT)
        else _push_scan(arena, parts, 0)
    )
    if has(arena, state, kinds.HAS_CONTROL):
        controls = arena.top
        push_front(arena, state, kinds.HAS_CONTROL)
        for at in range(controls, arena.top):
            token = arena.terms[arena.stack[at]].a
            arena.stack[at] = ALLOWED << SECTION_SHIFT | token
            worst = max(worst, shortest(arena, derive(arena, state, kinds.CONTROLS + token)))
    for at in range(base, arena.top):
        if arena.stack[at] >> SECTION_SHIFT == SUSPECTS:
            worst = max(worst, _judge_suspect(arena, state, at))
    recipe = pop_recipe(arena, base, worst)
    if arena.gappy:
        recipe = _affordable_part(arena, state, recipe, HUGE)
    arena.notes[state].mask = recipe
    return recipe


@kernel
def recipe_within(arena: Arena, state: int, limit: int) -> int:
    """The recipe of the tokens after which `limit` more can finish: the state's own, if all can."""
    recipe = recipe_of(arena, state)
    if arena.pool[recipe + WORST] <= limit:
        return recipe
    notes = arena.notes[data(arena, state, limit, kinds.NARROWED)]
    if notes.mask:
        return notes.mask
    narrowed = _affordable_part(arena, state, recipe, limit)
    if arena.work >= arena.spare_work:  # else some endings were never weighed
        notes.mask = narrowed
    return narrowed


@kernel
def _affordable_part(arena: Arena, state: int, recipe: int, limit: int) -> int:
    canvas = bitmap_at(arena, arena.canvas)
    paint(arena, recipe, canvas)
    worst, cleared = drop_unaffordable(arena, state, limit, canvas)
    if not cleared:
        arena.pool[recipe + WORST] = worst
        return recipe
    return bitmap_recipe(arena, canvas, worst)


@kernel
def bitmap_recipe(arena: Arena, words: Words, worst: int) -> int:
    bitmap = new_bitmap(arena)
    add_all(bitmap_at(arena, bitmap), words)
    push_item(arena, BITMAPS, bitmap)
    return pop_recipe(arena, arena.top - 1, worst)


@kernel
def _judge_suspect(arena: Arena, state: int, at: int) -> int:
    token = arena.stack[at] & VALUE_MASK
    after = derive_token(arena, state, token, 0)
    arena.stack[at] = (DENIED if after == FAIL else ALLOWED) << SECTION_SHIFT | token
    return 0 if after == FAIL else shortest(arena, after)


@inline
def _push_parts(arena: Arena, parts: int) -> int:
    """Units go first, since what they cover need not be walked for the others."""
    worst = covered = 0
    for units in (True, False):
        others = parts
        while others != FAIL:
            part, others = others, FAIL
            if kind_of(arena, part) == kinds.UNION:
                part, others = arena.terms[part].a, arena.terms[part].b
            if not has_bytes(arena, part):  # it may end in a rule that proved dead
                continue
            head, rest = part, EMPTY
            if kind_of(arena, part) == kinds.SEQUENCE:
                head, rest = arena.terms[part].a, arena.terms[part].b
            if units and _is_shared(arena, head):
                bound, groups = _push_head(arena, head, rest)
                worst, covered = max(worst, bound), groups or covered
            elif not units and not _is_shared(arena, head):
                worst = max(worst, _push_scan(arena, part, covered))
    return worst


@inline
def _is_shared(arena: Arena, head: int) -> bool:
    """A unit, or a unit less the names already seen."""
    if kind_of(arena, head) == kinds.WITHOUT and has(arena, head, kinds.HAS_UNIT):
        head = arena.terms[head].a
    return kind_of(arena, head) == kinds.UNIT


@kernel
def _push_scan(arena: Arena, term: int, covered: int) -> int:
    hits = arena.hit_count
    bitmap, worst = scan(arena, term, covered, False, UNWEIGHED)
    worst = max(worst, push_hits(arena, hits, bitmap))
    arena.hit_count = hits
    return worst


@kernel
def _push_head(arena: Arena, head: int, rest: int) -> tuple[int, int]:
    """Pushes the items of `head, rest`; returns their WORST and the groups that the head covers."""
    unit = head if kind_of(arena, head) == kinds.UNIT else arena.terms[head].a
    recipe, alike, extra = head_recipe(arena, unit, has_bytes(arena, rest))
    covered = wide_value(arena, arena.pool[recipe + COVERED])
    if has_bytes(arena, rest):
        recipe = _joined(arena, recipe, alike, rest)
    else:
        extra += shortest(arena, rest)
    push_recipe(arena, recipe)
    worst = arena.pool[recipe + WORST] + extra
    if unit != head:
        endless = covered if has(arena, unit, kinds.ENDLESS) and covered & _LETTERS else 0
        detour = _push_near_seen(arena, head, endless) + shortest(arena, rest)
        return max(worst + _LETTERS_TO_ESCAPE, detour), endless
    return worst, covered


@inline
def _joined(arena: Arena, recipe: int, unit: int, rest: int) -> int:
    """The unit's recipe with its exits walked. Every step within one string or key shares it."""
    notes = arena.notes[sequence(arena, unit, rest)]
    if not notes.head:
        base, hits = arena.top, arena.hit_count
        push_recipe(arena, recipe)
        for node in section_of(arena, recipe, EXITS):
            walk(arena, node, rest, FORGET, 0, NO_SKIP)
        worst = max(arena.pool[recipe + WORST] + shortest(arena, rest), push_hits(arena, hits, 0))
        arena.hit_count = hits
        notes.head = pop_recipe(arena, base, worst)
    return notes.head


@inline
def _push_near_seen(arena: Arena, head: int, endless: int) -> int:
    """Suspects the tokens that finish a seen name or can lead only to one. Returns the longest way
    round the seen names after any other, but for tokens within the `endless` groups."""
    hits, longest = arena.hit_count, 0
    scan(arena, arena.terms[head].b, endless, False, UNWEIGHED)
    for at in range(hits, arena.hit_count):
        node, seen = arena.nodes[arena.hits[at].node], arena.terms[arena.hits[at].state]
        token = arena.pool[node.start]
        if seen.shortest == 0:
            push_suspects(arena, node.start, node.end)
        elif not (endless and seen.b and _is_endless_after(arena, arena.terms[head].a, token)):
            after = derive_token(arena, head, token, 0)
            if after == FAIL:
                push_suspects(arena, node.start, node.start + node.count)
            else:
                longest = max(longest, shortest(arena, after))
    arena.hit_count = hits
    return longest


@inline
def _is_endless_after(arena: Arena, unit: int, token: int) -> bool:
    """Spares a search at every key for the tokens that only open an escape."""
    return has(arena, derive_token(arena, unit, token, 0), kinds.ENDLESS)
