"""Matchers that count tokens: for a budget, or for a capped part such as a thought."""

from collections.abc import Callable
from functools import partial
from operator import index
from typing import TYPE_CHECKING, Any, Self

from guided.engine import calls
from guided.engine.arena import Interrupt
from guided.engine.calls import CAPPED, FINISHED, NO_LIMIT
from guided.engine.engine import Settings, listed
from guided.matching.bitmask import allow, as_array
from guided.matching.matcher import Matcher, Trail, checked_ending, only_stop_text, rewound

if TYPE_CHECKING:
    from guided.matching.guide import Guide

_Cap = tuple[int, int]
_NO_CAP = (-1, -1)


class BoundedMatcher(Matcher):
    """Beside each state it keeps `(left, witness, cap, shaped, before)`:

    - `left`: the tokens that remain of the budget;
    - `witness`: an ending within `left`, whose first token is always allowed. It may be empty
      while a token for each byte would do;
    - `cap`: that of the capped part which the state is in, and the tokens that remain of it. At 0
      only the witness is allowed, which leaves that part by a short way.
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
        cap = _NO_CAP
        if self._trail[0] & CAPPED:
            witness, cap = self._under_cap(None, witness, cap)
        self._counts: Trail = (budget, witness, cap, False, None)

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
        left, witness, cap, shaped, _ = counts
        if not Matcher.advance(self, token):
            return False
        # Until all is known the matcher stays where it was, since what follows may raise.
        after, token, self._trail = self._trail
        if after & FINISHED:
            witness = ()
        elif witness and token == witness[0]:
            witness = witness[1:]
        else:
            witness = None if cap[1] == 0 and witness else self._proof(token, left)
            if witness is None:
                return False
        witness, cap = (
            self._under_cap(token, witness, cap) if after & CAPPED else (witness, _NO_CAP)
        )
        left -= left != NO_LIMIT and not after & FINISHED
        self._trail = (after, token, self._trail)
        self._counts = (left, witness, cap, shaped or self._narrowed, counts)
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

    def _under_cap(
        self, token: int | None, witness: tuple[int, ...], before: _Cap
    ) -> tuple[tuple[int, ...], _Cap]:
        """The witness and cap after a token, or at the start, in a state that is capped."""

        def ask(kernel: Callable[..., Any], context: int, handle: int) -> Any:
            return kernel(
                context, handle if token is None else calls.advance(context, handle, token)
            )

        try:
            cap = ask(calls.token_cap, self._context, self._trail[0])
        except Interrupt:
            cap = self.call(partial(ask, calls.token_cap))
        room = max(before[1] - 1, 0) if cap == before[0] else cap
        if not (room or witness):
            witness = checked_ending(self.call(partial(ask, partial(listed, calls.ending))))
        return witness, (cap, room)
