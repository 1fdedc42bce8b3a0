"""The automaton: a state is the term that remains to be matched, computed on first use.

Every derivative but FAIL can be completed.
"""

import guided.engine.members as members
import guided.engine.search as search
import guided.engine.stacks as stacks
from guided.engine import kinds
from guided.engine.arena import MAX_TERMS, MEMO_SLOTS, TERM_BITS, TERM_MASK, Arena, descend
from guided.engine.escapes import read_byte
from guided.engine.fields import has, kind_of, may_start, nullable, shortest, wide_value
from guided.engine.jit import inline, kernel
from guided.engine.kinds import (
    ANYTHING,
    CONTROLS,
    DEAD,
    EMPTY,
    EVERY,
    EXPAND,
    FAIL,
    SOME,
    UNBOUNDED,
)
from guided.engine.measures import BYTE_GROUPS
from guided.engine.multiples import after_byte
from guided.engine.stack import pop, push
from guided.engine.terms import (
    either,
    intern,
    pop_merged,
    push_alternatives,
    push_stacked,
    repeat,
    sequence,
    stacked,
    wrap,
)
from guided.terms.groups import NON_ASCII

_ROW = 257  # a term's bytes get consecutive slots, clear of its neighbours'
_MISS = -1
_EXPANDABLE = (kinds.SEQUENCE, kinds.UNION, kinds.REPEAT, kinds.RULE, kinds.CAPPED, kinds.CLAIM)


@inline
def _slot(term: int, symbol: int) -> int:
    return (term * _ROW + symbol) & (MEMO_SLOTS - 1)


@inline
def _key(term: int, symbol: int) -> int:
    """The slot implies the symbol's low bits, which leaves room for the result."""
    return term << TERM_BITS | symbol >> 2


@inline
def _plain(arena: Arena, term: int, symbol: int) -> int:
    """Forgetting a byte is the same as reading it, unless a name is being recorded."""
    return symbol & 255 if symbol < CONTROLS and not has(arena, term, kinds.HAS_CLAIM) else symbol


@inline
def _recall(arena: Arena, term: int, symbol: int) -> int:
    if symbol < CONTROLS:
        if not may_start(arena, term, symbol & 255):
            return FAIL
        derived = arena.terms[term].derived
        if derived >> TERM_BITS == symbol + 1:
            return derived & TERM_MASK
        if not derived:
            return _MISS
    entry = arena.memo[_slot(term, symbol)]
    return entry & TERM_MASK if entry >> TERM_BITS == _key(term, symbol) else _MISS


@inline
def _memoise(arena: Arena, term: int, symbol: int, result: int) -> None:
    if symbol < CONTROLS and not arena.terms[term].derived:
        arena.terms[term].derived = (symbol + 1) << TERM_BITS | result
    else:
        arena.memo[_slot(term, symbol)] = _key(term, symbol) << TERM_BITS | result


@inline
def derive_inline(arena: Arena, term: int, symbol: int) -> int:
    """`derive`, for the innermost loops."""
    symbol = _plain(arena, term, symbol)
    result = _recall(arena, term, symbol)
    return _derive_anew(arena, term, symbol) if result == _MISS else result


@kernel
def derive(arena: Arena, term: int, symbol: int) -> int:
    return derive_inline(arena, term, symbol)


@kernel
def _derive_anew(arena: Arena, term: int, symbol: int) -> int:
    record = arena.terms[term]
    kind = record.kind
    if symbol < CONTROLS:
        if kind == kinds.LITERAL:
            return record.b
    elif record.shortest >= DEAD or (symbol < EXPAND and not record.flags & kinds.HAS_CONTROL):
        return FAIL
    elif symbol == EXPAND and not (
        kind in _EXPANDABLE and (record.flags & kinds.HAS_UNIT or record.shortest == 0)
    ):
        return FAIL if term == EMPTY else term
    descend(arena)
    if stacks.may_fork(arena, term):
        result = stacks.derive_stacks(arena, term, symbol)
    elif kind == kinds.SEQUENCE:
        result = _derive_sequence(arena, record.a, record.b, symbol)
    elif kind == kinds.UNION:
        base = arena.top
        others = term
        while kind_of(arena, others) == kinds.UNION:
            push_alternatives(arena, derive(arena, arena.terms[others].a, symbol))
            others = arena.terms[others].b
        push_alternatives(arena, derive(arena, others, symbol))
        result = pop_merged(arena, base)
    elif kind == kinds.BRANCH:
        result = _derive_branch(arena, term, symbol)
    else:
        result = _derive_others(arena, term, symbol)
    arena.depth -= 1
    _memoise(arena, term, symbol, result)
    return result


