"""The memory that every guide of one vocabulary shares, and the faults that kernels raise.

The arena is one record of fixed size, whose pages cost nothing until they are touched. When a
table fills, everything but the index is dropped and a new generation starts.
"""

from typing import Annotated, Any, Final

from guided.engine.jit import Ints, Record, inline, native

TERM_BITS: Final = 21
MAX_TERMS: Final = 1 << TERM_BITS
TERM_MASK: Final = MAX_TERMS - 1
TOKEN_BITS: Final = 20
MAX_TOKENS: Final = 1 << TOKEN_BITS
MAX_TOKEN_BYTES: Final = 1 << 12
MAX_TEXT_BYTES: Final = 1 << 23
MAX_NODES: Final = 1 << 22
MAX_STOP_TOKENS: Final = 1024
POOL_WORDS: Final = 1 << 24
STACK_WORDS: Final = 1 << 23
BUCKET_SLOTS: Final = 2 * MAX_TERMS
MEMO_SLOTS: Final = 1 << 17
MAX_DEPTH: Final = 5000
"""Nested derivatives. Each takes a few hundred bytes of the thread's stack."""

Int32 = Annotated[int, "i4"]
Int64 = Annotated[int, "i8"]


class Interrupt(Exception):
    """Unwinds a kernel call. Caches are written last, so they never hold a half-made result."""


class ArenaFull(Interrupt): ...


class OutOfWork(Interrupt): ...


class TooDeep(Interrupt): ...


class Stale(Interrupt):
    """A handle comes from an earlier generation."""


class Term(Record):
    """One cache line. `kinds` says what `a`, `b` and `c` hold for each kind."""

    kind: Annotated[int, "i2"]
    flags: Annotated[int, "i2"]
    a: Int32
    b: Int32
    c: Int32
    derived: Int32
    """The first derivative taken, as `1 + symbol, result`. Most terms never need a second."""
    shortest: Int32
    """Symbols in a short completion; 0 exactly when the term may be empty."""
    touched: Int64
    """Character groups that can occur in it, escapes aside."""
    first: Annotated[Ints, "i8", 4]
    """At least the bytes that it can start with."""


class Notes(Record):
    """What has been worked out about a term; 0 where nothing has."""

    mask: Int32
    """Where its mask's recipe is in the pool. For DATA of groups: the tokens outside them."""
    head: Int32
    """For a unit: the recipe that has its exits too. For `unit, rest`: that, with exits walked."""
    lead: Int32
    """1 + the first symbol of its short completion."""
    cost: Int32
    """1 + the tokens in that completion."""


class TrieNode(Record):
    """A node's children are consecutive nodes, in byte order."""

    children: Annotated[Ints, "i8", 4]
    first_child: Int32
    start: Int32
    """`pool[start:end]` lists the tokens at and below it; the first `count` end here."""
    end: Int32
    count: Int32
    depth: Int32


class Hit(Record):
    """A trie node that a walk reached, with the state there."""

    node: Int32
    state: Int32


class Arena(Record):
    # The tables come first and are multiples of 64 bytes, which aligns terms to cache lines.
    terms: Annotated[list[Term], Term, MAX_TERMS]
    notes: Annotated[list[Notes], Notes, MAX_TERMS]
    buckets: Annotated[Ints, "i4", BUCKET_SLOTS]
    memo: Annotated[Ints, "i8", MEMO_SLOTS]
    """Derivatives, direct-mapped: a newer one overwrites an older one."""
    met: Annotated[Ints, "i8", MAX_TERMS]
    """By term: the stamp of the last traversal of a state's front that met it."""
    reached: Annotated[Ints, "i8", MAX_TERMS]
    """Likewise for searches over bytes, which run such traversals as they go."""
    searched: Annotated[Ints, "i8", MAX_TERMS]
    """Likewise for searches over tokens, which run both."""
    nodes: Annotated[list[TrieNode], TrieNode, MAX_NODES]
    tails: Annotated[Ints, "i8", MAX_NODES]
    """By node of the vocabulary's trie, of the tails at and below it: the length of the longest,
    shifted past the groups that they hold. Kept apart, so that skipping a node is cheap."""
    hits: Annotated[list[Hit], Hit, MAX_NODES]
    pool: Annotated[Ints, "i4", POOL_WORDS]
    """Bitmaps, token lists and mask recipes."""
    stack: Annotated[Ints, "i8", STACK_WORDS]
    """Scratch space. A function leaves `top` as it found it, unless it says that it pushes."""

    text: Annotated[Ints, "u1", MAX_TEXT_BYTES]
    offsets: Annotated[Ints, "i4", MAX_TOKENS + 16]
    tail_groups: Annotated[Ints, "i8", MAX_TOKENS]
    """By token. Its tail is all of it but an opening ASCII character."""
    tail_lengths: Annotated[Ints, "i4", MAX_TOKENS]
    group_weights: Annotated[Ints, "i8", 64]
    """By group: how many tails hold it."""
    tokens_below: Annotated[Ints, "i8", 264]
    """By byte: how many tokens start with a smaller one."""
    spellable: Annotated[Ints, "i8", 4]
    """The bytes that some token holds."""

    token_count: Int64
    mask_words: Int64
    horizon: Int64
    """More bytes than any token has."""
    gappy: Int64
    """Whether some spellable byte is no token by itself, so that a live state may be stuck."""
    coverable: Int64
    """The groups that a run may take in."""
    holding: Int64
    """Bitmaps in the pool: by group, the tokens whose tail holds it."""
    at_most: Int64
    """By length, the tokens whose tail is no longer."""
    below: Int64
    """By byte, the tokens that start with a smaller one."""
    canvas: Int64
    """A bitmap to work in."""
    index_nodes: Int64
    index_words: Int64
    pool_limit: Int64
    term_limit: Int64

    generation: Int64
    term_count: Int64
    node_count: Int64
    pool_used: Int64
    hit_count: Int64
    top: Int64
    depth: Int64
    work: Int64
    spare_work: Int64
    """With less work than this left, a call does nothing that it can do without."""
    stamp: Int64
    slack: Int64
    """While a unit is relaxed: the least upper count dropped inside an intersection."""
    clamped: Int64
    """While a unit is relaxed: the bytes that lowered minimums no longer demand."""


class Context(Record):
    """What a matcher passes to every call, as one address."""

    arena: Int64
    work: Int64
    stop_count: Int64
    stops: Annotated[Ints, "i4", MAX_STOP_TOKENS]


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))


@native(_emit_pointer)
def arena_at(address: int) -> Arena:
    raise TypeError("only kernels can follow an address")


@native(_emit_pointer)
def context_at(address: int) -> Context:
    raise TypeError("only kernels can follow an address")


@inline
def spend(arena: Arena, work: int) -> None:
    arena.work -= work
    if arena.work < 0:
        raise OutOfWork


@inline
def descend(arena: Arena) -> None:
    """Counts one level of recursion; the caller takes it off `arena.depth` again."""
    spend(arena, 1)
    arena.depth += 1
    if arena.depth > MAX_DEPTH:
        raise TooDeep


@inline
def allocate(arena: Arena, words: int) -> int:
    start = arena.pool_used
    if start + words > arena.pool_limit:
        raise ArenaFull
    arena.pool_used = start + words
    return start


@inline
def new_stamp(arena: Arena) -> int:
    """A value that no term is marked with yet. Its low bits are free for the caller."""
    arena.stamp += MAX_TERMS
    return arena.stamp
