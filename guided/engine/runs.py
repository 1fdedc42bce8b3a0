"""Taking most of a vocabulary at once, where a state loops over a character class.

If a state survives any n characters of some groups, every token whose tail is that short and
holds only those groups is allowed, and bitmaps give them all. A walk then has only to visit the
tokens that hold something else which the state could use.
"""

from guided.engine.arena import Arena
from guided.engine.bitmaps import add_all, bitmap_at, new_bitmap
from guided.engine.bits import lowest_bit
from guided.engine.derivatives import derive
from guided.engine.endings import ending_cost
from guided.engine.fields import nullable, shortest, wide_value
from guided.engine.fronts import CHARACTER_LEAVES, push_front
from guided.engine.index import LONGEST_RUN
from guided.engine.jit import inline, kernel
from guided.engine.kinds import CHARACTER, EVERY, FAIL, LITERAL, SOME
from guided.engine.measures import BYTE_GROUPS, first_groups
from guided.engine.stack import pop
from guided.engine.terms import wide_data
from guided.terms.groups import ALL_GROUPS, GROUP_COUNT, PARTIAL

UNLIMITED = 1 << 30
NO_GROUPS = 0

_CANDIDATES = 6
_PARTIAL_BYTES = 3  # a token may end this far short of a whole character
_FEW_TAILS = 1500  # walking to these costs less than ruling them out
_TYPICAL_TOKEN = 12  # characters; longer runs take in few more tokens


@kernel
def _survives(arena: Arena, term: int, groups: int) -> tuple[int, int, int]:
    """How many characters of the groups the term surely survives; a bound on the length of its
    completion after any of them; and the term that is left."""
    worst = shortest(arena, term)
    for length in range(LONGEST_RUN):
        after = derive(arena, term, EVERY + groups)
        if after in (FAIL, term):
            return length if after == FAIL else UNLIMITED, worst, term
        term = after
        worst = max(worst, shortest(arena, term))
    return LONGEST_RUN, worst, term


@inline
def _weight(arena: Arena, groups: int) -> int:
    weight = 0
    while groups:
        weight += arena.group_weights[lowest_bit(groups)]
        groups &= groups - 1
    return weight


@kernel
def _undisturbed(arena: Arena, term: int, groups: int) -> int:
    """The groups that the leaves at the term's front all treat alike: within each wide class, and
    clear of each narrow one, such as the first character of an end marker."""
    base = arena.top
    push_front(arena, term, CHARACTER_LEAVES)
    kept = groups
    while arena.top > base:
        leaf = arena.terms[pop(arena)]
        inside = kept & wide_value(arena, leaf.b) if leaf.kind == CHARACTER else 0
        clear = kept & ~(BYTE_GROUPS[leaf.a] if leaf.kind == LITERAL else leaf.touched)
        kept = inside if _weight(arena, inside) >= _weight(arena, clear) else clear
    return kept


@kernel
def widest_run(arena: Arena, term: int) -> tuple[int, int, int]:
    """DATA of the groups that take in most tokens, or NO_GROUPS; how many characters of them the
    term survives; and a bound on the length of its completion after any."""
    base = arena.top
    push_front(arena, term, CHARACTER_LEAVES)
    best, best_score, tried = (NO_GROUPS, 0, 0), 0, 0
    while arena.top > base and tried < _CANDIDATES:
        leaf = arena.terms[pop(arena)]
        members = wide_value(arena, leaf.b) if leaf.kind == CHARACTER else 0
        if _weight(arena, members) * _TYPICAL_TOKEN <= best_score:
            continue
        tried += 1
        groups = wide_data(arena, members)
        length, worst, left = _survives(arena, term, groups)
        if length < _TYPICAL_TOKEN:
            # Fewer groups may last longer, or end cleanly, with no longer token left to walk.
            fewer = _undisturbed(arena, left, _undisturbed(arena, term, members))
            if fewer != members and 2 * _weight(arena, fewer) > _weight(arena, members):
                members, groups = fewer, wide_data(arena, fewer)
                length, worst, left = _survives(arena, term, groups)
        score = _weight(arena, members) * min(length, _TYPICAL_TOKEN)
        if score > best_score:
            best, best_score = (groups, length, worst + _PARTIAL_BYTES), score
    arena.top = base
    return best


@kernel
def weighed_run(
    arena: Arena, term: int, groups: int, length: int, limit: int
) -> tuple[int, int, int]:
    """As much of a run as leads to known states whose endings all fit the limit, or all do not.
    Its bound counts tokens."""
    worst = ending_cost(arena, term, limit)
    fits = worst <= limit
    if groups == NO_GROUPS or (arena.gappy and not fits):  # with gaps, each token gets a new look
        return NO_GROUPS, 0, 0
    groups = wide_data(arena, wide_value(arena, groups) & ~PARTIAL)
    for taken in range(min(length, LONGEST_RUN)):
        after = derive(arena, term, EVERY + groups)
        if after != derive(arena, term, SOME + groups):
            return groups, taken, worst
        if after == term:
            return groups, UNLIMITED, worst
        cost = ending_cost(arena, after, limit)
        if (cost <= limit) != fits:
            return groups, taken, worst
        term, worst = after, max(worst, cost)
    return groups, min(length, LONGEST_RUN), worst


@kernel
def left_to_walk(
    arena: Arena, term: int, groups: int, length: int, with_exits: bool
) -> tuple[int, int]:
    """The `wanted` groups and `safe` length for a walk, once the run's tokens are taken."""
    others = ALL_GROUPS & ~wide_value(arena, groups)
    usable = others & arena.terms[term].touched
    if length == UNLIMITED and not with_exits and _weight(arena, usable) < _FEW_TAILS:
        return usable, UNLIMITED
    following = 0  # what can come right after some run
    for _ in range(min(length, LONGEST_RUN) + 1):
        if with_exits and nullable(arena, term):
            return others, length  # any other character may start what follows
        following |= first_groups(arena.terms[term])
        after = derive(arena, term, SOME + groups)
        if after in (FAIL, term):  # with FAIL, no longer run survives
            return usable & following, UNLIMITED if after == FAIL else length
        term = after
    if length != UNLIMITED:
        return usable & following, length
    return others if with_exits else usable, length


@kernel
def add_run(arena: Arena, bitmap: int, groups: int, length: int, first: int, last: int) -> None:
    """Adds the tokens that start with a byte from `first` to `last` and go on within the run."""
    words = arena.mask_words
    if not arena.notes[groups].mask:
        outside = new_bitmap(arena)
        for group in range(GROUP_COUNT):
            if arena.group_weights[group] and not wide_value(arena, groups) >> group & 1:
                add_all(bitmap_at(arena, outside), bitmap_at(arena, arena.holding + group * words))
        arena.notes[groups].mask = outside
    target, excluded = bitmap_at(arena, bitmap), bitmap_at(arena, arena.notes[groups].mask)
    before = bitmap_at(arena, arena.below + first * words)
    through = bitmap_at(arena, arena.below + (last + 1) * words)
    short = through if length == UNLIMITED else bitmap_at(arena, arena.at_most + length * words)
    for at in range(len(target)):
        target[at] |= through[at] & short[at] & ~(before[at] | excluded[at])
