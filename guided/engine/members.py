"""Lists in which no name comes twice: an object's keys, an array's unique items.

What has been written is part of the term, in a tally, so rollback and fork need nothing more.
"""

import guided.engine.derivatives as derivatives
import guided.engine.search as search
from guided.engine import kinds
from guided.engine.arena import Arena, spend
from guided.engine.escapes import read_byte
from guided.engine.fields import kind_of, nullable, shortest
from guided.engine.jit import inline, kernel
from guided.engine.kinds import BRANCH, EMPTY, FAIL, LITERAL, SEQUENCE, UNBOUNDED, UNKNOWN
from guided.engine.stack import pop, push
from guided.engine.tallies import counts_of, dearest_of, free_of, layout_of, named_in, separator_of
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
    _, _, dues = named_in(arena, layout)
    owed = intern(arena, SEQUENCE, dues, intern(arena, kinds.REPEAT, dearest, wanted, wanted), 0)
    return data(arena, layout, owed, data(arena, seen, wanted, room))


@kernel
def _updated(arena: Arena, tally: int, layout: int, seen: int, taken: int) -> int:
    """The tally after `taken` members that were not required."""
    _, wanted, room = counts_of(arena, tally)
    room = room if room == UNBOUNDED else room - taken
    return new_tally(arena, layout, dearest_of(arena, tally), seen, max(wanted - taken, 0), room)


@inline
def _more(arena: Arena, tally: int, forgot: bool) -> int:
    return intern(arena, kinds.MORE, tally, forgot, 0)


@kernel
def unseen(arena: Arena, name: int, seen: int) -> int:
    if seen == FAIL:
        return name
    spelled = intern(arena, kinds.UNESCAPED, seen, 0, 0)
    return search.settled(arena, search.combine(arena, kinds.WITHOUT, name, spelled))


@kernel
def next_member(arena: Arena, tally: int) -> int:
    """One member, then whatever may follow it."""
    layout, base = layout_of(arena, tally), arena.top
    required, optional, _ = named_in(arena, layout)
    seen, _, room = counts_of(arena, tally)
    if required != FAIL:
        push(arena, intern(arena, kinds.PICK, required, tally, 0))
    later = _updated(arena, tally, layout, seen, 1) if room else FAIL
    if room and optional != FAIL:
        push(arena, intern(arena, kinds.PICK, optional, later, -1))
    link = free_of(arena, tally)
    while link and room:
        member = arena.terms[arena.terms[link].a]
        name = member.a if seen == UNKNOWN else unseen(arena, member.a, seen)
        if seen == UNKNOWN:
            push_alternatives(arena, sequence(arena, name, UNKNOWN))
        elif name != FAIL:
            following = intern(arena, SEQUENCE, member.b, _more(arena, later, True), 0)
            push(arena, intern(arena, kinds.CLAIM, name, EMPTY, following))
        link = arena.terms[link].b
    return pop_union(arena, base)


@kernel
def derive_more(arena: Arena, term: int, byte: int) -> int:
    tally, forgot = arena.terms[term].a, arena.terms[term].b
    separator = derivatives.derive(arena, separator_of(arena, tally), byte)
    if separator == FAIL:
        return FAIL
    if forgot:
        tally = _updated(arena, tally, layout_of(arena, tally), UNKNOWN, 0)
    member = next_member(arena, tally)
    return stacked(arena, separator, member) if shortest(arena, member) < kinds.DEAD else FAIL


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
    """What follows a name once it is known: `following`, with nothing forgotten."""
    rest, more = arena.terms[following].a, arena.terms[following].b
    tally = arena.terms[more].a
    seen, _, _ = counts_of(arena, tally)
    tally = _updated(arena, tally, layout_of(arena, tally), remember(arena, seen, written), 0)
    return stacked(arena, rest, _more(arena, tally, False))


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
    required, optional, dues = named_in(arena, layout_of(arena, tally))
    index, height = terms[inside].b, terms[inside].c
    if read >= 0:
        required = _drop_leaf(arena, required, index, height, FAIL)
        dues = _drop_leaf(arena, dues, index, height, EMPTY)
    else:
        optional = _drop_leaf(arena, optional, index, height, FAIL)
    named = data(arena, required, optional, dues)
    layout = data(arena, separator_of(arena, tally), free_of(arena, tally), named)
    seen, _, _ = counts_of(arena, tally)
    more = _more(arena, _updated(arena, tally, layout, seen, 0), False)
    return stacked(arena, terms[inside].a, more)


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
