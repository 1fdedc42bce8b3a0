"""Finding the tokens that a term allows, from the root of the vocabulary's trie."""

from guided.engine.arena import Arena
from guided.engine.bitmaps import bitmap_at, new_bitmap, set_bit
from guided.engine.bits import lowest_bit, popcount
from guided.engine.derivatives import derive
from guided.engine.fields import has, shortest
from guided.engine.jit import inline, kernel
from guided.engine.kinds import FORGET, HAS_CHARACTER, HAS_UNKNOWN
from guided.engine.measures import BYTE_GROUPS
from guided.engine.recipes import BITMAPS, SUSPECTS, push_item, push_span
from guided.engine.runs import NO_GROUPS, UNLIMITED, add_run, left_to_walk, weighed_run, widest_run
from guided.engine.trie import NO_SKIP, ROOT, visit

UNWEIGHED = -2
"""As the `limit` of a scan: there is no budget. It is below any real limit."""

_FEW_TOKENS = 200  # walking these costs less than one pass over the bitmaps
_RUN_FLAGS = HAS_CHARACTER | HAS_UNKNOWN


@kernel
def scan(arena: Arena, state: int, covered: int, with_exits: bool, limit: int) -> tuple[int, int]:
    """Adds hits, and returns a bitmap of the tokens taken in runs (or 0) with their WORST.

    Tokens wholly within the `covered` groups may be left out. Under a budget's `limit`, the bitmap
    has only the runs that pass it.
    """
    root, first = arena.nodes[ROOT], arena.terms[state].first
    child = root.first_child
    bitmap = worst = 0
    last, subject, run = -1, -1, (NO_GROUPS, 0, 0)
    wanted, safe = 0, NO_SKIP
    for word in range(4):
        present = root.children[word]
        live = present & first[word]
        while live:
            bit = lowest_bit(live)
            live &= live - 1
            byte = word << 6 | bit
            if byte > last:
                wanted, safe, last = 0, NO_SKIP, byte
                if covered & BYTE_GROUPS[byte]:
                    wanted, safe = ~covered, UNLIMITED
                elif arena.tokens_below[256] - arena.tokens_below[byte] > _FEW_TOKENS:
                    # A tail starts after an ASCII byte, but at any other.
                    before_tail = derive(arena, state, FORGET + byte) if byte < 128 else state
                    if arena.terms[before_tail].flags & _RUN_FLAGS == HAS_CHARACTER:
                        last = _last_alike(arena, state, byte, before_tail)
                        tokens = arena.tokens_below[last + 1] - arena.tokens_below[byte]
                        if before_tail != subject and tokens > _FEW_TOKENS:
                            subject, run = before_tail, widest_run(arena, before_tail)
                            if limit != UNWEIGHED:
                                run = weighed_run(arena, subject, run[0], run[1], limit)
                        groups, length, bound = run
                        if before_tail == subject and groups != NO_GROUPS:
                            if bound > limit:
                                bitmap = bitmap or new_bitmap(arena)
                                add_run(arena, bitmap, groups, length, byte, last)
                            wanted, safe = left_to_walk(arena, subject, groups, length, with_exits)
                            worst = max(worst, bound)
            reached = child + popcount(present & (1 << bit) - 1)
            visit(arena, reached, state, FORGET + byte, wanted, safe)
        child += popcount(present)
    return bitmap, worst


@inline
def _last_alike(arena: Arena, state: int, byte: int, after: int) -> int:
    if byte >= 128:
        return 255
    while byte < 127 and derive(arena, state, FORGET + byte + 1) == after:
        byte += 1
    return byte


@kernel
def push_hits(arena: Arena, start: int, bitmap: int) -> int:
    """Pushes the tokens of the hits from `start` on, and the bitmap if there is one, as items.
    Returns their WORST."""
    if not bitmap and arena.hit_count - start > max(arena.mask_words >> 2, _FEW_TOKENS):
        bitmap = new_bitmap(arena)
    if bitmap:
        push_item(arena, BITMAPS, bitmap)
    words = bitmap_at(arena, bitmap)
    worst = 0
    for at in range(start, arena.hit_count):
        node, state = arena.nodes[arena.hits[at].node], arena.hits[at].state
        if has(arena, state, HAS_UNKNOWN):
            push_suspects(arena, node.start, node.start + node.count)
            continue
        worst = max(worst, shortest(arena, state))
        if bitmap:
            for token in arena.pool[node.start : node.start + node.count]:
                set_bit(words, token)
        else:
            push_span(arena, node.start, node.start + node.count)
    return worst


@inline
def push_suspects(arena: Arena, start: int, end: int) -> None:
    for at in range(start, end):
        push_item(arena, SUSPECTS, arena.pool[at])
