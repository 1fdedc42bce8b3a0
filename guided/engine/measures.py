"""What a term's record says of it, worked out from its parts.

A term that matches nothing has `shortest == DEAD` and no first bytes, so nothing derives from it:
that is how dead ends are pruned.
"""

import numpy as np

from guided.engine import kinds
from guided.engine.arena import Arena, Term, spend
from guided.engine.bits import lowest_bit
from guided.engine.escapes import AFTER_BACKSLASH, SHORT_ESCAPES, SHORT_LETTERS
from guided.engine.fields import may_start, shortest, wide_value
from guided.engine.jit import inline, kernel
from guided.engine.kinds import DEAD, FRONT_FLAGS, HUGE, LITERAL_LED, OPEN, PART_FLAGS, UNBOUNDED
from guided.engine.multiples import digits_to_finish
from guided.engine.tallies import owed_of, separator_of
from guided.terms.groups import ALL_GROUPS, ASCII_GROUP, BACKSLASH, NON_ASCII

BYTE_GROUPS = np.array([*ASCII_GROUP, *[NON_ASCII] * 128], np.int64)
_BACKSLASH_BIT = 1 << (ord("\\") - 64)
_U_BIT = 1 << (ord("u") - 64)
_DIGITS_AND_POINT = sum(1 << byte for byte in b"0123456789.")
_NUMBER_GROUPS = ASCII_GROUP[ord("0")] | ASCII_GROUP[ord(".")]


@inline
def _plus(length: int, other: int) -> int:
    return DEAD if length >= DEAD or other >= DEAD else min(length + other, HUGE)


@inline
def _include(record: Term, part: Term, at_front: bool) -> None:
    record.flags |= part.flags & PART_FLAGS
    record.touched |= part.touched
    if at_front:
        record.flags |= part.flags & FRONT_FLAGS
        for word in range(4):
            record.first[word] |= part.first[word]


@inline
def _clear(record: Term) -> None:
    record.touched = 0
    for word in range(4):
        record.first[word] = 0


@inline
def mark_dead(record: Term) -> None:
    record.shortest = DEAD
    record.flags &= OPEN | LITERAL_LED
    _clear(record)


@kernel
def first_groups(record: Term) -> int:
    """The groups of the characters that a term may start with."""
    groups = NON_ASCII if record.first[2] | record.first[3] else 0
    for word in range(2):
        members = record.first[word]
        while members:
            groups |= BYTE_GROUPS[word << 6 | lowest_bit(members)]
            members &= members - 1
    return groups


@inline
def far_count(arena: Arena, body: int) -> int:
    """More repetitions of the body than one token can start."""
    return arena.horizon // max(shortest(arena, body), 1) + 2


@kernel
def measure(arena: Arena, term: int) -> None:
    terms = arena.terms
    record = terms[term]
    kind, a, b = record.kind, record.a, record.b
    record.flags = 0
    _clear(record)
    if kind == kinds.LITERAL:
        record.first[a >> 6] = 1 << (a & 63)
        record.touched = BYTE_GROUPS[a] | terms[b].touched
        record.flags = LITERAL_LED
        length = terms[b].shortest + 1
    elif kind == kinds.SEQUENCE or kind == kinds.CLAIM:
        head, rest = terms[a], terms[b if kind == kinds.SEQUENCE else record.c]
        _include(record, head, True)
        _include(record, rest, head.shortest == 0)
        record.flags |= head.flags & LITERAL_LED if kind == kinds.SEQUENCE else kinds.HAS_CLAIM
        length = _plus(head.shortest, rest.shortest)
    elif kind == kinds.UNION or kind == kinds.BRANCH:
        _include(record, terms[a], True)
        _include(record, terms[b], True)
        record.flags |= LITERAL_LED if kind == kinds.BRANCH else 0
        length = min(terms[a].shortest, terms[b].shortest)
    elif kind == kinds.DATA:
        length = DEAD
    else:
        length = _measure_others(arena, record)
    record.shortest = length
    if length >= DEAD:
        mark_dead(record)


