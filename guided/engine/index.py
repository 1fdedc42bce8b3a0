"""The vocabulary's index: its trie, and bitmaps of tokens by what their tails hold."""

from typing import Annotated

from guided.engine.arena import Arena, allocate, arena_at
from guided.engine.bitmaps import add_all, bitmap_at, clear_all, new_bitmap, set_bit
from guided.engine.bits import lowest_bit
from guided.engine.jit import Ints, array_of, entry, inline
from guided.engine.trie import NO_CHILD, ROOT, child_of, pop_trie
from guided.terms.groups import ALL_GROUPS, BACKSLASH, GROUP_COUNT, INVALID, PARTIAL

LONGEST_RUN = 24
"""Runs are followed this far; tekken has 53 longer tokens, which are walked."""

GroupTable = Annotated[Ints, array_of("int8")]


@entry
def describe_tails(address: int, group_of: GroupTable) -> None:
    """Fills `tail_groups` and `tail_lengths`, given each code point's group number."""
    arena = arena_at(address)
    for token in range(arena.token_count):
        at, end = arena.offsets[token], arena.offsets[token + 1]
        at += at < end and arena.text[at] < 0x80
        groups = length = 0
        while at < end:
            lead = _byte_at(arena, at)
            size = 1 if lead < 0x80 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
            code = lead if size == 1 else lead & 0x7F >> size
            valid = size == 1 or 0xC2 <= lead <= 0xF4
            for position in range(at + 1, min(at + size, end)):
                byte = _byte_at(arena, position)
                valid &= byte >> 6 == 2 and (position > at + 1 or _may_follow(lead, byte))
                code = code << 6 | byte & 0x3F
            at += size
            groups |= INVALID if not valid else PARTIAL if at > end else 1 << group_of[code]
            length += 1
        arena.tail_groups[token], arena.tail_lengths[token] = groups, length


@inline
def _byte_at(arena: Arena, position: int) -> int:
    """Widened, since numba makes a float of signed and unsigned 64-bit values that meet."""
    return arena.text[position]


@inline
def _may_follow(lead: int, second: int) -> bool:
    """Rules out overlong forms, surrogates and code points past the last."""
    low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    return low <= second <= high


@entry
def build_index(address: int) -> None:
    """Indexes the text tokens that are on the stack; quickly if they are in byte order."""
    arena = arena_at(address)
    allocate(arena, 1)  # 0 is no place in the pool
    pop_trie(arena, 0)
    _summarise_nodes(arena)
    words = arena.mask_words
    arena.canvas = new_bitmap(arena)
    arena.holding = allocate(arena, GROUP_COUNT * words)
    arena.at_most = allocate(arena, (LONGEST_RUN + 1) * words)
    arena.below = allocate(arena, 257 * words)
    clear_all(arena.pool[arena.holding : arena.pool_used])
    root = arena.nodes[ROOT]
    for token in arena.pool[root.start : root.end]:
        groups = arena.tail_groups[token] & ALL_GROUPS
        while groups:
            arena.group_weights[lowest_bit(groups)] += 1
            set_bit(bitmap_at(arena, arena.holding + lowest_bit(groups) * words), token)
            groups &= groups - 1
        if 0 <= arena.tail_lengths[token] <= LONGEST_RUN:
            set_bit(bitmap_at(arena, arena.at_most + arena.tail_lengths[token] * words), token)
        above = arena.text[arena.offsets[token]] + 1
        set_bit(bitmap_at(arena, arena.below + above * words), token)
        arena.tokens_below[above] += 1
        for byte in arena.text[arena.offsets[token] : arena.offsets[token + 1]]:
            arena.spellable[byte >> 6] |= 1 << (byte & 63)
    _accumulate(arena, arena.at_most, LONGEST_RUN + 1)
    _accumulate(arena, arena.below, 257)
    for byte in range(256):
        arena.tokens_below[byte + 1] += arena.tokens_below[byte]
        child = child_of(arena, ROOT, byte)
        if child == NO_CHILD or not arena.nodes[child].count:
            arena.gappy |= arena.spellable[byte >> 6] >> (byte & 63) & 1
    # A backslash may open an escape, and a partial character needs its continuation bytes.
    arena.coverable = ALL_GROUPS & ~BACKSLASH & ~(0 if arena.spellable[2] == -1 else PARTIAL)
    arena.horizon = arena.nodes[arena.node_count - 1].depth + 1
    arena.index_nodes, arena.index_words = arena.node_count, arena.pool_used


@inline
def _summarise_nodes(arena: Arena) -> None:
    following = arena.node_count
    for at in range(arena.node_count - 1, -1, -1):
        node = arena.nodes[at]
        groups = longest = 0
        if node.count:
            token = arena.pool[node.start]
            groups, longest = arena.tail_groups[token], arena.tail_lengths[token]
        for child in range(node.first_child, following):
            groups |= arena.tails[child]
            longest = max(longest, arena.tails[child] >> GROUP_COUNT)
        arena.tails[at] = longest << GROUP_COUNT | groups & ALL_GROUPS
        following = node.first_child


@inline
def _accumulate(arena: Arena, start: int, count: int) -> None:
    words = arena.mask_words
    for at in range(start + words, start + count * words, words):
        add_all(bitmap_at(arena, at), bitmap_at(arena, at - words))
