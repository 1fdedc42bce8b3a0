"""The kinds of term, their flags, and the symbols that a term can be derived by."""

from typing import Final

from guided.engine.arena import MAX_TERMS
from guided.terms.program import MAX_COUNT

# Terms that every generation starts with. The first two equal the program's nodes.
FAIL: Final = 0
EMPTY: Final = 1
ANYTHING: Final = 2
UNKNOWN: Final = 3
"""Stands for a continuation that a walk did not track. Tokens that reach it are checked again."""

# Kinds, with what their fields a, b and c hold.
CONSTANT: Final = 0  # one of the four above
DATA: Final = 1  # three integers; not a language
LITERAL: Final = 2  # a byte, the literal after it
BYTES: Final = 3  # three DATA terms that hold a 256-bit set
CHARACTER: Final = 4  # its spellings, DATA of the groups covered, DATA of the groups touched
CONTROL: Final = 5  # a token id
SEQUENCE: Final = 6  # head, rest
UNION: Final = 7  # an alternative that is no union, the others (with smaller ids)
BRANCH: Final = 8  # two alternatives that open with literals, and so need no normal form
REPEAT: Final = 9  # body, least, most
RULE: Final = 10  # body, its own id, whether it is unambiguous
UNIT: Final = 11  # body
CAPPED: Final = 12  # body, tokens
BOTH: Final = 13  # two regular terms
WITHOUT: Final = 14  # kept, dropped
MULTIPLE: Final = 15  # modulus, remainder, the scale or, past the point, ~(places left)
UNESCAPED: Final = 16  # names, the escape being read; only ever on the dropped side
MORE: Final = 17  # a tally of members, whether the last name is missing from it
CLAIM: Final = 18  # a free name's rest, its bytes so far (reversed), what follows it
PICK: Final = 19  # named members' rests, the tally, bytes read of a required name or else -1
TAG: Final = 20  # what follows a name, that member's index in its tree, the height of the tree
DEAREST: Final = 21  # members and their capacities, how many are wanted

# Flags that hold if some term at the front has them.
HAS_CONTROL: Final = 1
HAS_CLAIM: Final = 2
HAS_CAP: Final = 4
HAS_UNIT: Final = 8
HAS_CHARACTER: Final = 16
FRONT_FLAGS: Final = 31
# Flags that hold if any part has them.
HAS_UNKNOWN: Final = 32
OPEN: Final = 64
"""Uses a rule of the program being built, so that its measures may still change."""
FAR_COUNT: Final = 128
"""Has a count that no single token can reach."""
ENDLESS: Final = 256
"""Surely matches infinitely many texts."""
RECURSIVE: Final = 512
"""Uses a rule that may be ambiguous, other than inside a term that is known to be regular."""
PART_FLAGS: Final = HAS_UNKNOWN | OPEN | FAR_COUNT | ENDLESS | RECURSIVE
LITERAL_LED: Final = 1024

# DATA terms also serve as keys to notes. Their field c keeps the uses apart; groups have 0.
NARROWED: Final = 1  # a state, a limit
WITHOUT_EXITS: Final = 2  # a unit

# Values of `shortest`.
UNSETTLED: Final = -1
"""This or less: a BOTH or WITHOUT that no search has decided, with a lower bound as `-shortest`.
It is never part of another term."""
HUGE: Final = 1 << 29
DEAD: Final = 1 << 30

UNBOUNDED: Final = MAX_COUNT

# Symbols. Below 256 is a byte.
FORGET: Final = 256
"""Plus a byte: that byte, without recording it as part of a name. Walks use these, since
recording would make a new state at every trie node."""
CONTROLS: Final = 512
"""Plus a token id."""
EXPAND: Final = MAX_TERMS
"""Reads nothing: rewrites a term as alternatives, each of its front units the head of one."""
EVERY: Final = 2 * MAX_TERMS
"""Plus DATA of groups: what surely remains after any one character of those groups."""
SOME: Final = 3 * MAX_TERMS
"""Plus DATA of groups: at least what can remain after one character of those groups."""
