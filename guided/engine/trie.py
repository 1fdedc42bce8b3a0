"""Tries of tokens, and walking one with the automaton.

Node 0 is the root of the vocabulary's trie. Other tries hold the ends of tokens.
"""

from guided.engine.arena import MAX_NODES, MAX_TOKENS, TOKEN_BITS, Arena, ArenaFull, allocate
from guided.engine.bits import lowest_bit, popcount
from guided.engine.derivatives import derive_inline
from guided.engine.fields import nullable
from guided.engine.jit import inline, kernel
from guided.engine.kinds import FAIL, FORGET
from guided.engine.stack import push, sort
from guided.terms.groups import ALL_GROUPS, GROUP_COUNT

ROOT = 0
NO_CHILD = 0
NO_SKIP = -1
"""As the `safe` length of a walk: visit every live node."""

_KEY_SHIFT = 40


@inline
def push_suffix(arena: Arena, token: int, skipped_bytes: int) -> None:
    push(arena, skipped_bytes << TOKEN_BITS | token)


@inline
def _new_node(arena: Arena, start: int, end: int, depth: int) -> None:
    if arena.node_count == MAX_NODES:
        raise ArenaFull
    node = arena.nodes[arena.node_count]
    arena.node_count += 1
    node.start, node.end, node.depth = start, end, depth
    node.count = 0
    for word in range(4):
        node.children[word] = 0


@kernel
def pop_trie(arena: Arena, base: int) -> int:
    """Pops suffixes into a trie, level by level, and returns its root."""
    stack = arena.stack
    tokens = allocate(arena, arena.top - base)
    shift = base - tokens
    root = at = arena.node_count
    _new_node(arena, tokens, arena.pool_used, 0)
    while at < arena.node_count:
        node = arena.nodes[at]
        start, end = node.start + shift, node.end + shift
        in_order, previous = True, 0
        for entry in range(start, end):
            suffix = stack[entry] & (1 << _KEY_SHIFT) - 1
            token = suffix & MAX_TOKENS - 1
            position = arena.offsets[token] + (suffix >> TOKEN_BITS) + node.depth
            key = arena.text[position] + 1 if position < arena.offsets[token + 1] else 0
            stack[entry] = key << _KEY_SHIFT | suffix
            in_order &= previous <= key
            previous = key
        if not in_order:
            sort(arena, start, end)
        node.first_child = arena.node_count
        while start < end:
            key, following = stack[start] >> _KEY_SHIFT, start + 1
            while following < end and stack[following] >> _KEY_SHIFT == key:
                following += 1
            if key:
                node.children[(key - 1) >> 6] |= 1 << ((key - 1) & 63)
                _new_node(arena, start - shift, following - shift, node.depth + 1)
            else:
                node.count = following - start
            start = following
        at += 1
    for entry in range(base, arena.top):
        arena.pool[entry - shift] = stack[entry] & MAX_TOKENS - 1
    arena.top = base
    return root


@inline
def child_of(arena: Arena, node: int, byte: int) -> int:
    record = arena.nodes[node]
    if not record.children[byte >> 6] >> (byte & 63) & 1:
        return NO_CHILD
    child = record.first_child + popcount(record.children[byte >> 6] & (1 << (byte & 63)) - 1)
    for word in range(byte >> 6):
        child += popcount(record.children[word])
    return child


@inline
def visit(arena: Arena, node: int, before: int, symbol: int, wanted: int, safe: int) -> None:
    """Steps into a node, and adds a hit if a token or the state can end there."""
    if safe != NO_SKIP:
        tails = arena.tails[node]
        if not tails & wanted & ALL_GROUPS and tails >> GROUP_COUNT <= safe:
            return
    state = derive_inline(arena, before, symbol)
    if state == FAIL:
        return
    record = arena.nodes[node]
    if record.count or nullable(arena, state):
        if arena.hit_count == MAX_NODES:
            raise ArenaFull
        hit = arena.hits[arena.hit_count]
        hit.node, hit.state = node, state
        arena.hit_count += 1
    if record.start + record.count < record.end:
        walk(arena, node, state, symbol & FORGET, wanted, safe)


@kernel
def walk(arena: Arena, node: int, state: int, forget: int, wanted: int, safe: int) -> None:
    """Visits the live nodes below one. It skips a subtree whose tails hold no `wanted` group and
    have at most `safe` characters: the caller has settled those."""
    record, first = arena.nodes[node], arena.terms[state].first
    child = record.first_child
    for word in range(4):
        present = record.children[word]
        live = present & first[word]
        while live:
            bit = lowest_bit(live)
            live &= live - 1
            reached = child + popcount(present & (1 << bit) - 1)
            visit(arena, reached, state, forget + (word << 6 | bit), wanted, safe)
        child += popcount(present)


@inline
def derive_token(arena: Arena, state: int, token: int, forget: int) -> int:
    for position in range(arena.offsets[token], arena.offsets[token + 1]):
        state = derive_inline(arena, state, forget + arena.text[position])
    return state
