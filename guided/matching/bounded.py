"""Matchers that count tokens: for a budget, or for a capped part such as a thought."""

from operator import index
from typing import TYPE_CHECKING, Any, Self

from guided.engine import calls
from guided.engine.arena import Interrupt
from guided.engine.calls import CAPPED, FINISHED, NO_LIMIT
from guided.engine.engine import Settings, listed
from guided.matching.bitmask import allow, as_array
from guided.matching.matcher import Matcher, Trail, rewound

if TYPE_CHECKING:
    from guided.matching.guide import Guide

_NOT_CAPPED = -1


class BoundedMatcher(Matcher):
    """Beside each state it keeps `(left, witness, room, shaped, before)`:

    - `left`: the tokens that remain of the budget;
    - `witness`: an ending within `left`, whose first token is always allowed. It may be empty
      while a token for each byte would do;
    - `room`: the tokens that remain of the cap that the state is under. At 0, only the witness is
      allowed, which leaves the capped part by a short way.
    """

    __slots__ = ("_counts", "_narrowed")

    def __init__(
        self,
        guide: "Guide",
        settings: Settings,
        leading_space: bool,
        budget: int,
        witness: tuple[int, ...],
    ) -> None:
        super().__init__(guide, settings, leading_space)
        self._batch_context = 0
        self._narrowed = False
        self._counts: Trail = (budget, *self._under_cap(witness, _NOT_CAPPED), False, None)

    def fill_mask(self, bitmask: Any, row: int = 0) -> None:
        left, witness, room, _, _ = self._counts
        limit = left if left == NO_LIMIT else left - 1
        try:
            words = as_array(bitmask)
            narrowed = calls.fill(self._context, self._trail[0], limit, words, index(row))
        except (Interrupt, TypeError, OverflowError):
            narrowed = self._fill(limit, bitmask, row)
        if room == 0 and witness:
            words[row] = 0
        elif narrowed:
            self._narrowed = True
        else:
            return
        if witness:
            allow(words[row], witness[0])

    def advance(self, token: int) -> bool:
        counts = self._counts
        left, witness, room, shaped, _ = counts
        if not Matcher.advance(self, token):
            return False
        after, token, before = self._trail
        if after & FINISHED:
            witness = ()
        elif witness and token == witness[0]:
            witness = witness[1:]
        else:
            self._trail = before  # the proof starts from there, and may raise
            witness = None if room == 0 and witness else self._proof(token, left)
            if witness is None:
                return False
            self._trail = (after, token, self._trail)
        if room > 1 and after & CAPPED:
            room -= 1
        elif room != _NOT_CAPPED or after & CAPPED:
            witness, room = self._under_cap(witness, room)
        left -= left != NO_LIMIT and not after & FINISHED
        self._counts = (left, witness, room, shaped or self._narrowed, counts)
        self._narrowed = False
        return True

    def rollback(self, count: int) -> None:
        super().rollback(count)
        self._counts = rewound(self._counts, count)
        self._narrowed &= not count

    def fork(self) -> Self:
        twin = super().fork()
        twin._counts, twin._narrowed = self._counts, self._narrowed
        return twin

    __copy__ = fork

    @property
    def budget_shaped(self) -> bool:
        return self._narrowed or self._counts[3]

    def ending(self) -> list[int]:
        return [] if self.can_stop else list(self._counts[1]) or super().ending()

    def _proof(self, token: int, left: int) -> tuple[int, ...] | None:
        """The witness after a token, or None if the budget does not allow the token."""
        if left == NO_LIMIT:
            return ()
        try:
            proof = listed(calls.ending_after, self._context, self._trail[0], token, left - 1)
        except Interrupt:
            proof = self.call(lambda *state: listed(calls.ending_after, *state, token, left - 1))
        return None if proof is None else tuple(proof)

    def _under_cap(self, witness: tuple[int, ...], room_before: int) -> tuple[tuple[int, ...], int]:
        """The witness and room of a state that may have entered, filled or left a capped part."""
        if not self._trail[0] & CAPPED:
            return witness, _NOT_CAPPED
        room = self.call(calls.token_cap) if room_before == _NOT_CAPPED else 0
        return witness if room or witness else tuple(Matcher.ending(self)), room
