"""Turning a program into terms. While it runs, `stack[node]` is that node's term."""

from typing import Annotated

from guided.engine import kinds
from guided.engine.arena import Arena, spend
from guided.engine.derivatives import derive
from guided.engine.fields import has, kind_of, nullable, shortest
from guided.engine.jit import Ints, array_of, inline, kernel
from guided.engine.kinds import BRANCH, DEAD, EMPTY, FAIL, LITERAL, OPEN, SEQUENCE, UNBOUNDED
from guided.engine.leads import NO_LEAD, lead
from guided.engine.measures import measure
from guided.engine.members import named_member, new_tally, next_member, remember, unseen
from guided.engine.search import combine, settled
from guided.engine.stack import push, reserve
from guided.engine.terms import (
    data,
    either,
    intern,
    pop_tree,
    pop_union,
    push_alternatives,
    repeat,
    sequence,
    wide_data,
    wrap,
)
from guided.terms import program

Code = Annotated[Ints, array_of("int32", readonly=True)]
Text = Annotated[Ints, array_of("uint8", readonly=True)]


@inline
def build_program(arena: Arena, code: Code, text: Text, root: int, parts: int) -> int:
    """The terms of the program's parts are on the stack, from `parts` up."""
    stack = arena.stack
    stack[FAIL], stack[EMPTY] = FAIL, EMPTY
    first_term = arena.term_count
    rules = False
    node = 2
    while node < len(code):
        op, count, at = code[node], code[node + 1], node + 2
        term = FAIL
        if op == program.OP_LITERAL:
            term = _literal(arena, text, code[at], code[at + 1], len(code) + node)
        elif op == program.OP_LITERALS:
            start = code[at]
            for place in range(at + 1, at + count):
                end = start
                while text[end]:
                    end += 1
                stack[place] = _literal(arena, text, start, end - start, len(code) + place)
                start = end + 1
        elif op == program.OP_SEQUENCE:
            term = EMPTY
            for operand in range(at + count - 1, at - 1, -1):
                term = sequence(arena, stack[code[operand]], term)
        elif op == program.OP_CHOICE:
            term = _choice(arena, code, at, count)
        elif op == program.OP_ORDERED:
            term = _ordered(arena, code, node)
        elif op == program.OP_PART:
            term = stack[parts + code[at]]
        elif op == program.OP_RULE:
            rules = True
            term = intern(arena, kinds.RULE, FAIL, arena.term_count, code[at])
        elif op == program.OP_DEFINE:
            arena.terms[stack[code[at]]].a = stack[code[at + 1]]
            measure(arena, stack[code[at]])
        elif op == program.OP_DISTINCT:
            term = _distinct(arena, code, node, first_term)
        else:
            term = _build_others(arena, code, text, node, first_term)
        stack[node] = term
        node = at + count
    if rules:
        _close_rules(arena, first_term)
        for term in range(first_term, arena.term_count):
            arena.terms[term].flags &= ~OPEN
    return stack[root] if shortest(arena, stack[root]) < DEAD else FAIL


@kernel
def _build_others(arena: Arena, code: Code, text: Text, node: int, first_term: int) -> int:
    op, at = code[node], node + 2
    if op == program.OP_BYTES:
        return _byte_set(arena, text, code[at])
    if op == program.OP_MULTIPLE:
        return intern(arena, kinds.MULTIPLE, code[at], 0, code[at + 1])
    body = arena.stack[code[at]]
    if op == program.OP_UNIT:
        return wrap(arena, kinds.UNIT, body, 0)
    if op == program.OP_CAPPED:
        return wrap(arena, kinds.CAPPED, body, code[at + 1])
    if op == program.OP_REPEAT:
        return repeat(arena, body, code[at + 1], code[at + 2])
    if op == program.OP_CHARACTER:
        covered = wide_data(arena, _number(text, code[at + 1], 8) & arena.coverable)
        touched = wide_data(arena, _number(text, code[at + 1] + 8, 8))
        return intern(arena, kinds.CHARACTER, body, covered, touched) if body else FAIL
    kind = kinds.BOTH if op == program.OP_BOTH else kinds.WITHOUT
    first = _closed(arena, body, first_term)
    second = _closed(arena, arena.stack[code[at + 1]], first_term)
    return settled(arena, combine(arena, kind, first, second))


