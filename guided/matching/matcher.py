"""The state of one sequence."""

from collections.abc import Callable, Sequence
from operator import index
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy import ndarray

from guided.engine import calls
from guided.engine.arena import Interrupt
from guided.engine.calls import NO_LIMIT, advance, fill
from guided.engine.engine import Settings, listed
from guided.errors import LimitError, UsageError
from guided.matching.arguments import as_text, checked_index
from guided.matching.bitmask import as_array, checked_bitmask, set_tokens
from guided.matching.forcing import split_forced

if TYPE_CHECKING:
    from guided.matching.guide import Guide

Result = TypeVar("Result")

Trail = tuple[Any, ...]
"""(a state's handle, the token that led to it, the trail before). Forks share their past."""

_MOST_FORCED = 1024
_CONTEXT_TOKENS = 4


class Matcher:
    """Made by `Guide.matcher`. Use each from one thread at a time."""

    __slots__ = (
        "_advance",
        "_batch_context",
        "_context",
        "_leading_space",
        "_settings",
        "_trail",
        "guide",
    )

    def __init__(self, guide: "Guide", settings: Settings, leading_space: bool) -> None:
        self.guide = guide
        self._advance = guide.engine.advance
        self._settings = settings
        self._context = self._batch_context = settings.address
        self._leading_space = leading_space
        self._trail: Trail = (guide._starts[leading_space], None, None)
        if not self._trail[0]:
            self.call(calls.is_live)  # gets the handle

    def fill_mask(self, bitmask: Any, row: int = 0) -> None:
        """Writes one whole row: bit `t & 31` of word `t >> 5` is 1 if token `t` is allowed."""
        try:
            if type(bitmask) is not ndarray:
                bitmask = as_array(bitmask)
            fill(self._context, self._trail[0], NO_LIMIT, bitmask, index(row))
        except (Interrupt, TypeError, OverflowError):
            self._fill(NO_LIMIT, bitmask, row)

    def advance(self, token: int) -> bool:
        """Takes a token; returns False, and changes nothing, if it is not allowed."""
        trail = self._trail
        try:
            token = index(token)
            handle = self._advance(self._context, trail[0], token)
        except (Interrupt, TypeError, OverflowError):
            token = checked_index(token, "a token id", len(self.guide.vocabulary))
            handle, trail = self.call(advance, token), self._trail
        if not handle:
            return False
        self._trail = (handle, token, trail)
        return True

    def rollback(self, n: int) -> None:
        """Takes back the last `n` tokens, a stop token included."""
        self._trail = rewound(self._trail, n)

    def fork(self) -> Self:
        """An independent copy, in constant time."""
        twin = object.__new__(type(self))
        twin.guide, twin._settings, twin._trail = self.guide, self._settings, self._trail
        twin._context, twin._batch_context = self._context, self._batch_context
        twin._leading_space, twin._advance = self._leading_space, self._advance
        return twin

    __copy__ = fork

    def __deepcopy__(self, memo: object) -> Self:
        return self.fork()

    def __reduce__(self) -> tuple[Any, ...]:
        raise UsageError(
            "a Matcher cannot be pickled; send its guide and tokens, and advance again"
        )

    @property
    def can_stop(self) -> bool:
        return bool(self._trail[0] & calls.CAN_STOP)

    @property
    def is_finished(self) -> bool:
        """Whether a stop token has been taken. Only stop tokens are allowed from then on."""
        return bool(self._trail[0] & calls.FINISHED)

    @property
    def budget_shaped(self) -> bool:
        """Whether `max_tokens` has narrowed a mask that was filled on the way here."""
        return False

    @property
    def tokens(self) -> list[int]:
        return self._last_tokens(NO_LIMIT)

    def allowed_tokens(self) -> list[int]:
        bitmask = np.empty((1, self.guide.engine.mask_words), np.int32)
        self.fill_mask(bitmask)
        return set_tokens(bitmask[0])

    def can_stop_after(self, text: str | bytes) -> bool:
        """Whether the output would be complete after this text, budget aside."""
        data = as_text(text)
        handle, length = self.call(calls.advance_text, data)
        return length == len(data) and bool(handle & calls.CAN_STOP)

    def ending(self) -> list[int]:
        """The tokens of a short valid ending, without the stop token."""
        return checked_ending(self.call(lambda *state: listed(calls.ending, *state)))

    def forced_tokens(self) -> list[int]:
        """The tokens that must come next, as the tokenizer would split them. A tail that a longer
        token could cross is left out."""
        symbols = np.empty(_MOST_FORCED, np.int64)
        count = self.call(calls.forced_symbols, symbols)
        if not count:
            return []
        before = self._last_tokens(_CONTEXT_TOKENS)
        tokens = split_forced(self.guide.vocabulary, before, symbols[:count].tolist())
        trial = self.fork()
        for taken, token in enumerate(tokens):
            if not trial.advance(token) or trial.is_finished:
                return tokens[:taken]
        return tokens

    def _last_tokens(self, count: int) -> list[int]:
        tokens: list[int] = []
        trail = self._trail
        while trail[2] is not None and len(tokens) < count:
            tokens.append(trail[1])
            trail = trail[2]
        return tokens[::-1]

    def _fill(self, limit: int, bitmask: Any, row: int) -> bool:
        words = checked_bitmask(bitmask, self.guide.engine.mask_words)
        row = checked_index(row, "the row", len(words))
        try:
            return self.call(fill, limit, words, row)
        except calls.OnlyStopText:
            raise only_stop_text() from None

    def call(self, kernel: Callable[..., Result], *arguments: Any) -> Result:
        """Runs one of the engine's calls on this state, through any change of generation."""
        engine = self.guide.engine

        def action() -> Result:
            if not engine.is_current(self._trail[0]):
                self._replay()
            return kernel(self._context, self._trail[0], *arguments)

        return engine.attempt(action, self.guide.limits, "max_step_work")

    def _replay(self) -> None:
        """Moves to the arena's new generation."""
        trail: Trail = (self.guide.start(self._leading_space), None, None)
        tokens = self.tokens
        for token in tokens:
            trail = (advance(self._context, trail[0], token), token, trail)
        self.guide.engine.redone += len(tokens)
        self._trail = trail


