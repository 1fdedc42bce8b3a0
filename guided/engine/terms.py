"""Constructors. They simplify and intern, so that equal terms are mostly the same integer."""

from guided.engine.arena import (
    BUCKET_SLOTS,
    MAX_TERMS,
    TERM_BITS,
    TERM_MASK,
    Arena,
    ArenaFull,
    spend,
)
from guided.engine.fields import kind_of
from guided.engine.jit import inline, kernel
from guided.engine.kinds import (
    BRANCH,
    DATA,
    EMPTY,
    FAIL,
    LITERAL_LED,
    REPEAT,
    SEQUENCE,
    UNBOUNDED,
    UNION,
    UNIT,
)
from guided.engine.measures import measure
from guided.engine.stack import push, sort

_LINE_SLOTS = 16
_LINES = BUCKET_SLOTS // _LINE_SLOTS
_TERMS_PER_LINE = MAX_TERMS // _LINES
_MIXER = 0x3C6EF372FE94F82B
_TERM_WORK = 5
"""Enough that a runaway search is out of work before it fills the arena and is tried again."""


@kernel
def intern(arena: Arena, kind: int, a: int, b: int, c: int) -> int:
    """A slot holds `tag, term`. The search starts near the newest of the fields, since new terms
    are made of recent ones and those slots are in the CPU's cache; it widens at each full line."""
    mixed = ((a * 0x2545F491 + b) * 0x4F6CDD1D + c + (kind << 40)) * _MIXER
    tag = mixed >> 54 & 0x3FF
    home = max(a & TERM_MASK, b & TERM_MASK, c & TERM_MASK) // _TERMS_PER_LINE
    window = 32
    while True:
        line = (home + (mixed >> 32 & window - 1) & _LINES - 1) * _LINE_SLOTS
        for slot in range(line, line + _LINE_SLOTS):
            entry = arena.buckets[slot]
            if entry == 0:
                term = _new_term(arena, kind, a, b, c)
                arena.buckets[slot] = tag << TERM_BITS | term
                return term
            if entry >> TERM_BITS == tag:
                record = arena.terms[entry & TERM_MASK]
                if record.a == a and record.b == b and record.c == c and record.kind == kind:
                    return entry & TERM_MASK
        window = min(window * 16, _LINES)
        mixed = (mixed + 1) * _MIXER


@inline
def _new_term(arena: Arena, kind: int, a: int, b: int, c: int) -> int:
    spend(arena, _TERM_WORK)
    term = arena.term_count
    if term >= arena.term_limit:
        raise ArenaFull
    record = arena.terms[term]
    record.kind, record.a, record.b, record.c, record.derived = kind, a, b, c, 0
    measure(arena, term)
    arena.term_count = term + 1
    return term


@inline
def data(arena: Arena, a: int, b: int, c: int) -> int:
    return intern(arena, DATA, a, b, c)


@inline
def wide_data(arena: Arena, value: int) -> int:
    """Holds 62 bits; `wide_value` reads them."""
    return intern(arena, DATA, value & 0x7FFFFFFF, value >> 31, 0)


@inline
def sequence(arena: Arena, head: int, rest: int) -> int:
    if head == FAIL or rest == FAIL:
        return FAIL
    if head == EMPTY:
        return rest
    return head if rest == EMPTY else intern(arena, SEQUENCE, head, rest, 0)


@kernel
def stacked(arena: Arena, head: int, rest: int) -> int:
    """`sequence`, leaning right at the top. The rests are then the parser's stack, and a
    derivative never has to look deeper than the first of them."""
    if head == EMPTY:
        head, rest = rest, EMPTY
    while kind_of(arena, head) == SEQUENCE:
        record = arena.terms[head]
        if rest == EMPTY and kind_of(arena, record.a) != SEQUENCE:
            return head
        rest = sequence(arena, record.b, rest)
        head = record.a
    return sequence(arena, head, rest)


