"""Lists in which no name comes twice: an object's keys, an array's unique items.

What has been written is part of the term, so rollback and fork need nothing more. It is held in a
tally, a tree of DATA terms:

    tally  = (layout, owed, counts)     `owed` is a term as long as the least that must still come
    layout = (separator, free, named)   `free` is a linked list of (name, what follows it)
    named  = (required, optional, dues) trees of the members not yet written; `dues` gives lengths
    counts = (seen, wanted, room)       free names taken; members beyond the required ones that
                                        must, and that may, still come

`owed` is always `dues, then dearest{wanted}`, where `dearest` bounds one more member.
"""

import guided.engine.derivatives as derivatives
import guided.engine.search as search
from guided.engine import kinds
from guided.engine.arena import Arena, spend
from guided.engine.escapes import read_byte
from guided.engine.fields import kind_of, nullable
from guided.engine.jit import inline, kernel
from guided.engine.kinds import BRANCH, EMPTY, FAIL, LITERAL, SEQUENCE, UNBOUNDED
from guided.engine.stack import pop, push
from guided.engine.terms import (
    data,
    either,
    intern,
    pop_union,
    push_alternatives,
    sequence,
    stacked,
)


@kernel
def new_tally(arena: Arena, layout: int, dearest: int, seen: int, wanted: int, room: int) -> int:
    dues = arena.terms[arena.terms[layout].c].c
    owed = intern(arena, SEQUENCE, dues, intern(arena, kinds.REPEAT, dearest, wanted, wanted), 0)
    return data(arena, layout, owed, data(arena, seen, wanted, room))


@kernel
def _updated(arena: Arena, tally: int, layout: int, seen: int, taken: int) -> int:
    """The tally after `taken` members that were not required."""
    terms = arena.terms
    counts = terms[terms[tally].c]
    dearest = terms[terms[terms[tally].b].b].a
    room = counts.c if counts.c == UNBOUNDED else counts.c - taken
    return new_tally(arena, layout, dearest, seen, max(counts.b - taken, 0), room)


@inline
def _more(arena: Arena, tally: int, forgot: int) -> int:
    return intern(arena, kinds.MORE, tally, forgot, arena.terms[tally].b)


@kernel
def unseen(arena: Arena, name: int, seen: int) -> int:
    if seen == FAIL:
        return name
    spelled = intern(arena, kinds.UNESCAPED, seen, 0, 0)
    return search.settled(arena, search.combine(arena, kinds.WITHOUT, name, spelled))


@kernel
def next_member(arena: Arena, tally: int, with_free: bool) -> int:
    """One member, then whatever may follow it."""
    terms = arena.terms
    layout, counts = terms[terms[tally].a], terms[terms[tally].c]
    named = terms[layout.c]
    base = arena.top
    if named.a != FAIL:
        push(arena, intern(arena, kinds.PICK, named.a, tally, 0))
    if counts.c:
        later = _updated(arena, tally, terms[tally].a, counts.a, 1)
        if named.b != FAIL:
            push(arena, intern(arena, kinds.PICK, named.b, later, -1))
        link = layout.b if with_free else FAIL
        while link:
            name = unseen(arena, terms[terms[link].a].a, counts.a)
            if name != FAIL:
                following = intern(
                    arena, SEQUENCE, terms[terms[link].a].b, _more(arena, later, 1), 0
                )
                push_alternatives(arena, intern(arena, kinds.CLAIM, name, EMPTY, following))
            link = terms[link].b
    return pop_union(arena, base)


@kernel
def derive_more(arena: Arena, term: int, byte: int) -> int:
    terms = arena.terms
    tally, forgot = terms[term].a, terms[term].b
    separator = derivatives.derive(arena, terms[terms[tally].a].a, byte)
    if separator == FAIL:
        return FAIL
    member = next_member(arena, tally, not forgot)
    known = stacked(arena, separator, member) if terms[member].shortest < kinds.DEAD else FAIL
    return either(arena, known, kinds.UNKNOWN) if forgot else known


@kernel
def derive_claim(arena: Arena, term: int, byte: int) -> int:
    record = arena.terms[term]
    name, written, following = record.a, record.b, record.c
    inside = derivatives.derive(arena, name, byte)
    if inside == EMPTY:
        inside = _after_name(arena, intern(arena, LITERAL, byte, written, 0), following)
    elif inside != FAIL:
        longer = intern(arena, LITERAL, byte, written, 0)
        inside = intern(arena, kinds.CLAIM, inside, longer, following)
    if not nullable(arena, name):
        return inside
    past = derivatives.derive(arena, _after_name(arena, written, following), byte)
    return either(arena, inside, past)


@kernel
def _after_name(arena: Arena, written: int, following: int) -> int:
    terms = arena.terms
    tally = terms[terms[following].b].a
    seen = remember(arena, terms[terms[tally].c].a, written)
    more = _more(arena, _updated(arena, tally, terms[tally].a, seen, 0), 0)
    return stacked(arena, terms[following].a, more)


@kernel
def remember(arena: Arena, seen: int, written: int) -> int:
    """Adds a name, given as a reversed literal, to those seen."""
    base = arena.top
    while written != EMPTY:
        push(arena, arena.terms[written].a)
        written = arena.terms[written].b
    end = arena.top
    escape = 0
    for at in range(end - 1, base - 1, -1):
        escape = read_byte(max(escape, 0), arena.stack[at])
        text = ~escape if escape < 0 else 1
        while text > 1:
            push(arena, text & 255)
            text >>= 8
    name = EMPTY
    while arena.top > end:
        name = intern(arena, LITERAL, pop(arena), name, 0)
    arena.top = base
    return either(arena, name, seen)


@kernel
def derive_pick(arena: Arena, term: int, byte: int) -> int:
    terms = arena.terms
    tally, read = terms[term].b, terms[term].c
    inside = derivatives.derive(arena, terms[term].a, byte)
    if inside == FAIL:
        return FAIL
    if kind_of(arena, inside) != kinds.TAG:
        return intern(arena, kinds.PICK, inside, tally, read + (read >= 0))
    layout = terms[terms[tally].a]
    required, optional, dues = terms[layout.c].a, terms[layout.c].b, terms[layout.c].c
    index, height = terms[inside].b, terms[inside].c
    if read >= 0:
        required = _drop_leaf(arena, required, index, height, FAIL)
        dues = _drop_leaf(arena, dues, index, height, EMPTY)
    else:
        optional = _drop_leaf(arena, optional, index, height, FAIL)
    smaller = data(arena, layout.a, layout.b, data(arena, required, optional, dues))
    tally = _updated(arena, tally, smaller, terms[terms[tally].c].a, 0)
    return stacked(arena, terms[inside].a, _more(arena, tally, 0))


@kernel
def _drop_leaf(arena: Arena, tree: int, index: int, height: int, filler: int) -> int:
    """Copies one path of a tree that `pop_tree` made; the rest keeps its memoised derivatives."""
    if height == 0:
        return filler
    spend(arena, 1)
    left, right = arena.terms[tree].a, arena.terms[tree].b
    if index >> (height - 1) & 1:
        right = _drop_leaf(arena, right, index, height - 1, filler)
    else:
        left = _drop_leaf(arena, left, index, height - 1, filler)
    if left == filler and right == filler:
        return filler
    return intern(arena, BRANCH if filler == FAIL else SEQUENCE, left, right, 0)


@inline
def named_member(arena: Arena, name: int, following: int, index: int, height: int) -> int:
    return sequence(arena, name, intern(arena, kinds.TAG, following, index, height))
