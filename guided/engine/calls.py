"""The kernels that Python calls.

Python holds a state as a handle: `generation, term, status bits`. A handle from an earlier
generation raises `Stale`, and 0 is the state that nothing can follow.
"""

from typing import Annotated, Any

from guided.engine import kinds
from guided.engine.arena import (
    TERM_BITS,
    TERM_MASK,
    Arena,
    Context,
    Interrupt,
    Stale,
    arena_at,
    context_at,
)
from guided.engine.bitmaps import (
    Words,
    clear_bit,
    has_bit,
    set_bit,
)
from guided.engine.budgets import costed_state
from guided.engine.builder import Code, Text, build_program
from guided.engine.derivatives import derive
from guided.engine.endings import (
    after_token,
    ending_cost,
    push_ending,
)
from guided.engine.fields import has, may_start, nullable, shortest
from guided.engine.fronts import push_front
from guided.engine.jit import Ints, array_of, entry, inline, kernel
from guided.engine.kinds import CONTROLS, DEAD, EMPTY, FAIL, HUGE
from guided.engine.masks import bitmap_recipe, recipe_of, recipe_within
from guided.engine.recipes import WORST, paint
from guided.engine.stack import push, reserve
from guided.engine.terms import intern, pop_union, push_alternatives, sequence
from guided.engine.trie import NO_CHILD, ROOT, child_of
from guided.terms.groups import ALL_GROUPS

Bitmask = Annotated[Any, array_of("int32", 2)]
Integers = Annotated[Ints, array_of("int64")]

CAN_STOP = 1
FINISHED = 2
CAPPED = 4
_STATUS_BITS = 3
GENERATION_SHIFT = TERM_BITS + _STATUS_BITS

NO_LIMIT = HUGE
CROSSABLE = 1 << 30
"""Marks a forced byte at which a token could start and run past the forced text."""
_SPACE = ord(" ")


class BadArgument(Interrupt):
    """A token, a row or a bitmask is out of range."""


class OnlyStopText(Interrupt):
    """The only ways on are text tokens that the caller made stop tokens."""


@inline
def _begin(context: Context) -> Arena:
    arena = arena_at(context.arena)
    arena.top = arena.depth = arena.hit_count = 0
    arena.work = context.work
    arena.spare_work = context.work - (context.work >> 4)
    return arena


@inline
def _state(arena: Arena, handle: int) -> int:
    if handle >> GENERATION_SHIFT != arena.generation:
        raise Stale
    return handle >> _STATUS_BITS & TERM_MASK


@inline
def _handle(arena: Arena, state: int) -> int:
    if state == FAIL:
        return 0
    status = nullable(arena, state) * CAN_STOP | has(arena, state, kinds.HAS_CAP) * CAPPED
    return (arena.generation << TERM_BITS | state) << _STATUS_BITS | status


@inline
def _copy_out(arena: Arena, out: Integers) -> int:
    """Hands over as much of the stack as fits, and returns its whole length."""
    for at in range(min(arena.top, len(out))):
        out[at] = arena.stack[at]
    return arena.top


@entry
def new_generation(address: int, full_generation: int) -> int:
    """Drops every term and mask, unless another thread already has. Returns the generation."""
    arena = arena_at(address)
    if arena.generation != full_generation:
        return arena.generation
    for term in range(arena.term_count):
        notes = arena.notes[term]
        notes.mask = notes.head = notes.lead = notes.cost = 0
    if arena.generation:
        for at in range(len(arena.buckets)):
            arena.buckets[at] = 0
        for at in range(len(arena.memo)):
            arena.memo[at] = 0
    arena.generation += 1
    arena.node_count, arena.pool_used = arena.index_nodes, arena.index_words
    arena.term_count = kinds.UNKNOWN + 1
    arena.terms[FAIL].shortest = DEAD
    for term in (kinds.ANYTHING, kinds.UNKNOWN):
        arena.terms[term].touched, arena.terms[term].derived = ALL_GROUPS, 0
        for word in range(4):
            arena.terms[term].first[word] = -1
    arena.terms[kinds.UNKNOWN].shortest = HUGE
    arena.terms[kinds.UNKNOWN].flags = kinds.HAS_UNKNOWN
    return arena.generation