@kernel
def _measure_others(arena: Arena, record: Term) -> int:
    terms = arena.terms
    kind, a, b, c = record.kind, record.a, record.b, record.c
    if kind == kinds.BYTES:
        return _measure_bytes(arena, record)
    if kind == kinds.CONTROL:
        record.flags = kinds.HAS_CONTROL
        return 1
    if kind == kinds.MULTIPLE:
        record.first[0] = _DIGITS_AND_POINT
        record.touched = _NUMBER_GROUPS
        return digits_to_finish(a, b, c)
    if kind == kinds.DEAREST:
        return _measure_dearest(arena, record)
    if kind == kinds.MORE:
        owed = terms[owed_of(arena, a)]
        _include(record, terms[separator_of(arena, a)], True)
        record.flags = (record.flags | owed.flags) & OPEN
        record.touched = ALL_GROUPS
        return owed.shortest

    body = terms[a]
    _include(record, body, True)
    length = body.shortest
    if kind == kinds.REPEAT:
        far = far_count(arena, a)
        if b > far or far < c < UNBOUNDED:
            record.flags |= kinds.FAR_COUNT
        if c == UNBOUNDED and 0 < length < DEAD:
            record.flags |= kinds.ENDLESS
        return DEAD if b and length >= DEAD else min(b * length, HUGE)
    if kind == kinds.CHARACTER:
        record.flags = kinds.HAS_CHARACTER
        record.touched = wide_value(arena, c) | (BACKSLASH if body.first[1] & _BACKSLASH_BIT else 0)
    elif kind == kinds.UNIT:
        record.flags = record.flags & ~kinds.RECURSIVE | kinds.HAS_UNIT
    elif kind == kinds.CAPPED:
        record.flags |= kinds.HAS_CAP
    elif kind == kinds.RULE:
        record.flags = record.flags & ~kinds.FAR_COUNT | OPEN | (0 if c else kinds.RECURSIVE)
    elif kind == kinds.BOTH:
        other = terms[b]
        record.flags = (record.flags | other.flags) & (kinds.HAS_CHARACTER | kinds.FAR_COUNT)
        record.touched &= other.touched
        for word in range(4):
            record.first[word] &= other.first[word]
        return 0 if length == 0 and other.shortest == 0 else kinds.UNSETTLED
    elif kind == kinds.WITHOUT:
        shared = kinds.HAS_UNIT if terms[b].kind == kinds.UNESCAPED else 0
        record.flags &= kinds.HAS_CHARACTER | kinds.FAR_COUNT | shared
        return 0 if length == 0 and terms[b].shortest != 0 else kinds.UNSETTLED
    elif kind == kinds.UNESCAPED:
        record.flags = 0
        record.touched = ALL_GROUPS
        record.first[1] |= _BACKSLASH_BIT
        if b == AFTER_BACKSLASH:
            record.first[0], record.first[1] = 0, _U_BIT
            for letter in SHORT_LETTERS:
                if may_start(arena, a, SHORT_ESCAPES[letter]):
                    record.first[letter >> 6] |= 1 << (letter & 63)
        elif b:
            record.first[0] = record.first[1] = -1
        return 0 if length == 0 and b == 0 else 1
    elif kind == kinds.TAG:
        _clear(record)
        record.flags &= OPEN
    elif kind == kinds.PICK:
        record.touched = ALL_GROUPS
        owed = terms[owed_of(arena, b)]
        record.flags = (record.flags | owed.flags) & OPEN
        if c < 0:
            return _plus(length, owed.shortest)
        # A required member is part of what is owed, and so was the separator before it.
        spent = c + shortest(arena, separator_of(arena, b))
        return owed.shortest if owed.shortest >= HUGE else owed.shortest - spent
    return length


@inline
def _measure_bytes(arena: Arena, record: Term) -> int:
    low, middle, high = arena.terms[record.a], arena.terms[record.b], arena.terms[record.c]
    record.first[0] = low.a & 0xFFFFFFFF | low.b << 32
    record.first[1] = low.c & 0xFFFFFFFF | middle.a << 32
    record.first[2] = middle.b & 0xFFFFFFFF | middle.c << 32
    record.first[3] = high.a & 0xFFFFFFFF | high.b << 32
    record.touched = first_groups(record)
    return 1 if record.touched else DEAD


@inline
def _measure_dearest(arena: Arena, record: Term) -> int:
    """The least length within which the wanted number of distinct members can each be written."""
    terms = arena.terms
    bound = 0
    while bound < DEAD:
        capacity, next_bound = 0, DEAD
        link = record.a
        while link:
            spend(arena, 1)
            offer = terms[terms[link].a]  # DATA of (what follows the name, names, the longest)
            record.flags |= terms[offer.a].flags & OPEN
            length = _plus(offer.c, shortest(arena, offer.a))
            if length <= bound:
                capacity += offer.b
            else:
                next_bound = min(next_bound, length)
            link = terms[link].b
        if capacity >= record.b:
            break
        bound = next_bound
    return bound
