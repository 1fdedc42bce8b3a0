"""A constraint, compiled for one vocabulary."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from guided.constraints.base import Constraint, as_constraint
from guided.engine import calls
from guided.engine.engine import STEPS_IN_A_BUILD, Binding, listed
from guided.errors import (
    GuidedError,
    LimitError,
    UnsatisfiableError,
    UnspellableError,
    UsageError,
    VocabularyError,
)
from guided.limits import DEFAULT_LIMITS, Limits
from guided.matching.arguments import as_text, checked_index
from guided.matching.bounded import BoundedMatcher
from guided.matching.matcher import Matcher
from guided.matching.stored_masks import load_masks
from guided.vocabulary import Vocabulary

Result = TypeVar("Result")

_OPERATIONS_PER_UNIT = 2
"""Front ends spend the same limit, and their units take longer than a kernel's operations."""


@dataclass(frozen=True, slots=True)
class Mismatch:
    """Where a text stops fitting."""

    offset: int
    """Of the first byte that fails; the text's length if it is merely incomplete."""
    expected: bytes
    """Each byte that could stand there."""
    can_stop: bool
    """Whether the text could have ended there."""


class Guide:
    """Share one between sequences and threads; each sequence takes its own `matcher()`."""

    def __init__(self, constraint: Constraint, vocabulary: Vocabulary, limits: Limits) -> None:
        self.constraint = constraint
        self.vocabulary = vocabulary
        self.limits = limits
        self.fragment = constraint.lower(limits)
        self._binding = Binding.of(vocabulary)
        self.engine = self._binding.engine
        self._settings = self.engine.settings(limits.max_step_work, vocabulary.stop_tokens)
        self._starts = [0, 0]  # by `leading_space`
        self._endings: dict[bool, tuple[int, ...]] = {}
        if not self.engine.attempt(self._is_live, limits, "max_compile_work"):
            raise self._why_unsatisfiable()
        load_masks(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Guide, (self.constraint, self.vocabulary, self.limits)

    def __repr__(self) -> str:
        return f"<Guide of a {type(self.constraint).__name__} for {self.vocabulary!r}>"

    @property
    def unenforced(self) -> list[str]:
        """JSON pointers to what a lenient schema leaves unchecked."""
        return list(self.fragment.unenforced)

    @property
    def min_tokens(self) -> int:
        """The smallest `max_tokens` that `matcher` takes."""
        return len(self._ending(False))

    def matcher(
        self,
        *,
        max_tokens: int | None = None,
        stop_tokens: Iterable[int] | None = None,
        leading_space: bool = False,
    ) -> Matcher:
        """The state of one new sequence.

        With `max_tokens`, masks keep a valid ending within that many tokens, not counting the stop
        token. `stop_tokens` replaces the vocabulary's. With `leading_space`, a space that opens
        the output is SentencePiece's dummy space, and no part of the text.
        """
        settings = self._settings
        if stop_tokens is not None:
            settings = self.engine.settings(self.limits.max_step_work, self._ids(stop_tokens))
        leading_space = bool(leading_space)
        if max_tokens is None and not self.fragment.capped:
            return Matcher(self, settings, leading_space)
        budget = calls.NO_LIMIT
        ending: tuple[int, ...] = ()
        if max_tokens is not None:
            budget = min(checked_index(max_tokens, "max_tokens"), budget)
            ending = self._ending(leading_space)
            if budget < len(ending):
                raise LimitError(
                    f"max_tokens={max_tokens} is too small: the constraint needs at least "
                    f"{len(ending)} tokens (min_tokens); raise max_tokens"
                )
        return BoundedMatcher(self, settings, leading_space, budget, ending)

    def accepts(self, text: str | bytes) -> bool:
        data = as_text(text)
        handle, length = self._attempt(calls.advance_text, data)
        return length == len(data) and bool(handle & calls.CAN_STOP)

    def mismatch(self, text: str | bytes) -> Mismatch | None:
        data = as_text(text)

        def find(context: int, start: int) -> Mismatch | None:
            handle, length = calls.advance_text(context, start, data)
            can_stop = bool(handle & calls.CAN_STOP)
            if can_stop and length == len(data):
                return None
            symbols = listed(calls.live_symbols, context, handle) or []
            return Mismatch(length, bytes(byte for byte in symbols if byte < 256), can_stop)

        return self._attempt(find)

    def start(self, leading_space: bool) -> int:
        """The first state's handle. Call it within `engine.attempt`."""
        handle = self._starts[leading_space]
        if not self.engine.is_current(handle):
            context = self._settings.address
            self.engine.redone += STEPS_IN_A_BUILD if handle else 0
            if leading_space:
                handle = calls.with_dummy_space(context, self.start(False))
                if not (handle and calls.is_live(context, handle)):
                    raise UnspellableError(
                        "this vocabulary cannot write the text after a dummy space; "
                        "leave out leading_space"
                    )
            else:
                try:
                    work = self.limits.max_compile_work * _OPERATIONS_PER_UNIT
                    handle, _ = self._binding.build(self.fragment, context, work)
                except RecursionError:
                    raise self.limits.exceeded("max_depth") from None
            self._starts[leading_space] = handle
        return handle

    def _attempt(self, call: Callable[..., Result], *arguments: Any) -> Result:
        def action() -> Result:
            return call(self._settings.address, self.start(False), *arguments)

        return self.engine.attempt(action, self.limits, "max_step_work")

    def _is_live(self) -> bool:
        return calls.is_live(self._settings.address, self.start(False))

    def _ending(self, leading_space: bool) -> tuple[int, ...]:
        if leading_space not in self._endings:
            matcher = Matcher(self, self._settings, leading_space)
            self._endings[leading_space] = tuple(matcher.ending())
        return self._endings[leading_space]

    def _ids(self, tokens: Iterable[int]) -> tuple[int, ...]:
        if not isinstance(tokens, Iterable):
            raise UsageError(f"stop_tokens must be a list of token ids, not {tokens!r}")
        count = len(self.vocabulary)
        return tuple(sorted({checked_index(token, "a stop token", count) for token in tokens}))

    def _why_unsatisfiable(self) -> GuidedError:
        hopeless = UnsatisfiableError(
            "no text meets the constraint; look for parts that contradict each other",
            pointer=self.constraint.ROOT_POINTER,
        )
        if self.engine is Binding.of(byte_vocabulary()).engine:
            return hopeless
        try:
            example = Guide(self.constraint, byte_vocabulary(), self.limits).matcher().ending()
        except (VocabularyError, LimitError):
            return hopeless
        text = bytes(example).decode(errors="replace")
        missing = [part for part in dict.fromkeys(text) if not self._can_write(part)]
        names = ", ".join(f"{part!r} (bytes {part.encode().hex(' ')})" for part in missing[:8])
        return UnspellableError(
            f"the constraint needs {names or repr(text[:80])}, which this vocabulary cannot "
            "spell; use another model, or a constraint without it"
        )

    def _can_write(self, text: str) -> bool:
        try:
            self.vocabulary.encode(text)
        except VocabularyError:
            return False
        return True


@cache
def byte_vocabulary() -> Vocabulary:
    """Token b is the byte b, and 256 stops: for judging texts with no tokenizer."""
    return Vocabulary.from_bytes([*(bytes([byte]) for byte in range(256)), None], [256])


def compile(constraint: Any, vocabulary: Any, *, limits: Limits = DEFAULT_LIMITS) -> Guide:
    """`vocabulary` is a `Vocabulary`, or anything that `Vocabulary.load` reads."""
    if not isinstance(vocabulary, Vocabulary):
        vocabulary = Vocabulary.load(vocabulary)
    if not isinstance(limits, Limits):
        raise UsageError(f"limits must be a Limits, not {type(limits).__name__}")
    return Guide(as_constraint(constraint), vocabulary, limits)
