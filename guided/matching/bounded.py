"""Matchers that count tokens: for a budget, or for a capped part such as a thought."""

from operator import index
from typing import TYPE_CHECKING, Any, Self

from guided.engine import calls
from guided.engine.arena import Interrupt
from guided.engine.engine import Settings, listed
from guided.matching.bitmask import allow, as_array
from guided.matching.matcher import Matcher, Trail, rewound

if TYPE_CHECKING:
    from guided.matching.guide import Guide


class BoundedMatcher(Matcher):
    """Beside each state it keeps `(left, witness, inside, shaped, before)`:

    - `left`: the tokens that remain of the budget;
    - `witness`: an ending within `left`, whose first token is always allowed. It is empty while a
      token for each byte would do, and masks are then as without a budget;
    - `inside`: the tokens spent in the capped part that the state is in.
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
        self._counts: Trail = (budget, witness, 0, False, None)
        self._narrowed = False

    def fill_mask(self, bitmask: Any, row: int = 0) -> None:
        left, witness, inside, _, _ = self._counts
        limit = _limit_after(left)
        try:
            cleared = calls.fill(
                self._context, self._trail[0], limit, as_array(bitmask), index(row)
            )
        except (Interrupt, TypeError, OverflowError):
            cleared = self._fill(limit, bitmask, row)
        if self._trail[0] & calls.CAPPED and (way_out := self._way_out(witness, inside)):
            as_array(bitmask)[row] = 0
            allow(as_array(bitmask)[row], way_out[0])
        elif cleared:
            self._narrowed = True
            if witness:
                allow(as_array(bitmask)[row], witness[0])

    def advance(self, token: int) -> bool:
        counts = self._counts
        left, witness, inside, shaped, _ = counts
        way_out = self._way_out(witness, inside) if self._trail[0] & calls.CAPPED else ()
        if not super().advance(token):
            return False
        after, token, before = self._trail
        if not after & calls.FINISHED:
            self._trail = before  # the proof starts from there, and may raise
            witness = self._witness_after(token, left, way_out or witness, forced=bool(way_out))
            if witness is None:
                return False
            inside = inside + 1 if before[0] & after & calls.CAPPED else 0
            left = _limit_after(left)
            self._trail = (after, token, self._trail)
        self._counts = (left, witness, inside, shaped or self._narrowed, counts)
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

    def _witness_after(
        self, token: int, left: int, witness: tuple[int, ...], *, forced: bool
    ) -> tuple[int, ...] | None:
        if witness and token == witness[0]:
            return witness[1:]
        if forced:
            return None
        if left == calls.NO_LIMIT:
            return ()
        try:
            proof = listed(calls.ending_after, self._context, self._trail[0], token, left - 1)
        except Interrupt:
            proof = self.call(
                lambda *state: listed(calls.ending_after, *state, token, left - 1)
            )
        return None if proof is None else tuple(proof)

    def _way_out(self, witness: tuple[int, ...], inside: int) -> tuple[int, ...]:
        """The only tokens allowed from here, once the cap is reached."""
        if inside < self.call(calls.token_cap):
            return ()
        return witness or tuple(self.ending())


def _limit_after(left: int) -> int:
    return left if left == calls.NO_LIMIT else left - 1