@inline
def repeat(arena: Arena, body: int, least: int, most: int) -> int:
    if most == 0 or body == EMPTY:
        return EMPTY
    if body == FAIL:
        return FAIL if least else EMPTY
    record = arena.terms[body]
    if (least == 1 and most == 1) or (
        record.kind == REPEAT and record.b == 0 and record.c == UNBOUNDED
    ):
        return body
    return intern(arena, REPEAT, body, least, most)


@inline
def wrap(arena: Arena, kind: int, body: int, value: int) -> int:
    """A UNIT or a CAPPED."""
    if body <= EMPTY or (kind == UNIT and kind_of(arena, body) == UNIT):
        return body
    return intern(arena, kind, body, value, 0)


@inline
def push_alternatives(arena: Arena, term: int) -> None:
    while kind_of(arena, term) == UNION:
        spend(arena, 1)
        push(arena, arena.terms[term].a)
        term = arena.terms[term].b
    if term != FAIL:
        push(arena, term)


@kernel
def push_stacked(arena: Arena, heads: int, rest: int) -> None:
    """Pushes the alternatives of `heads, rest`, with a union among the heads taken apart."""
    while kind_of(arena, heads) == UNION:
        push_alternatives(arena, stacked(arena, arena.terms[heads].a, rest))
        heads = arena.terms[heads].b
    push_alternatives(arena, stacked(arena, heads, rest))


@kernel
def pop_union(arena: Arena, base: int) -> int:
    """Pops the alternatives above `base`, none of them a union."""
    end = arena.top
    if end - base > 1:
        sort(arena, base, end)
    union = previous = FAIL
    for at in range(base, end):
        term = arena.stack[at]
        if term != previous:
            union = term if union == FAIL else intern(arena, UNION, term, union, 0)
            previous = term
    arena.top = base
    return union


@kernel
def pop_merged(arena: Arena, base: int) -> int:
    """`pop_union`, with alternatives of equal heads made one."""
    end = arena.top
    stack = arena.stack
    if end - base < 2:
        arena.top = base
        return stack[base] if end > base else FAIL
    for at in range(base, end):
        record = arena.terms[stack[at]]
        if record.kind == SEQUENCE:
            stack[at] = record.a << TERM_BITS | record.b
        else:
            stack[at] = stack[at] << TERM_BITS | EMPTY
    sort(arena, base, end)
    kept = at = base
    while at < end:
        head, rest = stack[at] >> TERM_BITS, stack[at] & TERM_MASK
        following = at + 1
        while following < end and stack[following] >> TERM_BITS == head:
            following += 1
        if stack[following - 1] != stack[at]:
            for same in range(at, following):
                push_alternatives(arena, stack[same] & TERM_MASK)
            rest = pop_union(arena, end)
        at = following
        stack[kept] = sequence(arena, head, rest)
        kept += 1
    arena.top = kept
    for at in range(base, kept):  # a head that stood alone and as `head, rest` may be a union
        if kind_of(arena, stack[at]) == UNION:
            union = stack[at]
            stack[at] = FAIL
            push_alternatives(arena, union)
    return pop_union(arena, base)


@kernel
def either(arena: Arena, first: int, second: int) -> int:
    if first in (FAIL, second):
        return second
    if second == FAIL:
        return first
    if arena.terms[first].flags & arena.terms[second].flags & LITERAL_LED:
        return intern(arena, BRANCH, first, second, 0)
    base = arena.top
    push_alternatives(arena, first)
    push_alternatives(arena, second)
    return pop_merged(arena, base)


@kernel
def pop_tree(arena: Arena, base: int, kind: int) -> int:
    """Pops terms into a balanced tree of `kind`. Its shape depends on their count alone: bit k of
    a leaf's index says which side it is on, k levels up."""
    stack = arena.stack
    count = arena.top - base
    filler = EMPTY if kind == SEQUENCE else FAIL
    while count > 1:
        for pair in range((count + 1) >> 1):
            right = stack[base + 2 * pair + 1] if 2 * pair + 1 < count else filler
            stack[base + pair] = intern(arena, kind, stack[base + 2 * pair], right, 0)
        count = (count + 1) >> 1
    arena.top = base
    return stack[base] if count else filler
