"""Endings as linked lists. A matcher keeps one for each token taken, so they must share memory."""

from collections.abc import Iterator, Sequence
from typing import Any

Witness = tuple[Any, ...]
"""(a token, the witness after it), or () at the end."""


def linked(tokens: Sequence[int], earlier: Witness = ()) -> Witness:
    """Reuses as much of the earlier one's end as is the same."""
    if not tokens:
        return ()
    spare = list(_cells(earlier))
    witness: Witness = ()
    for token in reversed(tokens):
        cell = spare.pop() if spare else ()
        witness = cell if cell and cell[0] == token and cell[1] is witness else (token, witness)
    return witness


def tokens_of(witness: Witness) -> list[int]:
    return [cell[0] for cell in _cells(witness)]


def _cells(witness: Witness) -> Iterator[Witness]:
    while witness:
        yield witness
        witness = witness[1]
