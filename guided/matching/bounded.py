"""Matchers that count tokens: for a budget, or for a capped part such as a thought."""

from operator import index
from typing import TYPE_CHECKING, Any, Self

from guided.engine import calls
from guided.engine.arena import Interrupt
from guided.engine.calls import CAPPED, FINISHED, NO_LIMIT
from guided.engine.engine import Settings, listed
from guided.matching.bitmask import allow, as_array
from guided.matching.matcher import Matcher, Trail, checked_ending, only_stop_text, rewound
from guided.matching.witness import Witness, linked, tokens_of

if TYPE_CHECKING:
    from guided.matching.guide import Guide

_NO_CAP = (-1, -1)


class BoundedMatcher(Matcher):
    """Beside each state it keeps `(left, witness, (cap, room), shaped, before)`:

    - `left`: the tokens that remain of the budget;
    - `witness`: an ending within `left`, whose first token is always allowed. It may be empty
      while a token for each byte would do;
    - `cap`, `room`: the tokens that the capped part which the state is in may have, and those that
      remain. At 0 only the witness is allowed, which leaves that part by a short way.
    """

    __slots__ = ("_counts", "_narrowed")

    def __init__(
        self,
        guide: "Guide",
        settings: Settings,
        leading_space: bool,
        budget: int,
        ending: tuple[int, ...],
    ) -> None:
        super().__init__(guide, settings, leading_space)
        self._batch_context = 0
        self._narrowed = False
        witness, caps = linked(ending), _NO_CAP
        if self._trail[0] & CAPPED:
            witness, caps = self._under_cap(None, witness, *caps)
        self._counts: Trail = (budget, witness, caps, False, None)

    def fill_mask(self, bitmask: Any, row: int = 0) -> None:
        left, witness, (_, room), _, _ = self._counts
        limit = left if left == NO_LIMIT else left - 1
        try:
            narrowed = calls.fill(
                self._context, self._trail[0], limit, as_array(bitmask), index(row)
            )
        except (Interrupt, TypeError, OverflowError):
            narrowed = self._fill(limit, bitmask, row)
        forced = room == 0 and witness
        if narrowed or forced:
            self._narrowed |= not forced
            words = as_array(bitmask)[index(row)]
            if forced:
                words[:] = 0
            if witness and self.call(calls.advance, witness[0]):
                allow(words, witness[0])
            elif not words.any():
                raise only_stop_text()

    def advance(self, token: int) -> bool:
        counts = self._counts
        left, witness, (cap, room), shaped, _ = counts
        if not Matcher.advance(self, token):
            return False
        # Until all is known the matcher stays where it was, since what follows may raise.
        after, token, self._trail = self._trail
        if after & FINISHED:
            witness = ()
        elif witness and token == witness[0]:
            witness = witness[1]
        else:
            witness = None if room == 0 and witness else self._proof(token, left, witness)
            if witness is None:
                return False
        caps = _NO_CAP
        if after & CAPPED:
            witness, caps = self._under_cap(token, witness, cap, room)
        left -= left != NO_LIMIT and not after & FINISHED
        self._trail = (after, token, self._trail)
        self._counts = (left, witness, caps, shaped or self._narrowed, counts)
        self._narrowed = False
        return True

    def rollback(self, n: int) -> None:
        super().rollback(n)
        self._counts = rewound(self._counts, n)
        self._narrowed &= not n

    def fork(self) -> Self:
        twin = super().fork()
        twin._counts, twin._narrowed = self._counts, self._narrowed
        return twin

    __copy__ = fork

    @property
    def budget_shaped(self) -> bool:
        *_, shaped, _ = self._counts
        return self._narrowed or shaped

    def ending(self) -> list[int]:
        _, witness, *_ = self._counts
        return [] if self.can_stop else tokens_of(witness) or super().ending()

    def _proof(self, token: int, left: int, earlier: Witness) -> Witness | None:
        """The witness after a token, or None if the budget does not allow the token."""
        if left == NO_LIMIT:
            return ()
        try:
            proof = listed(calls.ending_after, self._context, self._trail[0], token, left - 1)
        except Interrupt:
            proof = self.call(lambda *state: listed(calls.ending_after, *state, token, left - 1))
        return None if proof is None else linked(proof, earlier)

    def _under_cap(
        self, token: int | None, witness: Witness, last_cap: int, last_room: int
    ) -> tuple[Witness, tuple[int, int]]:
        """The witness, cap and room after a token, or at the start, in a state that is capped."""

        def after(context: int, handle: int) -> tuple[int, int]:
            return context, handle if token is None else calls.advance(context, handle, token)

        try:
            cap = calls.token_cap(*after(self._context, self._trail[0]))
        except Interrupt:
            cap = self.call(lambda *state: calls.token_cap(*after(*state)))
        room = max(last_room - 1, 0) if cap == last_cap else cap
        if not (room or witness):
            ending = self.call(lambda *state: listed(calls.ending, *after(*state)))
            witness = linked(checked_ending(ending))
        return witness, (cap, room)