@kernel
def _close_rules(arena: Arena, first_term: int) -> None:
    """Measures the terms that use rules until nothing changes; all start out dead."""
    changed = True
    while changed:
        changed = False
        spend(arena, (arena.term_count - first_term) >> 3)
        for term in range(first_term, arena.term_count):
            record = arena.terms[term]
            if record.flags & OPEN:
                first = record.first
                before = (record.shortest, record.flags, record.touched)
                bytes_before = (first[0], first[1], first[2], first[3])
                measure(arena, term)
                changed |= before != (record.shortest, record.flags, record.touched)
                changed |= bytes_before != (first[0], first[1], first[2], first[3])


@inline
def _closed(arena: Arena, term: int, first_term: int) -> int:
    """The term, made fit to derive before the program ends."""
    if has(arena, term, OPEN):
        _close_rules(arena, first_term)
    return term if shortest(arena, term) < DEAD else FAIL


@inline
def _number(text: Text, start: int, length: int) -> int:
    value = 0
    for at in range(start + length - 1, start - 1, -1):
        value = value << 8 | text[at]
    return value


@kernel
def _literal(arena: Arena, text: Text, start: int, length: int, unpruned: int) -> int:
    """FAIL if the vocabulary cannot spell it. As a reserved name it counts even so, since it may
    be written with escapes; so it is kept either way, at `stack[unpruned]`."""
    term, spellable = EMPTY, 1
    for at in range(start + length - 1, start - 1, -1):
        term = intern(arena, LITERAL, text[at], term, 0)
        spellable &= arena.spellable[text[at] >> 6] >> (text[at] & 63)
    if not spellable:
        arena.stack[unpruned] = term
    return term if spellable else FAIL


@inline
def _byte_set(arena: Arena, text: Text, start: int) -> int:
    base = arena.top
    for word in range(4):
        members = _number(text, start + 8 * word, 8) & arena.spellable[word]
        push(arena, members << 32 >> 32)
        push(arena, members >> 32)
    halves = arena.stack
    arena.top = base
    low = data(arena, halves[base], halves[base + 1], halves[base + 2])
    middle = data(arena, halves[base + 3], halves[base + 4], halves[base + 5])
    term = intern(
        arena, kinds.BYTES, low, middle, data(arena, halves[base + 6], halves[base + 7], 0)
    )
    return term if shortest(arena, term) < DEAD else FAIL


@inline
def _choice(arena: Arena, code: Code, at: int, count: int) -> int:
    base = arena.top
    for operand in range(at, at + count):
        if has(arena, arena.stack[code[operand]], kinds.LITERAL_LED):
            push(arena, arena.stack[code[operand]])
    push_alternatives(arena, pop_tree(arena, base, BRANCH))
    for operand in range(at, at + count):
        if not has(arena, arena.stack[code[operand]], kinds.LITERAL_LED):
            push_alternatives(arena, arena.stack[code[operand]])
    return pop_union(arena, base)


@kernel
def _ordered(arena: Arena, code: Code, node: int) -> int:
    """Builds the list from each member on, last first, and keeps those in `stack[node + 1 :]`."""
    stack = arena.stack
    at, end = node + 2, node + 2 + code[node + 1]
    joint, separator, close = stack[code[at]], stack[code[at + 1]], stack[code[at + 2]]
    others, may_close, later = stack[code[at + 3]], code[at + 4] != 0, code[at + 5]
    stack[node + 1] = others
    chain, done = FAIL, 1
    for member in range(end - 3, at + 5, -3):
        rest = sequence(arena, separator, stack[later + done]) if later else FAIL
        rest = either(arena, close, rest) if may_close else rest
        rest = sequence(arena, joint, sequence(arena, stack[code[member + 1]], rest))
        if code[member + 2]:
            chain, others, may_close = FAIL, FAIL, False
        chain = either(arena, sequence(arena, stack[code[member]], rest), chain)
        done += 1
        stack[node + done] = either(arena, chain, others)
    return stack[node + done]