@entry
def build(
    address: int, work: int, code: Code, text: Text, root: int, parts: Integers
) -> tuple[int, int]:
    """A part is a handle, or ~id for a control token. Returns the root's handle, which is not 0
    even if it matches nothing, and the work left."""
    arena = _begin(context_at(address))
    arena.work = work
    reserve(arena, 2 * len(code))
    for part in parts:
        push(arena, intern(arena, kinds.CONTROL, ~part, 0, 0) if part < 0 else _state(arena, part))
    term = build_program(arena, code, text, root, 2 * len(code))
    return _handle(arena, term) or arena.generation << GENERATION_SHIFT, arena.work


@entry
def is_live(address: int, handle: int) -> bool:
    """Whether this vocabulary can finish from here."""
    arena = _begin(context_at(address))
    return _is_live(arena, _state(arena, handle))


@inline
def _is_live(arena: Arena, state: int) -> bool:
    return state != FAIL and (not arena.gappy or ending_cost(arena, state, HUGE) < DEAD)


@kernel
def _fill(context: Context, handle: int, limit: int, words: Words) -> bool:
    arena = _begin(context)
    state = _state(arena, handle)
    if len(words) < arena.mask_words:
        raise BadArgument
    recipe = recipe_of(arena, state)
    within = recipe if limit == NO_LIMIT else recipe_within(arena, state, limit)
    paint(arena, within, words)
    dropped_text = False
    for token in context.stops[: context.stop_count]:
        if handle & CAN_STOP:
            set_bit(words, token)
        elif arena.offsets[token] < arena.offsets[token + 1] and has_bit(words, token):
            clear_bit(words, token)
            dropped_text = True
    if dropped_text:
        for word in words:
            if word:
                return within != recipe
        raise OnlyStopText
    return within != recipe


@entry
def fill(address: int, handle: int, limit: int, bitmask: Bitmask, row: int) -> bool:
    """Allows only tokens after which `limit` more can finish; says whether that ruled any out."""
    if not 0 <= row < len(bitmask):
        raise BadArgument
    return _fill(context_at(address), handle, limit, bitmask[row])


@entry
def fill_rows(cursors: Integers, bitmask: Bitmask) -> None:
    """`cursors` has each row's context, then each row's handle; a row with no context is left."""
    rows = len(cursors) >> 1
    if rows > len(bitmask):
        raise BadArgument
    for row in range(rows):
        if cursors[row]:
            _fill(context_at(cursors[row]), cursors[rows + row], NO_LIMIT, bitmask[row])


@entry
def advance(address: int, handle: int, token: int) -> int:
    context = context_at(address)
    arena = _begin(context)
    state = _state(arena, handle)
    if not 0 <= token < arena.token_count:
        raise BadArgument
    is_text = arena.offsets[token] < arena.offsets[token + 1]
    stops = False
    for stop in context.stops[: context.stop_count]:
        stops |= stop == token
    if stops and handle & CAN_STOP:
        return _handle(arena, EMPTY) | FINISHED
    after = FAIL if stops and is_text else after_token(arena, state, token, 0)
    if not _is_live(arena, after):
        return 0
    if stops and nullable(arena, after):  # the constraint names it, and a host ends the text here
        return _handle(arena, EMPTY) | FINISHED
    return _handle(arena, after)


@entry
def advance_text(address: int, handle: int, text: Text) -> tuple[int, int]:
    """Reads as many bytes as it can; returns the handle after them, and their number."""
    context = context_at(address)
    arena = _begin(context)
    state = _state(arena, handle)
    for at in range(len(text)):
        arena.work = context.work
        after = derive(arena, state, text[at])
        if after == FAIL:
            return _handle(arena, state), at
        state = after
    return _handle(arena, state), len(text)


@entry
def ending(address: int, handle: int, out: Integers) -> int:
    """The tokens of a short ending, and their number; -1 if it is too long to write out."""
    arena = _begin(context_at(address))
    return _copy_out(arena, out) if push_ending(arena, _state(arena, handle)) else -1


