"""What a list of distinct members has written and still owes, as a tree of DATA terms.

    tally  = (layout, owed, counts)
    layout = (separator, free, named)
    named  = (required, optional, dues)
    counts = (seen, wanted, room)

`members` builds these, and this module reads them.
"""

from guided.engine.arena import Arena
from guided.engine.jit import inline


@inline
def _fields(arena: Arena, term: int) -> tuple[int, int, int]:
    record = arena.terms[term]
    return record.a, record.b, record.c


@inline
def layout_of(arena: Arena, tally: int) -> int:
    return arena.terms[tally].a


@inline
def separator_of(arena: Arena, tally: int) -> int:
    return arena.terms[layout_of(arena, tally)].a


@inline
def free_of(arena: Arena, tally: int) -> int:
    """A linked list, `(member, next)`, of the free members, `(name, what follows it)`."""
    return arena.terms[layout_of(arena, tally)].b


@inline
def named_in(arena: Arena, layout: int) -> tuple[int, int, int]:
    """Trees of the required and of the optional members not yet written, and the dues: a sequence
    of the required ones with their separators, in a tree of the same shape."""
    return _fields(arena, arena.terms[layout].c)


@inline
def counts_of(arena: Arena, tally: int) -> tuple[int, int, int]:
    """The free names seen, or UNKNOWN once one is forgotten; then how many members must, and how
    many may, still come beyond the required ones."""
    return _fields(arena, arena.terms[tally].c)


@inline
def owed_of(arena: Arena, tally: int) -> int:
    """`dues, dearest{wanted}`: a term as long as the least that must still come."""
    return arena.terms[tally].b


@inline
def dearest_of(arena: Arena, tally: int) -> int:
    """A term as long as one more wanted member can be, with its separator."""
    return arena.terms[arena.terms[owed_of(arena, tally)].b].a
