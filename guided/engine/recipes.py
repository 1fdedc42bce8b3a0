"""A cached mask is a recipe: bitmaps to unite, tokens to add, and tokens to take away.

Recipes refer to one another's bitmaps and lists, so a new state in a known string costs a few
dozen words. One is written by pushing items, in any order, and popping them.
"""

from guided.engine.arena import Arena, allocate
from guided.engine.bitmaps import Words, add_all, bitmap_at, clear_all, clear_bit, set_bit
from guided.engine.jit import inline, kernel, view
from guided.engine.kinds import HUGE
from guided.engine.stack import push

# A recipe opens with where each of its sections starts, and where the last one ends.
BITMAPS = 0
PARTS = 1  # other recipes, whose lists count too; their bitmaps and suspects are repeated here
SPANS = 2  # pairs: the start and end of a list of tokens in the pool
ALLOWED = 3
DENIED = 4
EXITS = 5  # of a unit: trie nodes below which tokens run on into whatever follows it
SUSPECTS = 6  # of a part: tokens that only the whole state can allow or deny
_END = 7
WORST = 8
"""No allowed token leaves a state that needs more tokens than this to finish. It starts as a count
of bytes, and a budget that weighs a state's own recipe lowers it to one of tokens."""
COVERED = 9
"""Of a unit: DATA of groups whose characters it takes without end, or 0."""
_HEADER_WORDS = 10

SECTION_SHIFT = 32
VALUE_MASK = (1 << SECTION_SHIFT) - 1


@inline
def push_item(arena: Arena, section: int, value: int) -> None:
    push(arena, section << SECTION_SHIFT | value)


@inline
def push_span(arena: Arena, start: int, end: int) -> None:
    if end - start > 4:
        push_item(arena, SPANS, start)
        push_item(arena, SPANS, end)
    else:
        for at in range(start, end):
            push_item(arena, ALLOWED, arena.pool[at])


@view
def section_of(arena: Arena, recipe: int, section: int) -> Words:
    return arena.pool[arena.pool[recipe + section] : arena.pool[recipe + section + 1]]


@kernel
def push_recipe(arena: Arena, recipe: int) -> None:
    """Pushes all that a recipe with no denied tokens allows."""
    for section in (BITMAPS, SUSPECTS):
        for value in section_of(arena, recipe, section):
            push_item(arena, section, value)
    if arena.pool[recipe + PARTS] < arena.pool[recipe + DENIED]:
        push_item(arena, PARTS, recipe)


@kernel
def pop_recipe(arena: Arena, base: int, worst: int) -> int:
    pool, stack = arena.pool, arena.stack
    recipe = allocate(arena, _HEADER_WORDS + arena.top - base)
    for at in range(_HEADER_WORDS):
        pool[recipe + at] = 0
    for at in range(base, arena.top):
        pool[recipe + (stack[at] >> SECTION_SHIFT)] += 1
    end = recipe + _HEADER_WORDS
    for section in range(_END + 1):
        end += pool[recipe + section]
        pool[recipe + section] = end
    for at in range(arena.top - 1, base - 1, -1):
        place = recipe + (stack[at] >> SECTION_SHIFT)
        pool[place] -= 1
        pool[pool[place]] = stack[at] & VALUE_MASK
    pool[recipe + WORST] = min(worst, HUGE)
    arena.top = base
    return recipe


@kernel
def paint(arena: Arena, recipe: int, words: Words) -> None:
    """Writes all of `words`, which is at least as wide as the vocabulary."""
    bitmaps = section_of(arena, recipe, BITMAPS)
    if len(bitmaps):
        first = bitmap_at(arena, bitmaps[0])
        for at in range(len(first)):
            words[at] = first[at]
        for at in range(1, len(bitmaps)):
            add_all(words, bitmap_at(arena, bitmaps[at]))
    clear_all(words[arena.mask_words if len(bitmaps) else 0 :])
    _add_lists(arena, recipe, words)
    for token in section_of(arena, recipe, DENIED):
        clear_bit(words, token)


@kernel
def _add_lists(arena: Arena, recipe: int, words: Words) -> None:
    for part in section_of(arena, recipe, PARTS):
        _add_lists(arena, part, words)
    spans = section_of(arena, recipe, SPANS)
    for at in range(0, len(spans), 2):
        for token in arena.pool[spans[at] : spans[at + 1]]:
            set_bit(words, token)
    for token in section_of(arena, recipe, ALLOWED):
        set_bit(words, token)