@kernel
def _distinct(arena: Arena, code: Code, node: int, first_term: int) -> int:
    stack = arena.stack
    at = node + 2
    separator, least, most = stack[code[at]], code[at + 2], code[at + 3]
    required = at + 6
    optional = required + 2 * code[at + 4]
    free = optional + 2 * code[at + 5]
    wanted = least - code[at + 4]
    room = most if most == UNBOUNDED else most - code[at + 4]
    if shortest(arena, separator) >= DEAD:  # unspellable: leave room for one member only
        if least > 1:
            return FAIL
        separator, room = intern(arena, LITERAL, 0, EMPTY, 0), wanted
    end = at + code[node + 1] - code[at + 1]
    seen = _reserved(arena, code, end, at + code[node + 1])

    # Nothing is owed after a lone first member, so offers matter only from the second on.
    counted = wanted > 0 and least > 1
    offers = links = FAIL
    for pair in range(optional, end, 2):
        name, following = _closed(arena, stack[code[pair]], first_term), stack[code[pair + 1]]
        if pair >= free:
            links = data(arena, data(arena, name, following, 0), links, 0)
        if counted:
            offer = _offer(arena, name, following, seen if pair >= free else FAIL, wanted)
            offers = data(arena, offer, offers, 0)
    dearest = intern(arena, kinds.DEAREST, offers, wanted, 0) if counted else EMPTY

    base = arena.top
    for pair in range(required, optional, 2):
        member = sequence(arena, stack[code[pair]], stack[code[pair + 1]])
        push(arena, sequence(arena, separator, member))
    dues = pop_tree(arena, base, SEQUENCE)
    named = data(
        arena, _named(arena, code, required, optional), _named(arena, code, optional, free), dues
    )
    layout = data(arena, separator, links, named)
    if dues == FAIL:
        return FAIL
    tally = new_tally(arena, layout, sequence(arena, separator, dearest), seen, wanted, room)
    return next_member(arena, tally)


@inline
def _named(arena: Arena, code: Code, start: int, end: int) -> int:
    count = (end - start) >> 1
    height = 0
    while 1 << height < count:
        height += 1
    base = reserve(arena, count)
    for index in range(count):
        name, following = arena.stack[code[start + 2 * index]], code[start + 2 * index + 1]
        arena.stack[base + index] = named_member(arena, name, arena.stack[following], index, height)
    return pop_tree(arena, base, BRANCH)


@inline
def _reserved(arena: Arena, code: Code, start: int, end: int) -> int:
    base = arena.top
    for node in code[start:end]:
        push(arena, arena.stack[node] or arena.stack[len(code) + node])
    return pop_tree(arena, base, BRANCH)


@inline
def _offer(arena: Arena, name: int, following: int, seen: int, wanted: int) -> int:
    """Counts a member's distinct names, shortest first, up to those wanted."""
    if kind_of(arena, name) == LITERAL and seen == FAIL:
        return data(arena, following, 1, shortest(arena, name))
    count = longest = 0
    while count < wanted:
        rest = unseen(arena, name, seen)
        if rest == FAIL:
            break
        count += 1
        longest = max(longest, shortest(arena, rest))
        written = EMPTY
        while not nullable(arena, rest) and lead(arena, rest) != NO_LEAD:
            written = intern(arena, LITERAL, lead(arena, rest), written, 0)
            rest = derive(arena, rest, lead(arena, rest))
        seen = remember(arena, seen, written)
    return data(arena, following, count, longest)