@entry
def ending_after(address: int, handle: int, token: int, limit: int, out: Integers) -> int:
    """Proves that `fill` allows this token under the limit, or returns -1. The proof is an ending,
    or no tokens at all where the limit leaves a token for each byte."""
    arena = _begin(context_at(address))
    state = _state(arena, handle)
    after = costed_state(arena, state, token, after_token(arena, state, token, kinds.FORGET), limit)
    if not arena.gappy and shortest(arena, after) <= limit:
        return 0
    fits = ending_cost(arena, after, limit) <= limit
    return _copy_out(arena, out) if fits and push_ending(arena, after) else -1


@kernel
def _push_live(arena: Arena, state: int, most: int) -> None:
    """Pushes the symbols that can come next, until there are `most`."""
    base = arena.top
    push_front(arena, state, kinds.HAS_CONTROL)
    for at in range(base, arena.top):
        arena.stack[at] = CONTROLS + arena.terms[arena.stack[at]].a
    for byte in range(256):
        if arena.top - base >= most:
            break
        if may_start(arena, state, byte) and derive(arena, state, byte) != FAIL:
            push(arena, byte)


@entry
def live_symbols(address: int, handle: int, out: Integers) -> int:
    arena = _begin(context_at(address))
    _push_live(arena, _state(arena, handle), HUGE)
    return _copy_out(arena, out)


@entry
def forced_symbols(address: int, handle: int, out: Integers) -> int:
    """The symbols that must come next, as many as fit, some of them marked CROSSABLE."""
    arena = _begin(context_at(address))
    state = _state(arena, handle)
    count = 0
    while count < len(out) and not nullable(arena, state):
        _push_live(arena, state, 2)
        if arena.top != count + 1:
            break
        state = derive(arena, state, arena.stack[count])
        count += 1
    arena.top = count
    for start in range(max(count - arena.horizon, 0), count):
        node = ROOT
        for symbol in arena.stack[start:count]:
            node = child_of(arena, node, symbol) if symbol < CONTROLS else NO_CHILD
            if node == NO_CHILD:
                break
        for word in range(4):
            if (
                node != NO_CHILD
                and arena.nodes[node].children[word] & arena.terms[state].first[word]
            ):
                arena.stack[start] |= CROSSABLE
    return _copy_out(arena, out)


@entry
def with_dummy_space(address: int, handle: int) -> int:
    """The same texts, where a space at the very start is no part of the text."""
    arena = _begin(context_at(address))
    state = _state(arena, handle)
    _push_live(arena, state, HUGE)
    base = arena.top
    if arena.spellable[0] >> _SPACE & 1:
        push(arena, sequence(arena, intern(arena, kinds.LITERAL, _SPACE, EMPTY, 0), state))
    if not may_start(arena, state, _SPACE):
        push_alternatives(arena, state)
        return _handle(arena, pop_union(arena, base))
    push_alternatives(arena, EMPTY if nullable(arena, state) else FAIL)
    for symbol in arena.stack[:base]:
        if symbol >= CONTROLS:
            opening = intern(arena, kinds.CONTROL, symbol - CONTROLS, 0, 0)
        else:
            opening = intern(arena, kinds.LITERAL, symbol, EMPTY, 0)
        if symbol != _SPACE:
            push(arena, sequence(arena, opening, derive(arena, state, symbol)))
    return _handle(arena, pop_union(arena, base))


@entry
def token_cap(address: int, handle: int) -> int:
    """The least cap among the capped parts that the state is in."""
    arena = _begin(context_at(address))
    push_front(arena, _state(arena, handle), kinds.HAS_CAP)
    cap = kinds.UNBOUNDED
    for term in arena.stack[: arena.top]:
        cap = min(cap, arena.terms[term].b)
    return cap


@entry
def export_mask(address: int, handle: int, words: Words) -> int:
    """Writes the state's mask without stop tokens, and returns its WORST."""
    arena = _begin(context_at(address))
    recipe = recipe_of(arena, _state(arena, handle))
    paint(arena, recipe, words)
    return arena.pool[recipe + WORST]


@entry
def import_mask(address: int, handle: int, words: Words, worst: int) -> None:
    arena = _begin(context_at(address))
    state = _state(arena, handle)
    if not arena.notes[state].mask:
        arena.notes[state].mask = bitmap_recipe(arena, words, worst)