@kernel
def _derive_sequence(arena: Arena, head: int, rest: int, symbol: int) -> int:
    if kind_of(arena, head) == kinds.SEQUENCE:
        return derive(arena, stacked(arena, head, rest), symbol)
    inside = derive(arena, head, symbol)
    past = derive(arena, rest, symbol) if nullable(arena, head) else FAIL
    if inside == FAIL:
        return past
    if past == FAIL and kind_of(arena, inside) != kinds.UNION:
        return stacked(arena, inside, rest)
    base = arena.top
    push_stacked(arena, inside, rest)
    push_alternatives(arena, past)
    return pop_merged(arena, base)


@inline
def _derive_branch(arena: Arena, term: int, symbol: int) -> int:
    """Loops down the right side, which is as long as an object's list of optional keys."""
    base = arena.top
    result = _MISS
    while result == _MISS:
        push(arena, term)
        term = arena.terms[term].b
        if kind_of(arena, term) == kinds.BRANCH:
            result = _recall(arena, term, symbol)
        else:
            result = derive(arena, term, symbol)
    while arena.top > base:
        term = pop(arena)
        left = derive(arena, arena.terms[term].a, symbol)
        if left != FAIL:
            result = either(arena, left, result)
        _memoise(arena, term, symbol, result)
    return result


@kernel
def _derive_others(arena: Arena, term: int, symbol: int) -> int:
    record = arena.terms[term]
    kind, a, b, c = record.kind, record.a, record.b, record.c
    if kind == kinds.RULE or (kind == kinds.CAPPED and symbol == EXPAND):
        return derive(arena, a, symbol)
    if kind == kinds.UNIT or kind == kinds.CAPPED:
        return wrap(arena, kind, derive(arena, a, symbol), b)
    if kind == kinds.REPEAT:
        if nullable(arena, a):
            b = 0
        again = repeat(arena, a, max(b - 1, 0), c if c == UNBOUNDED else c - 1)
        return stacked(arena, derive(arena, a, symbol), again)
    if kind == kinds.BOTH or kind == kinds.WITHOUT:
        return search.settled(arena, derive_sides(arena, term, symbol))
    if kind == kinds.CLAIM:
        if symbol < kinds.FORGET:
            return members.derive_claim(arena, term, symbol)
        return derive(arena, sequence(arena, a, c), symbol)
    if symbol >= EVERY:
        return _derive_by_groups(arena, term, symbol)
    if kind == kinds.CHARACTER:
        return derive(arena, a, symbol)
    if kind == kinds.BYTES:
        return EMPTY
    if kind == kinds.CONTROL:
        return EMPTY if symbol == CONTROLS + a else FAIL
    if kind == kinds.MULTIPLE:
        after = after_byte(a, b, c, symbol)
        result = intern(arena, kind, a, after & 0xFFFFFFFF, after >> 32) if after != -1 else FAIL
        return result if shortest(arena, result) < DEAD else FAIL
    if kind == kinds.UNESCAPED:
        escape = read_byte(b, symbol)
        text = ~escape if escape < 0 else 1
        while text > 1:
            a = derive(arena, a, text & 255)
            text >>= 8
        return intern(arena, kind, a, max(escape, 0), 0) if a != FAIL else FAIL
    if kind == kinds.MORE:
        return members.derive_more(arena, term, symbol)
    if kind == kinds.PICK:
        return members.derive_pick(arena, term, symbol)
    return term  # ANYTHING or UNKNOWN


@inline
def derive_sides(arena: Arena, term: int, symbol: int) -> int:
    """The derivative of a BOTH or WITHOUT, which may be unsettled."""
    record = arena.terms[term]
    first = derive(arena, record.a, symbol)
    if first == FAIL:
        return FAIL
    if record.kind == kinds.WITHOUT and symbol >= EVERY:
        symbol ^= MAX_TERMS  # EVERY and SOME trade places on the dropped side
    return search.combine(arena, record.kind, first, derive(arena, record.b, symbol))


@inline
def _derive_by_groups(arena: Arena, term: int, symbol: int) -> int:
    record = arena.terms[term]
    groups = wide_value(arena, symbol & TERM_MASK)
    if term == ANYTHING:
        return term
    if symbol < SOME:
        covered = wide_value(arena, record.b) if record.kind == kinds.CHARACTER else 0
        return FAIL if groups & ~covered else EMPTY
    touched = BYTE_GROUPS[record.a] if record.kind == kinds.LITERAL else record.touched
    if not groups & touched:
        return FAIL
    if record.kind == kinds.CHARACTER:
        return EMPTY
    if groups & touched & NON_ASCII:  # bytes and characters are out of step from here
        return ANYTHING
    if record.kind == kinds.LITERAL:
        return record.b
    return EMPTY if record.kind == kinds.BYTES else ANYTHING