def checked_ending(tokens: list[int] | None) -> list[int]:
    if tokens is None:
        raise LimitError("the constraint's shortest text is too long to write; lower its counts")
    return tokens


def only_stop_text() -> UsageError:
    return UsageError(
        "the output can go on only with text tokens that are among stop_tokens; take them out, or "
        "compile for Vocabulary.load(vocabulary, stop_tokens=...), whose masks steer round them"
    )


def rewound(trail: Trail, count: int) -> Trail:
    """Goes back along tuples whose last item is the one before."""
    for taken in range(checked_index(count, "the number of tokens to roll back")):
        trail = trail[-1]
        if trail is None:
            raise UsageError(f"cannot roll back {count} tokens: the matcher has taken {taken}")
    return trail


def fill_masks(matchers: Sequence[Matcher], bitmask: Any) -> None:
    """Fills row i from `matchers[i]`, in one kernel call."""
    words = checked_bitmask(bitmask, 0)
    try:
        if len(matchers) > len(words):
            raise UsageError(f"{len(words)} rows of bitmask cannot serve {len(matchers)} matchers")
        contexts = [matcher._batch_context for matcher in matchers]
    except (AttributeError, TypeError):
        raise UsageError("fill_masks takes a list of matchers, made by guide.matcher()") from None
    try:
        handles = [matcher._trail[0] for matcher in matchers]
        calls.fill_rows(np.array(contexts + handles, np.int64), words)
    except Interrupt:
        contexts = [0] * len(matchers)
    if 0 in contexts:
        for row, context in enumerate(contexts):
            if not context:
                matchers[row].fill_mask(words, row)
